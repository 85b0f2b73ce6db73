//! The shop's work, written as a service would write it.

mod buyers;
mod emails;
mod gates;
mod payments;
mod products;

use futures_util::future::try_join_all;
use redkit::Redkit;
use tokio_util::sync::CancellationToken;

use super::books::{Books, now};
use super::history::{Event, Journal, Trade};
use super::plan::{LIMITERS, Plan};

/// How many calls a step made.
type Calls = anyhow::Result<u64>;

pub struct Shop {
    pub plan: Plan,
    pub kit: Redkit,
    pub books: Books,
    pub journal: Journal,
    pub stop: CancellationToken,
}

impl Shop {
    pub fn open(plan: Plan) -> anyhow::Result<Self> {
        let (books, journal) = (Books::open(&plan.folder)?, Journal::create(&plan.folder)?);
        Ok(Self { kit: plan.client()?, plan, books, journal, stop: CancellationToken::new() })
    }

    pub async fn step(&self, trade: Trade) -> Calls {
        match trade {
            Trade::Products => self.read_or_update_product().await,
            Trade::Payments => self.take_payment_callback().await,
            Trade::Accounts => self.credit_account().await,
            Trade::Exports => self.export().await,
            Trade::Flood => self.flood().await,
            Trade::Buyers => self.serve_next_buyers().await,
            Trade::Emails => self.push_email().await,
        }
    }

    /// One client, asking far more often than it may.
    async fn flood(&self) -> Calls {
        let ask = async |limiter: usize| {
            let (name, rate) = LIMITERS[limiter];
            let from = now();
            if self.kit.limiter(name, rate).check(self.plan.run).await?.is_allowed() {
                self.journal.note(&Event::Admitted { limiter, from, until: now() })?;
            }
            anyhow::Ok(())
        };
        let burst = (0..LIMITERS.len()).cycle().take(8 * LIMITERS.len());
        // Refusals come from memory, so without a breath the flood would take the whole processor.
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        Ok(try_join_all(burst.map(ask)).await?.len() as u64)
    }
}

/// Stands for a visit to the database, during which other tasks run.
async fn database_latency() {
    tokio::time::sleep(std::time::Duration::from_millis(1)).await;
}
