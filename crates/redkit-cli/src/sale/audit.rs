//! After the workers have stopped: finishing what killed ones left, and reading the final state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use redkit::{Severity, WorkState};

use super::checks::Record;
use super::history;
use super::plan::{Plan, QUEUE_OF_BUYERS};
use super::trades::Shop;

const AT_ONCE: usize = 256;
/// Long enough for the jobs of a killed worker to come back, and to fail as often as they may.
const TIME_TO_DRAIN: Duration = Duration::from_secs(60);

pub struct Audit {
    pub receipts: BTreeMap<u64, u64>,
    /// For each item, in order.
    pub levels: Vec<Option<u64>>,
    pub dead_letters: BTreeSet<u64>,
    pub jobs_left: u64,
    pub immortal_keys: Vec<String>,
}

pub async fn run(plan: &Plan) -> anyhow::Result<(Record, Audit)> {
    let shop = Arc::new(Shop::open(Plan { reports: false, ..plan.clone() })?);
    let groups =
        if plan.is_endless() { shop.books.groups_of_buyers.read()? } else { plan.groups_of_buyers() };
    let served = read(&shop)?.served;
    let unserved = stream::iter((0..groups).filter(|group| !served.contains_key(group)));
    unserved.map(|group| shop.serve(group)).buffer_unordered(8).try_collect::<Vec<_>>().await?;
    let (worked, jobs_left) = tokio::join!(shop.clone().send_emails(), await_empty_queue(&shop));
    worked?;

    let record = read(&shop)?;
    let items = (groups * QUEUE_OF_BUYERS).div_ceil(plan.buyers_per_item);
    let stock = shop.stock();
    let levels = stream::iter(0..items).map(|item| stock.level((plan.run, item))).buffered(AT_ONCE);
    let diagnosis = shop.kit.doctor(|_| {}).await?;
    let immortal =
        diagnosis.findings.into_iter().filter(|it| it.check == "expiry" && it.severity == Severity::Fault);
    let audit = Audit {
        receipts: receipts(&shop, &record).await?,
        levels: levels.try_collect().await?,
        dead_letters: dead_letters(&shop).await?,
        jobs_left: jobs_left?,
        immortal_keys: immortal.flat_map(|finding| finding.keys).collect(),
    };
    shop.emails().delete().await?;
    for item in 0..items {
        stock.remove((plan.run, item)).await?;
    }
    shop.kit.close().await;
    Ok((record, audit))
}

fn read(shop: &Shop) -> anyhow::Result<Record> {
    shop.journal.flush()?;
    let mut record = Record::default();
    history::read(&shop.plan.folder, |process, event| record.add(process, event))?;
    Ok(record)
}

/// Stops the shop once the queue is empty or time is up, and says how many jobs are left.
async fn await_empty_queue(shop: &Shop) -> redkit::Result<u64> {
    let (_stops, began) = (shop.stop.drop_guard_ref(), Instant::now());
    loop {
        let depth = shop.emails().depth().await?;
        let left = depth.ready + depth.delayed + depth.running;
        if left == 0 || began.elapsed() > TIME_TO_DRAIN {
            return Ok(left);
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn receipts(shop: &Shop, record: &Record) -> redkit::Result<BTreeMap<u64, u64>> {
    let payments = shop.payments();
    let receipt = async |&payment: &u64| {
        Ok(match payments.status((shop.plan.run, payment)).await?.map(|status| status.state) {
            Some(WorkState::Done(receipt)) => Some((payment, receipt)),
            _ => None,
        })
    };
    let receipts = stream::iter(record.payments.keys()).map(receipt).buffered(AT_ONCE);
    receipts.try_filter_map(async |receipt| Ok(receipt)).try_collect().await
}

async fn dead_letters(shop: &Shop) -> anyhow::Result<BTreeSet<u64>> {
    let (mut emails, mut last) = (BTreeSet::new(), None);
    loop {
        let mut page = shop.emails().dead_letters(last.as_ref(), AT_ONCE).await?;
        for letter in &page {
            emails.insert(serde_json::from_slice(&letter.payload)?);
        }
        last = page.pop();
        if last.is_none() {
            return Ok(emails);
        }
    }
}
