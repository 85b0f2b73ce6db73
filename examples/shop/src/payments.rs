//! The payment provider's webhook. However often an event comes, it is booked once and gets one receipt.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};

use crate::failure::Result;
use crate::mail::{self, Mail};
use crate::{LEASE, Shop};

#[derive(Serialize, Deserialize)]
pub struct Payment {
    event: String,
    order: i64,
    cents: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    receipt: i64,
}

pub async fn receive(State(shop): State<Shop>, Json(payment): Json<Payment>) -> Result<Json<Receipt>> {
    // A real shop checks the provider's signature here.
    let payments = shop.kit.idempotency("payment").lease(LEASE).request(&payment);
    payments.run(&payment.event, || book(&shop, &payment)).await.map(Json)
}

/// If this dies part-way, the provider's next delivery runs it again, so each step bears repeating.
async fn book(shop: &Shop, payment: &Payment) -> Result<Receipt> {
    let customer = sqlx::query_scalar("SELECT customer FROM orders WHERE id = $1").bind(payment.order);
    let recipient = customer.fetch_one(&shop.db).await?;

    sqlx::query("INSERT INTO payments (event, order_id, cents) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
        .bind(&payment.event)
        .bind(payment.order)
        .bind(payment.cents)
        .execute(&shop.db)
        .await?;
    let booked = sqlx::query_scalar("SELECT receipt FROM payments WHERE event = $1").bind(&payment.event);
    let receipt = booked.fetch_one(&shop.db).await?;

    let text = format!("Thank you for paying order {}.", payment.order);
    mail::queue(shop).push(&Mail { reference: format!("receipt {receipt}"), recipient, text }).await?;
    Ok(Receipt { receipt })
}
