//! Each check passes a sound history, and fails it once one thing is changed.

use std::time::Duration;

use super::{Record, run};
use crate::sale::audit::Audit;
use crate::sale::history::Event::{self, *};
use crate::sale::history::{Gate, Trade};
use crate::sale::plan::{LIMIT, Plan};

const SECOND: u64 = 1_000_000;
const TRADES: [Trade; 7] = [
    Trade::Products,
    Trade::Payments,
    Trade::Accounts,
    Trade::Exports,
    Trade::Flood,
    Trade::Buyers,
    Trade::Emails,
];

fn held(gate: Gate, weight: u32, fence: u64, balance: u64, from: u64) -> Event {
    Held { gate, weight, fence, balance, from, until: from + 10 }
}

fn sound_history() -> Vec<Event> {
    let mut history = vec![
        Invalidated { product: 1, version: 2, at: 100 },
        Read { product: 1, version: 1, asked: 99, near: false },
        Read { product: 1, version: 2, asked: 101, near: false },
        Booked { payment: 1, asked: 0, at: 5 },
        Booked { payment: 1, asked: 10, at: 2 * SECOND },
        Settled { payment: 1, receipt: 7, at: 3 * SECOND },
        held(Gate::Account(0), 1, 5, 0, 100),
        held(Gate::Account(0), 1, 6, 1, 200),
        held(Gate::Printers, 3, 0, 0, 100),
        held(Gate::Catalogue, 1, 0, 0, 100),
        held(Gate::Catalogue, 1, 0, 0, 101),
        Sold { buyer: 3 },
        Served { group: 0, turned_away: 99 },
        Pushed { email: 1 },
        Sent { email: 1 },
        Pushed { email: 100 },
    ];
    history.extend((0..LIMIT).map(|at| Admitted { limiter: 2, from: at, until: at + 1 }));
    history.extend(TRADES.map(|trade| Calls { trade, answered: 1, failed: 0 }));
    history
}

/// The rows that are broken.
fn broken(extra: impl IntoIterator<Item = Event>, change: impl FnOnce(&mut Audit)) -> Vec<Option<Trade>> {
    let mut record = Record::default();
    sound_history().into_iter().for_each(|event| record.add(0, event));
    extra.into_iter().for_each(|event| record.add(1, event));
    let (receipts, dead_letters) = ([(1, 7)].into(), [100].into());
    let mut audit =
        Audit { receipts, levels: vec![Some(0)], dead_letters, jobs_left: 0, immortal_keys: vec![] };
    change(&mut audit);
    let findings = run(&Plan { units: 1, ..Plan::new("", "") }, record, &audit, Duration::from_secs(1));
    findings.iter().filter(|finding| finding.violations > 0).map(|finding| finding.trade).collect()
}

#[test]
fn a_sound_history_passes() {
    assert_eq!(broken(None, |_| {}), []);
    assert_eq!(broken(Some(Read { product: 1, version: 1, asked: SECOND, near: true }), |_| {}), []);
}

#[test]
fn one_wrong_event_breaks_its_row() {
    let wrongs = [
        (Trade::Products, Read { product: 1, version: 1, asked: 101, near: false }),
        (Trade::Products, Read { product: 1, version: 1, asked: 2 * SECOND, near: true }),
        (Trade::Payments, Booked { payment: 1, asked: 1, at: 6 }),
        (Trade::Payments, Booked { payment: 1, asked: 9 * SECOND, at: 9 * SECOND }),
        (Trade::Payments, Settled { payment: 1, receipt: 8, at: 4 * SECOND }),
        (Trade::Accounts, held(Gate::Account(0), 1, 7, 2, 205)),
        (Trade::Accounts, held(Gate::Account(0), 1, 6, 2, 300)),
        (Trade::Accounts, held(Gate::Account(0), 1, 7, 1, 300)),
        (Trade::Exports, held(Gate::Printers, 1, 0, 0, 105)),
        (Trade::Exports, held(Gate::Catalogue, Gate::Catalogue.room(), 0, 0, 105)),
        (Trade::Flood, Admitted { limiter: 2, from: SECOND / 2, until: SECOND / 2 }),
        (Trade::Buyers, Sold { buyer: 4 }),
        (Trade::Emails, Pushed { email: 2 }),
        (Trade::Emails, Wrong { trade: Trade::Emails, what: "a call hung".into() }),
    ];
    for (trade, event) in wrongs {
        assert_eq!(broken(Some(event.clone()), |_| {}), [Some(trade)], "{event:?}");
    }
}

#[test]
fn a_failover_excuses_no_stale_read() {
    let stale = Read { product: 1, version: 1, asked: 101, near: false };
    assert_eq!(broken([Failover { from: 0, until: SECOND }, stale], |_| {}), [Some(Trade::Products)]);
}

#[test]
fn a_wrong_final_state_breaks_its_row() {
    assert_eq!(broken(None, |audit| audit.receipts.clear()), [Some(Trade::Payments)]);
    assert_eq!(broken(None, |audit| audit.levels = vec![Some(1)]), [Some(Trade::Buyers)]);
    assert_eq!(broken(None, |audit| audit.dead_letters.clear()), [Some(Trade::Emails)]);
    assert_eq!(broken(None, |audit| audit.jobs_left = 1), [Some(Trade::Emails)]);
    assert_eq!(broken(None, |audit| audit.immortal_keys.push("shop:lock:order:1".into())), [None]);
}
