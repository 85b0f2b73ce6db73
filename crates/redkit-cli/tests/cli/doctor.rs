use rig::{World, secs};

use crate::support::run;

#[tokio::test]
async fn a_sound_server_with_permanent_keys_of_the_named_kinds_has_no_fault() {
    let world = World::private().await;
    let kit = world.kit().await;
    world.permanent("");
    kit.values::<u8>("flag").set_if_absent_forever(1, &1).await.unwrap();
    kit.values::<u8>("flag").set(2, &1, secs(60)).await.unwrap();
    kit.queue::<u8>("mail").push_after(&1, secs(60)).await.unwrap();
    kit.list::<u8>("todo").push(&1).await.unwrap();
    kit.stock("sale").set_if_absent(1, 5).await.unwrap();
    assert!(matches!(
        kit.stock("sale").order(1).reserve(1, 1, secs(60)).await.unwrap(),
        redkit::Take::Taken { .. }
    ));
    kit.bloom("known", 100, 0.01).insert_many(&[1]).await.unwrap();
    world.run(("SET", "other:lock:order:1", "not ours")).await;

    let ran = run(&world, &["doctor"]).await;
    assert_eq!(ran.status, Some(0), "{ran:?}");
    for warning in ["warning (persistence)", "plain values without an expiry: 1", "faults: 0"] {
        assert!(ran.out.contains(warning), "{}", ran.out);
    }
}

#[tokio::test]
async fn each_fault_is_found_and_comes_with_its_cure() {
    let world = World::private_with(&["--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru"]).await;
    let (immortal, big) = (world.key("lock:order:\x1b[2J"), world.key("cache:page:1"));
    world.permanent("lock:order");
    world.run(("SET", &immortal, "token")).await;
    world.run(("SET", &big, "x".repeat(3 << 20), "EX", 60)).await;

    let ran = run(&world, &["doctor", "--json"]).await;
    assert_eq!(ran.status, Some(1));
    let report = ran.json();
    let fault = |check: &str| {
        let mut findings = report["findings"].as_array().unwrap().iter();
        findings.find(|finding| finding["check"] == check && finding["severity"] == "fault").expect(check)
    };
    assert!(fault("eviction")["cure"].as_str().unwrap().contains("noeviction"));
    assert_eq!(fault("expiry")["keys"], serde_json::json!([immortal]));
    assert_eq!(fault("big_keys")["keys"], serde_json::json!([big]));
    assert_eq!(world.calls("KEYS").await, 0);

    let text = run(&world, &["doctor"]).await.out;
    assert!(text.contains("FAULT (expiry)") && !text.contains('\x1b'), "{text}");
}
