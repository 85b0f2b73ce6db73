//! The nightly report. Every instance has the schedule, and one of them runs each tick.

use std::time::{Duration, UNIX_EPOCH};

use redkit::Tick;

use crate::{LEASE, Shop, setting};

pub async fn run(shop: &Shop, stop: impl Future<Output = ()> + Send) -> anyhow::Result<()> {
    let schedule = shop.kit.schedule("report", &setting("SHOP_NIGHTLY", "30 2 * * *")).lease(LEASE);
    // If the whole shop was down at the time, a late report is still of use.
    Ok(schedule.catch_up(Duration::from_secs(12 * 3600)).run(stop, |tick| report(shop, tick)).await?)
}

async fn report(shop: &Shop, tick: Tick) -> anyhow::Result<()> {
    let due = i64::try_from(tick.due.duration_since(UNIX_EPOCH)?.as_secs())?;
    sqlx::query(
        "INSERT INTO reports
         VALUES ($1, (SELECT count(*) FROM orders), (SELECT coalesce(sum(cents), 0) FROM payments))
         ON CONFLICT DO NOTHING",
    )
    .bind(due)
    .execute(&shop.db)
    .await?;
    Ok(())
}
