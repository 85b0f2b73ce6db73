//! E-mails sent through the job queue, a few of which can never be delivered.

use std::sync::Arc;
use std::time::Duration;

use redkit::ErrorKind::{OutcomeUnknown, Unavailable};
use redkit::Queue;

use super::{Calls, Shop, database_latency};
use crate::sale::history::Event;
use crate::sale::plan::UNDELIVERABLE;

impl Shop {
    pub fn emails(&self) -> Queue<u64> {
        let soon = Duration::from_millis(10);
        self.kit.queue(&format!("email-{:x}", self.plan.run)).lease(self.plan.lease).backoff(soon, soon * 5)
    }

    pub(super) async fn push_email(&self) -> Calls {
        let email = self.books.emails.take_next()?;
        self.emails().push(&email).await?;
        self.journal.note(&Event::Pushed { email })?;
        Ok(1)
    }

    /// Works on the queue until the shop stops.
    pub async fn send_emails(self: Arc<Self>) -> anyhow::Result<()> {
        let shop = self.clone();
        let send = move |email: u64, _| async move {
            database_latency().await;
            anyhow::ensure!(!email.is_multiple_of(UNDELIVERABLE), "no such mailbox");
            shop.journal.commit(&Event::Sent { email })
        };
        match self.emails().work(64, self.stop.cancelled(), send).await {
            // The last fault can outlast the sale. The audit finishes the jobs that were not handed back.
            Err(error) if matches!(error.kind(), Unavailable | OutcomeUnknown) => Ok(()),
            ended => Ok(ended?),
        }
    }
}
