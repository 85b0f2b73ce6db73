//! Shipping: read the order, call the courier, write the order. A lock keeps two clerks apart, and its
//! fence stops one whose process was paused for so long that the lock went to the other.

use std::time::Duration;

use axum::extract::{Path, State};

use crate::failure::{BUSY, Result};
use crate::{LEASE, Shop};

pub async fn ship(State(shop): State<Shop>, Path(order): Path<i64>) -> Result<String> {
    let locks = shop.kit.locks("order").lease(LEASE);
    locks.run(order, Duration::from_secs(2), |fence| dispatch(&shop, order, fence.cast_signed())).await
}

async fn dispatch(shop: &Shop, order: i64, fence: i64) -> Result<String> {
    // The fence goes in before the read, so that no earlier holder can write between the two.
    let stamp = sqlx::query("UPDATE orders SET fence = max(fence, $2) WHERE id = $1");
    stamp.bind(order).bind(fence).execute(&shop.db).await?;
    let read = sqlx::query_scalar("SELECT parcel FROM orders WHERE id = $1").bind(order);
    if let Some(parcel) = read.fetch_one(&shop.db).await? {
        return Ok(parcel);
    }

    let parcel = call_courier(order).await;

    let write = sqlx::query("UPDATE orders SET parcel = $3 WHERE id = $1 AND fence = $2");
    match write.bind(order).bind(fence).bind(&parcel).execute(&shop.db).await?.rows_affected() {
        0 => Err(BUSY),
        _ => Ok(parcel),
    }
}

/// Stands in for a slow service that makes a new parcel whenever it is asked.
async fn call_courier(order: i64) -> String {
    tokio::time::sleep(Duration::from_millis(100)).await;
    format!("parcel-{order}-{}", std::process::id())
}
