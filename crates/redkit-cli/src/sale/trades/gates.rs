//! Accounts updated under a lock; exports limited by a semaphore and kept apart from catalogue edits.

use redkit::Guard;

use super::{Calls, Shop, database_latency};
use crate::sale::books::{Counter, now};
use crate::sale::history::{Event, Gate};
use crate::sale::plan::{ACCOUNTS, PERMITS};

impl Shop {
    pub(super) async fn credit_account(&self) -> Calls {
        let account = fastrand::u64(..ACCOUNTS);
        let guard = self.kit.locks("account").lease(self.plan.lease).lock((self.plan.run, account)).await?;
        self.hold(guard, Gate::Account(account), 1, self.books.balances.get(account as usize)).await
    }

    pub(super) async fn export(&self) -> Calls {
        let (run, lease) = (self.plan.run, self.plan.lease);
        let catalogue = self.kit.rw_locks("catalogue").lease(lease);
        match fastrand::u8(..8) {
            0 => self.hold(catalogue.write(run).await?, Gate::Catalogue, Gate::Catalogue.room(), None).await,
            1..4 => self.hold(catalogue.read(run).await?, Gate::Catalogue, 1, None).await,
            _ => {
                let permit = self.kit.semaphores("printer", PERMITS).lease(lease).acquire(run).await?;
                self.hold(permit, Gate::Printers, 1, None).await
            }
        }
    }

    /// Reads the balance, and writes it a moment later: two holders at once would read the same one.
    async fn hold(&self, guard: Guard, gate: Gate, weight: u32, account: Option<&Counter>) -> Calls {
        let from = now();
        let balance = account.map_or(Ok(0), Counter::read)?;
        database_latency().await;
        account.map(Counter::take_next).transpose()?;
        let until = now();
        if guard.is_held() {
            self.journal.note(&Event::Held { gate, weight, fence: guard.fence(), balance, from, until })?;
        }
        guard.unlock().await?;
        Ok(2)
    }
}

impl Gate {
    /// How much weight may be inside at once.
    pub fn room(self) -> u32 {
        match self {
            Self::Account(_) => 1,
            Self::Printers => PERMITS,
            Self::Catalogue => 1_000,
        }
    }
}
