//! Payment callbacks, each delivered three times, to whichever workers come next.

use redkit::{Begin, Idempotency};

use super::{Calls, Shop, database_latency};
use crate::sale::books::now;
use crate::sale::history::Event;
use crate::sale::plan::DELIVERIES;

impl Shop {
    pub fn payments(&self) -> Idempotency<u64> {
        self.kit.idempotency("payment").lease(self.plan.lease).ttl(self.plan.ttl)
    }

    pub(super) async fn take_payment_callback(&self) -> Calls {
        let payment = self.books.deliveries.take_next()? / DELIVERIES;
        let (id, asked) = ((self.plan.run, payment), now());
        let mut booked = None;
        let mut book = async || {
            self.journal.commit(&Event::Booked { payment, asked, at: now() })?;
            let receipt = *booked.insert(self.books.bookings.take_next()?);
            database_latency().await;
            anyhow::Ok(receipt)
        };
        // `run` gives the runner its result even if Redis is away; a replay or `complete` is a confirmation.
        let confirmed = if payment.is_multiple_of(2) {
            let receipt = self.payments().run(id, move || async move { book().await }).await?;
            Some(receipt).filter(|&receipt| booked != Some(receipt))
        } else {
            match self.payments().begin(id).await? {
                Begin::First(claim) => {
                    let receipt = book().await?;
                    claim.complete(&receipt).await?;
                    Some(receipt)
                }
                Begin::Done(receipt) => Some(receipt),
                Begin::InProgress => None,
            }
        };
        if let Some(receipt) = confirmed {
            self.journal.note(&Event::Settled { payment, receipt, at: now() })?;
        }
        Ok(1)
    }
}
