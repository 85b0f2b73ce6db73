//! Product pages read through the cache, with updates in between.

use super::{Calls, Shop, database_latency};
use crate::sale::books::now;
use crate::sale::history::Event;
use crate::sale::plan::PRODUCTS;

const READS_PER_UPDATE: u32 = 50;

impl Shop {
    pub(super) async fn read_or_update_product(&self) -> Calls {
        // Skewed, so that updates and reads meet on the popular ones.
        let product = fastrand::u64(..=fastrand::u64(..PRODUCTS));
        let (id, database) = ((self.plan.run, product), &self.books.product_versions[product as usize]);
        let near = product % 2 == 1;
        let products =
            if near { self.kit.cache::<u64>("product-near").near(1_000) } else { self.kit.cache("product") };
        let products = products.ttl(self.plan.ttl);
        if fastrand::u32(..READS_PER_UPDATE) == 0 {
            let version = database.take_next()? + 1;
            products.invalidate(id).await?;
            self.journal.note(&Event::Invalidated { product, version, at: now() })?;
        } else {
            let asked = now();
            let load = || async {
                let version = database.read().map(Some);
                database_latency().await;
                version
            };
            let version = products.get_or_load(id, load).await?.map_or(0, |version| *version);
            self.journal.note(&Event::Read { product, version, asked, near })?;
        }
        Ok(1)
    }
}
