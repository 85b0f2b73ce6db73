//! The history, sorted by what it is about.

use std::collections::{BTreeMap, BTreeSet};

use crate::sale::history::{Event, Gate, Trade};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period {
    pub from: u64,
    pub until: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Hold {
    pub period: Period,
    pub weight: u32,
    pub fence: u64,
    pub balance: u64,
}

/// A version of a product that a process had invalidated by `at`, or was given by a read begun then.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Sighting {
    pub at: u64,
    pub version: u64,
    pub process: usize,
    pub near: bool,
}

#[derive(Default)]
pub struct Payment {
    /// From the start of the call to the start of its work.
    pub bookings: Vec<Period>,
    /// When each confirmation came, and the receipt that it was for.
    pub settlements: Vec<(u64, u64)>,
}

#[derive(Default)]
pub struct Record {
    pub reads: Vec<(u64, Sighting)>,
    pub invalidations: BTreeMap<u64, Vec<Sighting>>,
    pub payments: BTreeMap<u64, Payment>,
    pub holds: BTreeMap<Gate, Vec<Hold>>,
    pub admissions: BTreeMap<usize, Vec<Period>>,
    pub sold: BTreeSet<u64>,
    /// For each group of buyers, how many got nothing.
    pub served: BTreeMap<u64, u64>,
    pub pushed: BTreeSet<u64>,
    pub sent: BTreeMap<u64, u32>,
    /// Answered and failed.
    pub calls: BTreeMap<Trade, (u64, u64)>,
    pub wrongs: Vec<(Trade, String)>,
    pub failovers: Vec<Period>,
}

impl Record {
    pub fn add(&mut self, process: usize, event: Event) {
        match event {
            Event::Read { product, version, asked, near } => {
                self.reads.push((product, Sighting { at: asked, version, process, near }));
            }
            Event::Invalidated { product, version, at } => {
                self.invalidations.entry(product).or_default().push(Sighting {
                    at,
                    version,
                    process,
                    near: false,
                });
            }
            Event::Booked { payment, asked, at } => {
                self.payments.entry(payment).or_default().bookings.push(Period { from: asked, until: at });
            }
            Event::Settled { payment, receipt, at } => {
                self.payments.entry(payment).or_default().settlements.push((at, receipt));
            }
            Event::Held { gate, weight, fence, balance, from, until } => {
                self.holds.entry(gate).or_default().push(Hold {
                    period: Period { from, until },
                    weight,
                    fence,
                    balance,
                });
            }
            Event::Admitted { limiter, from, until } => {
                self.admissions.entry(limiter).or_default().push(Period { from, until });
            }
            Event::Sold { buyer } => _ = self.sold.insert(buyer),
            Event::Served { group, turned_away } => _ = self.served.insert(group, turned_away),
            Event::Pushed { email } => _ = self.pushed.insert(email),
            Event::Sent { email } => *self.sent.entry(email).or_default() += 1,
            Event::Calls { trade, answered, failed } => {
                let tally = self.calls.entry(trade).or_default();
                *tally = (tally.0 + answered, tally.1 + failed);
            }
            Event::Wrong { trade, what } => self.wrongs.push((trade, what)),
            Event::Failover { from, until } => self.failovers.push(Period { from, until }),
        }
    }

    pub(super) fn sort(&mut self) {
        self.invalidations.values_mut().for_each(|events| events.sort());
        self.holds.values_mut().for_each(|events| events.sort());
        self.admissions.values_mut().for_each(|events| events.sort());
        self.payments.values_mut().for_each(|payment| payment.settlements.sort());
    }
}
