//! A flash sale: a few kettles, one for each customer. The crowd that comes too late never reaches the database.

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use redkit::{Stock, Take};

use crate::Shop;
use crate::accounts::Customer;
use crate::failure::{Failure, Result};
use crate::orders::{self, Order};

const KETTLE: i64 = 3;
const UNITS: u32 = 5;
const CENTS: u32 = 990;

const SOLD_OUT: Failure = Failure(StatusCode::GONE, "Sold out.");

fn stock(shop: &Shop) -> Stock {
    shop.kit.stock("sale")
}

/// Stocks what the database says is left. A sale that is running stays as it is.
async fn open(shop: &Shop) -> Result<()> {
    let count = sqlx::query_scalar("SELECT count(*) FROM orders WHERE origin = 'sale'");
    let sold: u32 = count.fetch_one(&shop.db).await?;
    stock(shop).set_if_absent(KETTLE, UNITS.saturating_sub(sold).into()).await?;
    Ok(())
}

pub async fn buy(State(shop): State<Shop>, Extension(customer): Extension<Customer>) -> Result<Json<Order>> {
    // The customer is the order's id, so a second click or a retry after a crash finds the same kettle.
    let order = stock(&shop).order(&customer.email);
    loop {
        match order.take(KETTLE, 1).await? {
            Take::Taken { .. } => break,
            Take::Insufficient { .. } => return Err(SOLD_OUT),
            Take::NotStocked => open(&shop).await?, // the first customer, or Redis has lost its data
        }
    }

    sqlx::query(
        "INSERT INTO orders (customer, origin, product, cents)
         SELECT $1, 'sale', $2, $3 WHERE (SELECT count(*) FROM orders WHERE origin = 'sale') < $4
         ON CONFLICT DO NOTHING",
    )
    .bind(&customer.email)
    .bind(KETTLE)
    .bind(CENTS)
    .bind(UNITS)
    .execute(&shop.db)
    .await?;
    orders::find(&shop, &customer, "sale").await?.map(Json).ok_or(SOLD_OUT)
}
