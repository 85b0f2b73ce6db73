//! Orders. A customer who hears nothing sends the same `Idempotency-Key` again, and still has one order.

use axum::extract::State;
use axum::{Extension, Json};
use redkit::Redkit;
use redkit::http::{IdempotencyKey, IdempotencyLayer};
use serde::{Deserialize, Serialize};

use crate::accounts::Customer;
use crate::failure::{NOT_FOUND, Result};
use crate::{LEASE, Shop};

#[derive(Deserialize)]
pub struct Basket {
    product: i64,
}

#[derive(Serialize)]
pub struct Order {
    id: i64,
    product: i64,
    cents: u32,
}

impl Order {
    fn from_row((id, product, cents): (i64, i64, u32)) -> Self {
        Self { id, product, cents }
    }
}

/// Each customer has their own keys, so nobody can get another's response.
pub fn once(kit: &Redkit) -> IdempotencyLayer {
    IdempotencyLayer::new(kit, "order", |request| Some(request.extensions.get::<Customer>()?.email.clone()))
        .lease(LEASE)
}

pub async fn place(
    State(shop): State<Shop>,
    Extension(customer): Extension<Customer>,
    Extension(key): Extension<IdempotencyKey>,
    Json(basket): Json<Basket>,
) -> Result<Json<Order>> {
    let origin = format!("key {key}");
    sqlx::query(
        "INSERT INTO orders (customer, origin, product, cents)
         SELECT $1, $2, id, cents FROM products WHERE id = $3
         ON CONFLICT DO NOTHING",
    )
    .bind(&customer.email)
    .bind(&origin)
    .bind(basket.product)
    .execute(&shop.db)
    .await?;
    find(&shop, &customer, &origin).await?.map(Json).ok_or(NOT_FOUND)
}

pub async fn find(shop: &Shop, customer: &Customer, origin: &str) -> Result<Option<Order>> {
    let query = sqlx::query_as("SELECT id, product, cents FROM orders WHERE customer = $1 AND origin = $2");
    Ok(query.bind(&customer.email).bind(origin).fetch_optional(&shop.db).await?.map(Order::from_row))
}

pub async fn list(
    State(shop): State<Shop>,
    Extension(customer): Extension<Customer>,
) -> Result<Json<Vec<Order>>> {
    let query = sqlx::query_as("SELECT id, product, cents FROM orders WHERE customer = $1 ORDER BY id");
    let rows = query.bind(&customer.email).fetch_all(&shop.db).await?;
    Ok(Json(rows.into_iter().map(Order::from_row).collect()))
}
