//! Rows that look for weak spots away from the headline loads. They run only when asked for.

use std::time::Duration;

use super::standard::{
    alone, cache_hits, distinct_locks, first_runs, hot_stock, pushes, replays, spread_limiter,
};
use super::{Row, WIDE, group};
use crate::load::{Ids, Length, Load, Network, Pace};
use crate::race::Role;
use crate::sample::Metric;
use crate::target::Target;
use crate::workloads::{bloom, calls, command_line, dedup, held, layers, list, lock, mixed, stock, store};

pub fn memory() -> Vec<Row> {
    let held = Row::new("100,000 locks held", held::contenders())
        .with(|load| (load.callers, load.length) = (1, Length::Once))
        .aiming([Target::absolute(Metric::BytesPerLock, 1_000.0)]);
    let soak = Row::new("soak, all patterns", mixed::soak())
        .with(|load| {
            // Keys expire within the run, and too few calls are timed for their record to grow.
            (load.length, load.ttl, load.time_every) = (Length::Soak, Duration::from_secs(2), 4_096);
        })
        .aiming(
            [Metric::MemoryGrowth, Metric::ServerGrowth, Metric::KeyGrowth]
                .map(|grown| Target::absolute(grown, 1.1)),
        );
    group(WIDE, [held, soak])
}

pub fn rows() -> Vec<Row> {
    let patterns = [distinct_locks(), spread_limiter(), first_runs(), cache_hits(), hot_stock(), pushes()];
    let with_values = [value_sets(), cache_hits(), first_runs(), replays(), pushes()];
    let with_ids = [Row::new("lock", lock::mutexes()), spread_limiter(), replays(), cache_hits()];
    let no_worse_p99 = Target::relative(Metric::P99, 1.0, Role::Yardstick);

    let mut rows = vec![Row::new("all patterns mixed", mixed::contenders())];
    let dedup = Row::new("redkit dedup, a file of new lines", command_line::contenders());
    let dedup = dedup.with(|load| (load.callers, load.length) = (1, Length::Rounds { stretch: 4 }));
    rows.push(Row { prepare: command_line::build, ..dedup });
    rows.extend(calls());
    rows.extend(vary(&calls(), "1 caller", alone));
    rows.extend(vary(&patterns, "1 caller", alone));
    for (suffix, callers) in [("8 callers", 8), ("64 callers", 64), ("512 callers", 512)] {
        rows.extend(vary(&patterns, suffix, |load| load.callers = callers));
    }
    rows.extend(vary(&patterns, "10,000 callers", |load| {
        (load.callers, load.length) = (10_000, Length::Rounds { stretch: 3 });
    }));
    rows.extend(vary(&patterns, "4 threads", |load| load.threads = 4));
    rows.extend(vary(&patterns, "handle per request", |load| load.handle_per_call = true));
    // With more callers, the delaying proxy would set the pace.
    rows.extend(vary(&patterns, "1 ms delay", |load| (load.network, load.callers) = (Network::Delayed, 64)));
    rows.extend(vary(&with_ids, "skewed", |load| load.ids = Ids::Skewed(10_000)));
    rows.extend(vary(&with_values, "16B", |load| load.value_bytes = 16));
    rows.extend(vary(&with_values, "10KB", |load| enlarge(load, 10_000, 64)));
    rows.extend(vary(&with_values, "1MB", |load| enlarge(load, 1_000_000, 4)));
    let half_load = vary(&patterns, "half load", |load| load.pace = Pace::HalfOfTop);
    rows.extend(half_load.into_iter().map(|row| row.aiming([no_worse_p99])));
    group(WIDE, rows)
}

fn vary(rows: &[Row], suffix: &str, change: impl Fn(&mut Load)) -> Vec<Row> {
    rows.iter().map(|row| row.clone().against_hand().with(&change).suffixed(suffix)).collect()
}

/// Bigger values come with fewer callers and ids, to keep the server's memory small.
fn enlarge(load: &mut Load, value_bytes: usize, callers: usize) {
    (load.value_bytes, load.callers, load.time_every) = (value_bytes, callers, 1);
    if load.ids != Ids::Fresh {
        load.ids = Ids::Among(callers as u64 * 8);
    }
}

fn value_sets() -> Row {
    Row::new("values set", store::value_sets())
}

fn calls() -> Vec<Row> {
    let pages = |load: &mut Load| {
        // Callers end in waves of 6,400 ids, and a round must hold many.
        (load.batch, load.callers, load.length) = (calls::PAGE, 64, Length::Rounds { stretch: 2 });
    };
    let tabled = calls::all().map(|call| {
        let row = Row::new(call.name, call.contenders).with(|load| load.ids = call.ids);
        if call.paged { row.with(pages) } else { row }
    });
    let mut rows = vec![
        Row::new("values get", store::value_gets()),
        Row::new("values get_many", store::value_pages()).with(pages),
        value_sets(),
        Row::new("hashes get", store::hash_gets()),
        Row::new("hashes put", store::hash_puts()),
        Row::new("cache set", store::cache_sets()),
        Row::new("dedup is_first", dedup::contenders()),
        Row::new("list push and pop", list::contenders()),
        Row::new("bloom may_contain", bloom::lookups()),
        Row::new("bloom may_contain, unknown ids", bloom::strangers()),
        Row::new("stock, 10,000 items", stock::contenders()),
        Row::new("bloom insert_many", bloom::inserts()).with(pages),
        Row::new("layer, rate limit", layers::rate_limits()),
        Row::new("layer, idempotency, first run", layers::idempotency()).with(|load| load.ids = Ids::Fresh),
        Row::new("layer, idempotency, replay", layers::idempotency()),
    ];
    rows.extend(tabled);
    rows.sort_by_key(|row| row.name.split([' ', ',']).next().map(str::to_owned));
    rows
}
