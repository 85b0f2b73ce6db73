use redkit::{Begin, Lookup, NoRetry, Rate};
use rig::{World, secs, within};
use serde_json::json;

use crate::support::run;

#[tokio::test]
async fn a_lock_shows_its_holder_and_can_be_forced_free() {
    let world = World::shared().await;
    let guard = world.kit().await.locks("order").lease(secs(3)).lock(("eu", 42)).await.unwrap();
    let holder =
        run(&world, &["inspect", "lock", "order", "eu", "42", "--json"]).await.json()["holders"][0].take();
    assert!(holder["token"].as_str().unwrap().contains(&format!(":{}:", std::process::id())), "{holder}");
    assert!((1..=3000).contains(&holder["lease_left_ms"].as_u64().unwrap()));

    assert!(
        run(&world, &["repair", "lock", "order", "eu", "42"]).await.out.starts_with("freed: true\n- token: ")
    );
    within(secs(5), "the holder learns of it", guard.lost()).await;
    assert_eq!(run(&world, &["inspect", "lock", "order", "eu", "42"]).await.out, "held: false\n");
}

#[tokio::test]
async fn an_idempotency_record_can_be_seen_and_forgotten() {
    let world = World::shared().await;
    let payments = world.kit().await.idempotency::<u128>("payment").hashed_ids();
    payments.run("cb", || async { Ok::<_, redkit::Error>(u128::MAX) }).await.unwrap();
    let seen = run(&world, &["inspect", "idempotency", "payment", "cb", "--hashed"]).await.out;
    assert!(seen.starts_with(&format!("state: done\nresult: {}\nattempt: 1\n", u128::MAX)), "{seen}");
    assert_eq!(
        run(&world, &["repair", "idempotency", "payment", "cb", "--hashed"]).await.out,
        "forgotten: true\n"
    );
    assert!(matches!(payments.begin("cb").await.unwrap(), Begin::First(_)));
}

#[tokio::test]
async fn a_limit_is_seen_without_spending_and_can_be_reset() {
    let world = World::shared().await;
    let limiter = world.kit().await.limiter("login", Rate::per_hour(5).sliding_window());
    assert!(limiter.check_n("ann", 2).await.unwrap().is_allowed());
    let command =
        |verb| [verb, "limit", "login", "ann", "--rate", "5/1h", "--algorithm", "sliding", "--json"];
    for _ in 0..2 {
        assert_eq!(run(&world, &command("inspect")).await.json()["remaining"], 3);
    }
    assert_eq!(run(&world, &command("repair")).await.json(), json!({"reset": true}));
    assert_eq!(limiter.check("ann").await.unwrap().remaining(), 4);
}

#[tokio::test]
async fn a_cache_entry_can_be_seen_and_invalidated() {
    let world = World::shared().await;
    let products = world.kit().await.cache::<Vec<u8>>("product");
    products.set(-7, &vec![1, 2]).await.unwrap();
    let seen = run(&world, &["inspect", "cache", "product", "-7", "--json"]).await.json();
    assert_eq!(seen, json!({"state": "hit", "value": [1, 2]}));
    assert_eq!(run(&world, &["repair", "cache", "product", "-7"]).await.status, Some(0));
    assert_eq!(products.get(-7).await.unwrap(), Lookup::Miss);
}

#[tokio::test]
async fn dead_letters_are_listed_retried_and_deleted() {
    let world = World::shared().await;
    world.permanent("queue:mail");
    let queue = world.kit().await.queue::<u8>("mail");
    for job in [1, 2] {
        queue.push(&job).await.unwrap();
        queue.next().await.unwrap().fail(NoRetry::new("no such mailbox")).await.unwrap();
    }
    let seen = run(&world, &["inspect", "queue", "mail", "--json"]).await.json();
    let letter = &seen["dead_letters"][0];
    assert_eq!(
        (&seen["dead"], &letter["payload"], &letter["error"]),
        (&json!(2), &json!("1"), &json!("no such mailbox"))
    );

    run(&world, &["repair", "queue", "mail", "delete"]).await.failed(2, "--all");
    assert_eq!(
        run(&world, &["repair", "queue", "mail", "retry", letter["id"].as_str().unwrap()]).await.out,
        "retried: 1\n"
    );
    assert_eq!(run(&world, &["repair", "queue", "mail", "delete", "--all"]).await.out, "deleted: 1\n");
    let depth = queue.depth().await.unwrap();
    assert_eq!((depth.ready, depth.dead), (1, 0));

    let letters = world.key(format!("aux:dead:{{{}}}", world.key("queue:mail")));
    let fields = ["job", "3", "id", "3-0", "attempts", "1", "error", "none"];
    world.run(("XADD", letters, "999999999999999-0", &fields)).await;
    run(&world, &["inspect", "queue", "mail"]).await.failed(1, "after the year 9999");
}
