//! One worker process. It reads its plan from standard input, and works until that closes.

use std::sync::Arc;
use std::time::Duration;

use redkit::ErrorKind::{Busy, LeaseLost, Load, OutcomeUnknown, Unavailable};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::history::{Event, Trade};
use super::trades::Shop;

/// Far beyond any wait, timeout or pause that a step can meet.
const HUNG: Duration = Duration::from_secs(90);
const TALLY_EVERY: u64 = 100_000;

const TASKS: [(Trade, usize); 7] = [
    (Trade::Products, 16),
    (Trade::Payments, 8),
    (Trade::Accounts, 4),
    (Trade::Exports, 3),
    (Trade::Flood, 2),
    (Trade::Buyers, 2),
    (Trade::Emails, 4),
];

pub async fn work() -> anyhow::Result<()> {
    let mut orders = BufReader::new(tokio::io::stdin()).lines();
    let plan = serde_json::from_str(&orders.next_line().await?.unwrap_or_default())?;
    let shop = Arc::new(Shop::open(plan)?);
    println!("ready");

    let mut tasks = JoinSet::new();
    for (trade, count) in TASKS {
        (0..count).for_each(|_| _ = tasks.spawn(ply(shop.clone(), trade)));
    }
    tasks.spawn(shop.clone().send_emails());
    tokio::select! {
        _ = orders.next_line() => shop.stop.cancel(),
        Some(Ok(Err(error))) = tasks.join_next() => return Err(error),
    }
    tasks.join_all().await.into_iter().collect::<anyhow::Result<()>>()?;
    shop.kit.close().await;
    Ok(())
}

async fn ply(shop: Arc<Shop>, trade: Trade) -> anyhow::Result<()> {
    let (mut answered, mut failed, mut tallied) = (0, 0, super::now());
    loop {
        let mut rest = shop.plan.rest.mul_f64(2.0 * fastrand::f64());
        match timeout(HUNG, shop.step(trade)).await {
            Ok(Ok(0)) => rest = Duration::from_millis(50),
            Ok(Ok(calls)) => answered += calls,
            Ok(Err(error)) => {
                failed += 1;
                rest = Duration::from_millis(20);
                let error = error.downcast::<redkit::Error>()?;
                if !matches!(error.kind(), Unavailable | OutcomeUnknown | Busy | LeaseLost | Load) {
                    shop.journal.commit(&Event::Wrong { trade, what: error.to_string() })?;
                }
            }
            Err(_) => {
                shop.journal.commit(&Event::Wrong { trade, what: format!("a call hung for {HUNG:?}") })?
            }
        }
        let stops = shop.stop.is_cancelled();
        if stops || super::now() > tallied + TALLY_EVERY {
            shop.journal.commit(&Event::Calls { trade, answered, failed })?;
            (answered, failed, tallied) = (0, 0, super::now());
        }
        match rest {
            _ if stops => return Ok(()),
            // Steps that never leave the process would else keep the others from running.
            Duration::ZERO => tokio::task::yield_now().await,
            rest => sleep(rest).await,
        }
    }
}
