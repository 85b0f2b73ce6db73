//! The catalogue, behind a cache. All instances together load a product once, and remember a missing one too.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use redkit::Cache;
use serde::{Deserialize, Serialize};

use crate::Shop;
use crate::failure::{NOT_FOUND, Result};

#[derive(Serialize, Deserialize)]
pub struct Product {
    name: String,
    cents: u32,
}

fn cache(shop: &Shop) -> Cache<Product> {
    shop.kit.cache("product").near(10_000)
}

pub async fn show(State(shop): State<Shop>, Path(id): Path<i64>) -> Result<Json<Arc<Product>>> {
    cache(&shop).get_or_load(id, || load(&shop, id)).await?.map(Json).ok_or(NOT_FOUND)
}

async fn load(shop: &Shop, id: i64) -> sqlx::Result<Option<Product>> {
    let query = sqlx::query_as("SELECT name, cents FROM products WHERE id = $1").bind(id);
    Ok(query.fetch_optional(&shop.db).await?.map(|(name, cents)| Product { name, cents }))
}

pub async fn set_price(State(shop): State<Shop>, Path(id): Path<i64>, Json(cents): Json<u32>) -> Result<()> {
    let update = sqlx::query("UPDATE products SET cents = $2 WHERE id = $1").bind(id).bind(cents);
    if update.execute(&shop.db).await?.rows_affected() == 0 {
        return Err(NOT_FOUND);
    }
    // After the commit. A load that read the old price and is still under way will not be stored.
    Ok(cache(&shop).invalidate(id).await?)
}
