//! A flash sale: far more buyers than units, some of whom press the button twice.

use futures_util::future::join_all;
use redkit::{Stock, Take};

use super::{Calls, Shop};
use crate::sale::history::Event;
use crate::sale::plan::QUEUE_OF_BUYERS;

impl Shop {
    pub fn stock(&self) -> Stock {
        self.kit.stock("flash").order_ttl(self.plan.ttl)
    }

    pub(super) async fn serve_next_buyers(&self) -> Calls {
        let group = self.books.groups_of_buyers.take_next()?;
        if group >= self.plan.groups_of_buyers() {
            return Ok(0);
        }
        let calls = self.serve(group).await;
        tokio::time::sleep(self.plan.rest * 10).await;
        calls
    }

    /// A group in which any call fails is served again by the audit, as buyers would try again.
    pub async fn serve(&self, group: u64) -> Calls {
        let buyers = group * QUEUE_OF_BUYERS..(group + 1) * QUEUE_OF_BUYERS;
        let item = (self.plan.run, buyers.start / self.plan.buyers_per_item);
        let stock = self.stock();
        stock.set_if_absent(item, self.plan.units).await?;
        let (mut calls, mut turned_away) = (1, 0);
        for outcome in join_all(buyers.map(|buyer| self.buy(&stock, item, buyer))).await {
            let (made, got_one) = outcome?;
            calls += made;
            turned_away += u64::from(!got_one);
        }
        self.journal.note(&Event::Served { group, turned_away })?;
        Ok(calls)
    }

    async fn buy(&self, stock: &Stock, item: (u32, u64), buyer: u64) -> anyhow::Result<(u64, bool)> {
        let order = stock.order(buyer);
        let mut calls = if buyer.is_multiple_of(10) { 2 } else { 1 };
        let mut got_one = false;
        for _ in 0..calls {
            got_one |= matches!(order.take(item, 1).await?, Take::Taken { .. });
        }
        if got_one && self.plan.refunds && buyer.is_multiple_of(5) {
            order.give_back(item).await?;
            calls += 1;
        } else if got_one {
            self.journal.note(&Event::Sold { buyer })?;
        }
        Ok((calls, got_one))
    }
}
