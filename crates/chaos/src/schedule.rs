//! A seeded order of faults.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::Range;
use std::time::{Duration, Instant};

pub struct Schedule<F> {
    pub dice: fastrand::Rng,
    ends: Instant,
    /// Dealt to the end before it is shuffled again, so that even a short run meets most faults.
    deck: Vec<F>,
    dealt: BTreeMap<String, u64>,
}

impl<F: Copy + Debug> Schedule<F> {
    pub fn new(seed: u64, length: Duration) -> Self {
        Self {
            dice: fastrand::Rng::with_seed(seed),
            ends: Instant::now() + length,
            deck: Vec::new(),
            dealt: BTreeMap::new(),
        }
    }

    /// One of `faults`, after a calm of so many milliseconds; `None` when time is up.
    pub async fn next(&mut self, faults: &[F], calm: Range<u64>) -> Option<F> {
        self.wait(calm).await;
        if self.deck.is_empty() {
            self.deck = faults.to_vec();
            self.dice.shuffle(&mut self.deck);
        }
        let fault = self.deck.pop().filter(|_| Instant::now() < self.ends)?;
        *self.dealt.entry(format!("{fault:?}")).or_default() += 1;
        Some(fault)
    }

    pub async fn wait(&mut self, millis: Range<u64>) {
        tokio::time::sleep(Duration::from_millis(self.dice.u64(millis))).await;
    }

    pub fn tally(&self) -> impl Iterator<Item = (&str, u64)> {
        self.dealt.iter().map(|(fault, count)| (fault.as_str(), *count))
    }
}
