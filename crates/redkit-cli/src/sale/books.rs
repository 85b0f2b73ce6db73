//! The shop's "database": counters that all processes share without Redis. A counter is the length of a
//! file, which the kernel keeps right across processes and kills.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use nix::time::{ClockId, clock_gettime};
use parking_lot::Mutex;

use super::plan::{ACCOUNTS, PRODUCTS};

/// Microseconds on a clock that every process of this machine shares, and that never steps.
pub fn now() -> u64 {
    clock_gettime(ClockId::CLOCK_MONOTONIC)
        .map_or(0, |time| std::time::Duration::from(time).as_micros() as u64)
}

pub struct Counter(Mutex<File>);

impl Counter {
    fn open(folder: &Path, name: &str) -> io::Result<Self> {
        File::options().create(true).append(true).open(folder.join(name)).map(Mutex::new).map(Self)
    }

    pub fn read(&self) -> io::Result<u64> {
        Ok(self.0.lock().metadata()?.len())
    }

    /// Adds one, and gives the count before that, which no other caller gets.
    pub fn take_next(&self) -> io::Result<u64> {
        let mut file = self.0.lock();
        file.write_all(b".")?;
        Ok(file.stream_position()? - 1)
    }
}

pub struct Books {
    pub product_versions: Vec<Counter>,
    pub balances: Vec<Counter>,
    pub deliveries: Counter,
    pub bookings: Counter,
    pub groups_of_buyers: Counter,
    pub emails: Counter,
}

impl Books {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let many = |name: &str, count| -> io::Result<_> {
            (0..count).map(|number| Counter::open(folder, &format!("{name}-{number}"))).collect()
        };
        Ok(Self {
            product_versions: many("product", PRODUCTS)?,
            balances: many("account", ACCOUNTS)?,
            deliveries: Counter::open(folder, "deliveries")?,
            bookings: Counter::open(folder, "bookings")?,
            groups_of_buyers: Counter::open(folder, "buyers")?,
            emails: Counter::open(folder, "emails")?,
        })
    }
}
