//! The shop as it is deployed: two processes, one server and one database.

mod harness;

use futures_util::future::join_all;
use harness::{Fleet, Instance};
use rig::{eventually, secs};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

#[tokio::test]
async fn the_survivor_finishes_what_a_killed_instance_had_begun() {
    let mut fleet = Fleet::start().await;
    let ada = fleet.a.log_in("ada").await;
    fleet.a.order(&ada, "first").ok().await;

    // While the test has the database's write lock, each of these stops between its claim and its write.
    let mut blocker = fleet.db.acquire().await.unwrap();
    sqlx::raw_sql("BEGIN IMMEDIATE").execute(&mut *blocker).await.unwrap();
    let (a, ship) = (&fleet.a, "POST /staff/orders/1/ship");
    let begun = [a.order(&ada, "second"), a.pay("event-1", 2400), a.buy(&ada), a.call(ship)];
    let begun = begun.map(|call| tokio::spawn(call.try_send()));
    let kit = &fleet.kit;
    eventually(secs(20), "all four are under way", async || {
        let orders = kit.idempotency::<Value>("order").hashed_ids();
        orders.status(("ada@example.com", "second")).await.unwrap().is_some()
            && kit.idempotency::<Value>("payment").status("event-1").await.unwrap().is_some()
            && kit.stock("sale").level(3).await.unwrap() == Some(4)
            && kit.locks("order").holder(1).await.unwrap().is_some()
    })
    .await;
    assert_eq!(fleet.b.order(&ada, "second").status().await, 409);

    fleet.a.process.kill().unwrap();
    assert!(join_all(begun).await.into_iter().all(|reply| reply.unwrap().is_none()));
    let reports = fleet.number("SELECT count(*) FROM reports").await;
    sqlx::raw_sql("ROLLBACK").execute(&mut *blocker).await.unwrap();

    let b = &fleet.b;
    b.buy(&ada).ok().await;
    assert_eq!(b.pay("event-1", 2400).ok().await, r#"{"receipt":1}"#);
    eventually(secs(20), "the order is placed", async || b.order(&ada, "second").status().await == 200).await;
    eventually(secs(20), "the order is shipped", async || b.call(ship).status().await == 200).await;
    eventually(secs(20), "mail and reports go on", async || {
        fleet.number("SELECT count(*) FROM sent_mail").await == 1
            && fleet.number("SELECT count(*) FROM reports").await > reports + 1
    })
    .await;
    assert_eq!(fleet.number("SELECT count(*) FROM orders").await, 3);
    assert_eq!(fleet.number("SELECT sum(cents) FROM payments").await, 2400);
    assert_eq!(kit.stock("sale").level(3).await.unwrap(), Some(4));
}

#[tokio::test]
async fn repeats_change_nothing_even_after_redis_has_lost_its_data() {
    let fleet = Fleet::start().await;
    let (a, b) = (&fleet.a, &fleet.b);
    let ada = a.log_in("ada").await;
    let order = a.order(&ada, "k").ok().await;
    let replay = b.order(&ada, "k").send().await;
    assert_eq!((&replay.text, replay.headers.contains_key("idempotent-replayed")), (&order, true));
    let receipts = join_all([a, b, a, b].map(|shop| shop.pay("event-1", 2400).ok())).await;
    assert_eq!(receipts, [r#"{"receipt":1}"#; 4]);
    assert_eq!(b.pay("event-1", 1).status().await, 422);

    fleet.world.primary("any").await.run("FLUSHALL").await;
    let ada = b.log_in("ada").await;
    assert_eq!(b.order(&ada, "\"k\"").ok().await, order);
    assert_eq!(a.pay("event-1", 2400).ok().await, receipts[0]);
    assert_eq!(fleet.number("SELECT (SELECT count(*) FROM orders) + count(*) FROM payments").await, 2);
    assert_ne!(a.order(&a.log_in("alan").await, "k").ok().await, order);
}

#[tokio::test]
async fn a_crowd_at_both_instances_buys_exactly_the_stock() {
    let fleet = Fleet::start().await;
    let crowd = (0..20).map(async |n| {
        let cookie = fleet.a.log_in(&format!("customer{n}")).await;
        tokio::join!(fleet.a.buy(&cookie).status(), fleet.b.buy(&cookie).status())
    });
    let mut answers = join_all(crowd).await;
    answers.sort_unstable();
    assert_eq!(answers, [vec![(200, 200); 5], vec![(410, 410); 15]].concat());

    // Even a level that is wrong, as one from an old snapshot would be, sells no sixth kettle.
    fleet.kit.stock("sale").add(3, 1).await.unwrap();
    assert_eq!(fleet.a.buy(&fleet.a.log_in("late").await).status().await, 410);
    assert_eq!(fleet.number("SELECT count(*) FROM orders").await, 5);
}

#[tokio::test]
async fn an_order_is_shipped_once_and_never_past_a_higher_fence() {
    let fleet = Fleet::start().await;
    let (a, b) = (&fleet.a, &fleet.b);
    let ada = a.log_in("ada").await;
    for key in ["one", "two"] {
        a.order(&ada, key).ok().await;
    }
    let parcels = join_all([a, b].map(async |shop| {
        let ship = || shop.call("POST /staff/orders/1/ship");
        eventually(secs(20), "the lock is free", async || ship().status().await == 200).await;
        ship().ok().await
    }));
    let parcels = parcels.await;
    assert_eq!(parcels[0], parcels[1]);

    // This is what a holder finds when it wakes from a pause, and a later one has been there.
    sqlx::raw_sql("UPDATE orders SET fence = 1 << 62 WHERE id = 2").execute(&fleet.db).await.unwrap();
    assert_eq!(a.call("POST /staff/orders/2/ship").status().await, 409);
    assert_eq!(fleet.number("SELECT count(parcel) FROM orders").await, 1);
    assert_eq!(a.call("POST /staff/orders/9/ship").status().await, 404);
}

#[tokio::test]
async fn prices_sessions_and_limits_are_shared() {
    let fleet = Fleet::start().await;
    let (a, b) = (&fleet.a, &fleet.b);
    assert_eq!(b.call("GET /products/1").ok().await, r#"{"name":"Teapot","cents":2400}"#);
    a.call("PUT /staff/products/1/price").json(json!(1900)).ok().await;
    eventually(secs(5), "the new price", async || b.call("GET /products/1").ok().await.contains("1900"))
        .await;
    let missing = b.call("GET /products/9").send().await;
    assert_eq!((missing.status, missing.headers.contains_key("ratelimit")), (404, true));
    assert!(
        b.call("GET /metrics").ok().await.contains(r#"redkit_calls_total{pattern="cache",name="product""#)
    );

    let ada = a.log_in("ada").await;
    assert_eq!(b.call("GET /orders").header("cookie", &ada).ok().await, "[]");
    b.call("POST /logout").header("cookie", &ada).ok().await;
    assert_eq!(a.call("GET /orders").header("cookie", &ada).status().await, 401);

    for shop in [a, b, a, b] {
        shop.log_in("ada").await;
    }
    assert_eq!(a.call("POST /login").json(json!({ "email": "ada@example.com" })).status().await, 429);
}

#[tokio::test]
async fn without_a_url_it_starts_a_server_and_stops_cleanly_when_told_to() {
    let folder = tempfile::tempdir().unwrap();
    let mut shop = Instance::start(None, folder.path().join("shop.db"));
    shop.buy(&shop.log_in("ada").await).ok().await;

    kill_process(Pid::from_child(&shop.process), Signal::TERM).unwrap();
    eventually(secs(20), "the shop ends", async || shop.process.try_wait().unwrap().is_some()).await;
    assert!(shop.process.wait().unwrap().success());
}
