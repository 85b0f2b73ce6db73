use std::collections::HashMap;
use std::time::Duration;

use rig::{World, secs};

use super::*;

#[tokio::test]
async fn bad_ids_names_and_durations_are_invalid_and_send_nothing() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let long = "x".repeat(1025);
    let cases = [
        (payments(&kit), "", "the id is empty"),
        (payments(&kit), &long, "longer than 1 KiB"),
        (kit.idempotency("pay ment"), "cb", "the name"),
        (payments(&kit).ttl(Duration::ZERO), "cb", "the ttl is zero"),
        (payments(&kit).ttl(Duration::MAX), "cb", "the ttl is longer"),
        (payments(&kit).lease(Duration::ZERO), "cb", "the lease is zero"),
        (payments(&kit).lease(Duration::from_nanos(1)), "cb", "is too short"),
        (payments(&kit).lease(Duration::MAX), "cb", "the lease is longer"),
        (payments(&kit).wait(Duration::MAX), "cb", "the wait is longer"),
    ];
    for (payments, id, cause) in cases {
        let error = payments.run(id, must_not_run).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.to_string().contains(cause), "{error}");
    }
    let keyed_by_pairs = payments(&kit).request(&HashMap::from([((1, 2), 3)]));
    assert_eq!(kind(keyed_by_pairs.begin("cb").await), ErrorKind::Encode);
    for amount in [f64::NAN, f64::INFINITY] {
        assert_eq!(kind(payments(&kit).request(&("EUR", amount)).begin("cb").await), ErrorKind::Encode);
    }
    assert_eq!(world.keys().await, [""; 0]);
}

#[tokio::test]
async fn the_shortest_and_longest_durations_work() {
    let world = World::shared().await;
    let (payments, century) = (payments(&world.kit().await), secs(100 * 365 * 86_400));
    for (id, ttl) in
        [1, 999_000, 1_500_000].map(Duration::from_nanos).into_iter().chain([century]).enumerate()
    {
        let payments = payments.clone().ttl(ttl).lease(century).wait(century);
        let claim = first(payments.begin(id).await);
        assert_eq!(payments.begin(id).await.unwrap(), Begin::InProgress);
        claim.fail().await;
        assert_eq!(payments.run(id, async || Ok::<_, Error>(1)).await.unwrap(), 1);
    }
}

#[tokio::test]
async fn a_foreign_key_is_an_error_that_harms_neither_it_nor_other_calls() {
    let world = World::shared().await;
    let payments = payments(&world.kit().await);
    let (list, text) = (world.key("idempotency:payment:list"), world.key("idempotency:payment:text"));
    world.permanent(":list");
    world.run(("RPUSH", &list, "x")).await;
    for foreign in ["", "drivel", "running 1 -", "running 1 - x y", "failed x -", "done 1"] {
        world.run(("SET", &text, foreign, "EX", 60)).await;
        let (good, of_list, of_text) =
            tokio::join!(payments.begin(("good", foreign)), payments.begin("list"), payments.begin("text"));
        drop(first(good));
        assert_eq!(of_list.as_ref().unwrap_err().key(), Some(&*list));
        assert_eq!((kind(of_list), kind(of_text)), (ErrorKind::Refused, ErrorKind::Decode), "{foreign:?}");
        assert_eq!(world.query::<String>(("GET", &text)).await, foreign);
    }
    assert_eq!(kind(payments.status("list").await), ErrorKind::Refused);
    assert_eq!(kind(payments.forget("list").await), ErrorKind::Refused);
    assert_eq!(world.query::<u32>(("LLEN", &list)).await, 1);
    assert!(payments.forget("text").await.unwrap());
}

#[tokio::test]
async fn a_result_of_another_type_is_never_a_rerun_and_never_quoted() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let texts = kit.idempotency::<String>("payment");
    texts.run("cb", async || Ok::<_, Error>("a secret".into())).await.unwrap();
    let error = payments(&kit).run("cb", must_not_run).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Decode);
    let shown = format!("{error:?} {:?} {:?}", texts.begin("cb").await, texts.status("cb").await);
    assert!(!shown.contains("secret"), "{shown}");
}

#[tokio::test]
async fn a_result_that_cannot_be_stored_is_an_error_and_never_a_rerun() {
    let world = World::shared().await;
    let kit = world.builder().max_value_size(100).connect().await.unwrap();
    let texts = kit.idempotency::<String>("text");
    texts.run("fits", async || Ok::<_, Error>("x".repeat(98))).await.unwrap();
    assert_eq!(kind(texts.run("big", async || Ok("x".repeat(99))).await), ErrorKind::Invalid);
    let error = texts.run("big", must_not_run).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Decode);
    assert!(error.to_string().contains("too big"), "{error}");

    let maps = kit.idempotency::<HashMap<(u8, u8), u8>>("map");
    assert_eq!(kind(maps.run("cb", async || Ok([((1, 2), 3)].into())).await), ErrorKind::Encode);
    assert_eq!(kind(maps.run("cb", must_not_run).await), ErrorKind::Decode);
}

#[tokio::test]
async fn big_results_are_replayed_by_plain_reads_and_change_no_answer() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let reports = |request: u8| kit.idempotency::<String>("report").request(&request);
    let run = async |request, id, letter: &str| {
        reports(request).run(id, || async { Ok::<_, redkit::Error>(letter.repeat(5_000)) }).await
    };
    let reads = proxy.record(rig::Match::command("GET").and("report:"));
    for letter in ["a", "b", "c"] {
        assert_eq!(run(1, "old", letter).await.unwrap(), "a".repeat(5_000));
    }
    assert!(reads.hits() > 0);
    assert_eq!(run(2, "old", "d").await.unwrap_err().kind(), ErrorKind::Mismatch);
    assert_eq!(run(1, "new", "e").await.unwrap(), "e".repeat(5_000));
}
