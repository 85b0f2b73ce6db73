//! Holds the scripts, on a real server with a clock that the test sets, and the outage tallies against a
//! plain integer model. Every field of every decision must agree.

mod plain;

use std::time::Duration;

use fastrand::Rng;
use plain::History;

use super::ops::ON_TEST_CLOCK;
use super::outage;
use super::plan::Ask;
use super::rate::Rate;
use crate::{Redkit, testing};

/// In microseconds: a moment of 2026, and one of 2100.
const EPOCHS: [u64; 2] = [1_790_000_000_123_457, 4_110_000_000_999_999];
const MOST: u64 = 1 << 53;
const YEAR: Duration = Duration::from_secs(365 * 86_400);

fn awkward_rates() -> [Rate; 8] {
    [
        Rate::per_second(3),
        Rate::per_minute(7),
        Rate::per_second(1_000_000),
        Rate::new(1, Duration::from_millis(1)),
        Rate::per_hour(100_003),
        Rate::new(10_000_000_019, YEAR / 12),
        Rate::new(MOST - 1, Duration::from_millis(7)),
        Rate::new(MOST, YEAR * 10),
    ]
}

/// Runs a random history on three ids. Each round is one batch, under one of the `choices` of rates,
/// which may differ only in their limits and bursts.
async fn agree(kit: &Redkit, seed: u64, choices: &[Vec<Rate>]) {
    let mut random = Rng::with_seed(seed);
    let mut now = EPOCHS[seed as usize % 2];
    let mut histories: [Vec<History>; 3] =
        std::array::from_fn(|_| choices[0].iter().map(|_| History::default()).collect());
    let (mut tallies, mut told_to_wait, mut seen) = (Default::default(), 0, [false; 2]);
    for round in 0..80 {
        let rates = random.choice(choices).unwrap();
        let limiter =
            rates[1..].iter().fold(kit.limiter(&seed.to_string(), rates[0]), |all, &rate| all.and(rate));
        let plan = limiter.plan.unwrap();
        let (period, limit) = random.choice(&plan.rules).map(|rule| (rule.period, rule.limit)).unwrap();
        // Long periods move on by a share of a year, to stay among the times that Lua holds exactly.
        let stride = period.min(YEAR.as_micros() as u64 / 4);
        now += match random.u8(..12) {
            0 => stride - 1 + random.u64(..3),
            1 | 2 => told_to_wait.min(stride).saturating_sub(random.u64(..2)),
            3 | 4 => (period / limit).min(stride) + random.u64(..2),
            5..8 => random.u64(..stride / 8),
            _ => random.u64(..3),
        };
        let most = rates.iter().map(|rate| rate.burst).min().unwrap();
        let cost =
            random.choice([1, 1, most, most.div_ceil(2), most.div_ceil(9), most.div_ceil(40)]).unwrap();
        // A look at a raised limit assumes the new pace without storing it, which the model does not know.
        let ask = Ask { cost, spends: choices.len() > 1 || random.u8(..6) > 0 };

        let calls = (0..random.u8(1..6)).map(|_| {
            let id = random.usize(..3);
            let key = plan.key(&limiter.scope, &id).unwrap();
            (id, limiter.scope.engine().send(plan.request(&ON_TEST_CLOCK, &key, ask).batch_arg(now)), key)
        });
        for (id, ticket, key) in calls.collect::<Vec<_>>() {
            let (allowed, readings) = plan.read(&ticket.await.unwrap().reply, &key).unwrap();
            let expected = plain::check(&mut histories[id], rates, now, cost, ask.spends);
            let case = format!("seed {seed}, round {round}, cost {cost}, {rates:?}");
            assert_eq!(plan.decide(&readings, (!allowed).then_some(cost)), expected, "the scripts: {case}");
            if choices.len() == 1 {
                assert_eq!(
                    outage::check(&mut tallies, &plan, &key, ask, now),
                    Some(expected),
                    "the tallies: {case}"
                );
            }
            told_to_wait = expected.retry_after.unwrap_or(told_to_wait);
            seen[usize::from(allowed)] = true;
        }
    }
    assert_eq!(seen, [true; 2], "seed {seed} met refusals and admissions");
}

/// Runs each case at both epochs.
async fn all_agree(cases: impl IntoIterator<Item = Vec<Vec<Rate>>>) {
    let kit = testing::kit().await.unwrap();
    for (case, choices) in (0..).zip(cases) {
        agree(&kit, 2 * case, &choices).await;
        agree(&kit, 2 * case + 1, &choices).await;
    }
}

#[tokio::test]
async fn a_token_bucket_is_exact() {
    let bursts =
        [Rate::per_second(3).burst(1), Rate::per_minute(7).burst(20), Rate::per_second(1_000_000).burst(3)];
    all_agree(awkward_rates().into_iter().chain(bursts).map(|rate| vec![vec![rate]])).await;
}

#[tokio::test]
async fn a_fixed_window_is_exact() {
    all_agree(awkward_rates().map(|rate| vec![vec![rate.fixed_window()]])).await;
}

#[tokio::test]
async fn a_sliding_window_is_exact() {
    all_agree(awkward_rates().map(|rate| vec![vec![rate.sliding_window()]])).await;
}

#[tokio::test]
async fn several_rates_together_are_exact() {
    let (short, long) = (Rate::per_second(7), Rate::new(23, Duration::from_secs(5)));
    let mixes = [
        vec![short, long],
        vec![long.sliding_window(), short.fixed_window()],
        vec![short.sliding_window(), long.fixed_window(), long.burst(11)],
    ];
    all_agree(mixes.map(|rates| vec![rates])).await;
}

#[tokio::test]
async fn limits_that_keep_changing_are_exact() {
    let algorithms = [|rate| rate, Rate::fixed_window, Rate::sliding_window];
    let limits = [[3, 7, 100], [1, 1_000_003, 999_983], [MOST, MOST - 1, 12_345_678_901]];
    let cases = algorithms.into_iter().flat_map(|algorithm| {
        limits.map(|limits| limits.map(|limit| vec![algorithm(Rate::per_hour(limit))]).to_vec())
    });
    let beside_another =
        [5, 11].map(|limit| vec![Rate::per_minute(limit), Rate::per_second(4).sliding_window()]);
    all_agree(cases.chain([beside_another.to_vec()])).await;
}
