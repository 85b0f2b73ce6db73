//! The limiter and stock.

use anyhow::Result;
use redis::{Cmd, cmd, pipe};
use redkit::{Limiter, Rate, Stock, Take};

use super::Proof::{Count, No, Yes};
use super::{Call, TTL_MS, done, fresh, recurring};
use crate::link::Link;
use crate::trial::{Connect, Handle, Trial};
use crate::workloads::NOW;
use crate::workloads::limiter::{self, REFILL};
use crate::workloads::stock::{self, Shelf, UNITS};
use crate::workloads::store::TTL;

const BURST: u64 = 1_000_000;
const REFILL_MS: u64 = REFILL.as_millis() as u64;

pub fn calls() -> Vec<Call> {
    [limiter(), stock()].into_iter().flatten().collect()
}

struct Limiters {
    one_rate: Limiter,
    two_rates: Limiter,
}

impl Connect for Limiters {
    async fn connect(trial: &Trial) -> Result<Self> {
        let one_rate = trial.kit().await?.limiter("api", Rate::new(1, REFILL).burst(BURST));
        Ok(Self { two_rates: one_rate.clone().and(Rate::new(1, REFILL * 2).burst(BURST * 2)), one_rate })
    }
}

/// By hand, a bucket is the time at which it is full again.
async fn spent(link: &Link, id: u64) -> Result<u64> {
    let ((seconds, micros), full_at): ((u64, u64), Option<u64>) =
        link.pipeline(pipe().cmd("TIME").get(limiter::key(id))).await?;
    Ok(full_at.unwrap_or(0).saturating_sub(seconds * 1_000 + micros / 1_000).div_ceil(REFILL_MS))
}

fn limiter() -> Vec<Call> {
    type Step = super::Step<Limiters, Link>;
    let check_n = step!(|limiters, id| limiters.one_rate.check_n(id, 3).await?.is_allowed(), |link, id| {
        let mut check = lua!(
            NOW,
            "
            local full_at = math.max(tonumber(redis.call('GET', KEYS[1])) or 0, now) + ARGV[2] * ARGV[3]
            local left = math.floor(ARGV[1] - (full_at - now) / ARGV[2])
            if left >= 0 then redis.call('SET', KEYS[1], full_at, 'PX', full_at - now) end
            return left"
        )
        .key(limiter::key(id));
        link.script::<i64>(check.arg(BURST).arg(REFILL_MS).arg(3)).await? >= 0
    });
    let wait = Step {
        ours: |limiters, id| Box::pin(async move { Ok(limiters.one_rate.wait_n(id, 3).await?.is_allowed()) }),
        hand: check_n.hand,
    };
    let check_both = step!(|limiters, id| limiters.two_rates.check(id).await?.is_allowed(), |link, id| {
        let mut check = lua!(
            NOW,
            "
            local stored = redis.call('MGET', KEYS[1], KEYS[2])
            local first = math.max(tonumber(stored[1]) or 0, now) + ARGV[2]
            local second = math.max(tonumber(stored[2]) or 0, now) + ARGV[4]
            local left = math.min(ARGV[1] - (first - now) / ARGV[2], ARGV[3] - (second - now) / ARGV[4])
            if left < 0 then return -1 end
            redis.call('SET', KEYS[1], first, 'PX', first - now)
            redis.call('SET', KEYS[2], second, 'PX', second - now)
            return left"
        )
        .key(limiter::key(id));
        check.key(limiter::key(id) + ":slow").arg(&[BURST, REFILL_MS, BURST * 2, REFILL_MS * 2]);
        link.script::<i64>(&check).await? >= 0
    });
    let reset = step!(|limiters, id| done(limiters.one_rate.reset(id).await?), |link, id| done(
        link.query(&Cmd::del(limiter::key(id))).await?
    ),);
    let peek = step!(|limiters, id| limiters.one_rate.peek(id).await?.remaining() < BURST, |link, id| spent(
        link, id
    )
    .await?
        > 0,);
    let three_spent = step!(
        |limiters, id| limiters.one_rate.peek(id).await?.remaining() == BURST - 3,
        |link, id| spent(link, id).await? == 3,
    );
    let one_spent = step!(
        |limiters, id| limiters.two_rates.peek(id).await?.remaining() == BURST - 1,
        |link, id| spent(link, id).await? == 1,
    );
    vec![
        recurring(&check_n).then(Yes, &three_spent).call("limiter check_n"),
        recurring(&wait).then(Yes, &three_spent).call("limiter wait_n, with room"),
        recurring(&check_both).then(Yes, &one_spent).call("limiter with two rates"),
        recurring(&peek).given(&check_n).call("limiter peek"),
        fresh([&check_n, &reset]).then(No, &peek).call("limiter check_n and reset"),
    ]
}

/// There is one item, and ids are orders.
fn stock() -> Vec<Call> {
    type Step = super::Step<Handle<Stock>, stock::Hand>;
    const ITEM: u64 = 0;
    const RESERVED: &str = "bench:stock:reserved:{0}";
    fn order_key(order: u64) -> String {
        format!("{}:{order}", stock::key(ITEM))
    }
    let fill = step!(|shelf, _| done(shelf.fill(ITEM).await?), |hand, _| done(hand.fill(ITEM).await?));
    let add = step!(|shelf, _| shelf.get().add(ITEM, 1).await? > UNITS, |hand, _| hand
        .link
        .query::<u64>(&Cmd::incr(stock::key(ITEM), 1))
        .await?
        > UNITS,);
    let take =
        step!(|shelf, order| shelf.take(ITEM, order).await?, |hand, order| hand.take(ITEM, order).await?);
    let reserve = step!(
        |shelf, order| matches!(shelf.get().order(order).reserve(ITEM, 1, TTL).await?, Take::Taken { .. }),
        |hand, order| {
            let mut reserve = lua!(
                NOW,
                "
                for _, lapsed in ipairs(redis.call('ZRANGEBYSCORE', KEYS[3], 0, now, 'LIMIT', 0, 100)) do
                    redis.call('INCRBY', KEYS[1], redis.call('GETDEL', lapsed))
                    redis.call('ZREM', KEYS[3], lapsed)
                end
                if tonumber(redis.call('GET', KEYS[1])) < tonumber(ARGV[1]) then
                    return redis.call('EXISTS', KEYS[2])
                end
                if redis.call('SET', KEYS[2], ARGV[1], 'NX', 'PX', ARGV[2] * 2) then
                    redis.call('ZADD', KEYS[3], now + ARGV[2], KEYS[2])
                    redis.call('DECRBY', KEYS[1], ARGV[1])
                end
                return 1"
            )
            .key(stock::key(ITEM));
            hand.link.script(reserve.key(order_key(order)).key(RESERVED).arg(1).arg(TTL_MS)).await?
        },
    );
    let confirm = step!(|shelf, order| shelf.get().order(order).confirm(ITEM).await?, |hand, order| hand
        .link
        .query(cmd("ZREM").arg(RESERVED).arg(order_key(order)))
        .await?,);
    let give_back = step!(|shelf, order| shelf.get().order(order).give_back(ITEM).await?, |hand, order| {
        let mut give_back = lua!(
            "local amount = redis.call('GETDEL', KEYS[2])
            return amount and redis.call('INCRBY', KEYS[1], amount)"
        )
        .key(stock::key(ITEM));
        hand.link.script(give_back.key(order_key(order))).await?
    });
    let holding =
        step!(|shelf, order| shelf.get().order(order).holding(ITEM).await?.is_some(), |hand, order| {
            hand.link.query::<Option<u64>>(&Cmd::get(order_key(order))).await?.is_some()
        });
    let full = step!(|shelf, _| shelf.level(ITEM).await? == Some(UNITS), |hand, _| hand.level(ITEM).await?
        == Some(UNITS),);
    let added = step!(|shelf, turns| shelf.level(ITEM).await? == Some(UNITS + turns), |hand, turns| hand
        .level(ITEM)
        .await?
        == Some(UNITS + turns),);
    let sold = step!(|shelf, turns| shelf.level(ITEM).await? == Some(UNITS - turns), |hand, turns| hand
        .level(ITEM)
        .await?
        == Some(UNITS - turns),);
    vec![
        fresh([&add]).given(&fill).then(Count, &added).call("stock add"),
        fresh([&full]).given(&fill).call("stock level"),
        fresh([&reserve, &confirm]).given(&fill).then(Count, &sold).call("stock reserve and confirm"),
        fresh([&take, &holding]).given(&fill).then(Count, &sold).call("stock take and holding"),
        fresh([&take, &give_back]).given(&fill).then(Yes, &full).call("stock take and give_back"),
    ]
}
