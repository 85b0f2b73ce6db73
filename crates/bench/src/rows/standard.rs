//! The rows that run by default.

use super::{Row, group};
use crate::load::{Algorithm, Ids, Length, Load, Network, Pace};
use crate::race::Role;
use crate::sample::Metric;
use crate::target::Target;
use crate::workloads::{dedup, idempotency, limiter, lock, near, queue, stock, store, window};

const ONE_ID: Ids = Ids::Among(1);

pub fn rows() -> Vec<Row> {
    let lone = main().into_iter().filter(|row| row.load.callers > 1);
    [
        group("main", main()),
        group("lone", lone.map(|row| row.against_hand().with(alone))),
        group("cluster", cluster()),
        group("replica", replica()),
        group("cache", cache()),
        group("limit", limits()),
        group("share", shared_locks()),
        group("queue", [pick_up()]),
    ]
    .concat()
}

pub fn alone(load: &mut Load) {
    (load.callers, load.clients, load.time_every) = (1, 1, 1);
    load.length = Length::Rounds { stretch: 1 };
}

fn main() -> Vec<Row> {
    vec![
        distinct_locks().aiming([Target::times_crate(2.0)]),
        Row::new("lock, one id, contended", lock::mutexes()).with(contended).aiming([
            Target::times_crate(2.0),
            Target::relative(Metric::P99, 0.1, Role::Crate),
            Target::absolute(Metric::LeastShare, 0.15),
        ]),
        spread_limiter().aiming([Target::times_crate(2.5)]),
        hot_limiter().aiming([Target::times_crate(4.0)]),
        flooded_limiter().aiming([Target::times_crate(10.0)]),
        first_runs().aiming([Target::times_crate(2.0)]),
        replays().aiming([Target::times_crate(2.0)]),
        cache_hits().aiming([Target::times_crate(1.5)]),
        near_hits().aiming([Target::times_crate(2.0)]),
        Row::new("dedup, 10,000 new ids a call", dedup::contenders())
            .with(alone)
            .with(|load| (load.batch, load.length) = (10_000, Length::Rounds { stretch: 2 }))
            .aiming([Target::times_hand(1.0)]),
        hot_stock().aiming([Target::times_hand(2.0)]),
        pushes().aiming([Target::times_crate(3.0)]),
        Row::new("queue drain", queue::drains())
            .with(|load| load.callers = 64)
            .aiming([Target::times_crate(2.5)]),
    ]
}

pub fn distinct_locks() -> Row {
    Row::new("lock, distinct ids", lock::mutexes()).with(|load| load.ids = Ids::Fresh)
}

/// Four clients want one id. A wait can last a tenth of a second, so the rounds are longer.
fn contended(load: &mut Load) {
    (load.callers, load.clients, load.ids, load.time_every) = (64, 4, ONE_ID, 1);
    load.length = Length::Rounds { stretch: 2 };
}

pub fn spread_limiter() -> Row {
    Row::new("limiter, 10,000 ids", limiter::token_buckets())
}

fn hot_limiter() -> Row {
    Row::new("limiter, one id, allowed", limiter::token_buckets()).with(|load| load.ids = ONE_ID)
}

fn flooded_limiter() -> Row {
    Row::new("limiter, one id, flooded", limiter::token_buckets())
        .with(|load| (load.ids, load.limit) = (ONE_ID, 100))
}

pub fn first_runs() -> Row {
    Row::new("idempotency, first run", idempotency::contenders()).with(|load| load.ids = Ids::Fresh)
}

pub fn replays() -> Row {
    Row::new("idempotency, replay", idempotency::contenders())
}

pub fn cache_hits() -> Row {
    Row::new("cache hit in Redis", store::cache_hits())
}

fn near_hits() -> Row {
    Row::new("near-cache hit", near::hits()).with(alone).with(|load| load.time_every = 256)
}

pub fn hot_stock() -> Row {
    Row::new("stock, one item", stock::contenders()).with(|load| load.ids = ONE_ID)
}

pub fn pushes() -> Row {
    Row::new("queue push", queue::pushes())
}

fn cluster() -> Vec<Row> {
    let spread = [distinct_locks(), spread_limiter(), first_runs(), cache_hits()];
    let hot = [hot_limiter(), hot_stock()];
    let hot = hot.map(|row| row.against_hand().aiming([Target::times_hand(2.0)]));
    let rows = spread.map(Row::against_hand).into_iter().chain(hot);
    rows.map(|row| row.with(|load| load.network = Network::Cluster)).collect()
}

fn replica() -> [Row; 2] {
    let locks = distinct_locks().against_hand().with(|load| load.network = Network::Replicated);
    [locks.clone().aiming([Target::times_hand(2.0)]), locks.with(alone).suffixed("1 caller")]
}

fn cache() -> Vec<Row> {
    let pages = Row::new("page of 100 ids", store::cache_pages()).with(|load| load.batch = 100);
    vec![
        pages.clone().with(alone),
        pages.with(|load| load.callers = 64).suffixed("64 callers"),
        near_hits()
            .with(|load| (load.callers, load.threads) = (4, 4))
            .suffixed("4 threads")
            .aiming([Target::times_crate(1.0)]),
        Row::new("write until another process sees it", near::invalidations()).with(resting).aiming([]),
    ]
}

fn limits() -> Vec<Row> {
    let windows = |name, algorithm| {
        let spread = Row::new(name, limiter::windows()).with(|load| load.algorithm = algorithm);
        let flooded = spread.clone().with(|load| (load.ids, load.limit) = (ONE_ID, 100));
        [spread.with(|load| load.limit = 100_000).suffixed("10,000 ids"), flooded.suffixed("flooded")]
    };
    let mut rows = Vec::from(windows("fixed window", Algorithm::FixedWindow));
    // About as many calls as a round makes for each id, so that admissions and refusals share batches.
    rows.push(spread_limiter().against_hand().with(|load| load.limit = 15).suffixed("some refused"));
    rows.extend(windows("sliding window", Algorithm::SlidingWindow));
    rows.push(
        Row::new("sliding window, 100,000 against 100", window::contenders())
            .with(alone)
            .aiming([Target::relative(Metric::ServerCpu, 2.0, Role::Yardstick)]),
    );
    rows.push(
        Row::new("token bucket, flooded by 2 clients", limiter::exact_or_not())
            .with(|load| (load.ids, load.limit, load.clients) = (ONE_ID, 100, 2)),
    );
    rows
}

fn shared_locks() -> Vec<Row> {
    let semaphores = Row::new("semaphore", lock::semaphores());
    let read_write = Row::new("read-write lock", lock::read_write_locks());
    let rows = [semaphores, read_write.aiming([Target::times_crate(2.0)])].map(|row| {
        let distinct = row.clone().with(|load| load.ids = Ids::Fresh);
        [distinct.suffixed("distinct ids"), row.with(contended).suffixed("one id")]
    });
    rows.concat()
}

fn pick_up() -> Row {
    Row::new("push until an idle worker starts", queue::pick_ups())
        .with(resting)
        .aiming([Target::absolute(Metric::P50, 0.005)])
}

fn resting(load: &mut Load) {
    alone(load);
    (load.pace, load.ids) = (Pace::Resting, Ids::Among(1));
}
