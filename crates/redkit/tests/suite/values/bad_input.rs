use std::collections::HashMap;
use std::time::Duration;

use redkit::ErrorKind::{Decode, Encode, Invalid, Refused};
use rig::{World, assert_fails, secs};
use serde::{Deserialize, Serialize};

#[tokio::test]
async fn a_lifetime_is_rounded_up_or_rejected_before_it_is_sent() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let values = kit.values::<u8>("v");
    let calls = async |ttl| {
        [
            values.set(1, &1, ttl).await,
            values.clone().ttl(ttl).put(1, &1).await,
            values.set_many(&[(1, 1)], ttl).await,
            values.set_if_absent(1, &1, ttl).await.map(drop),
            values.replace(1, &1, ttl).await.map(drop),
            values.expire(1, ttl).await.map(drop),
            values.get_and_extend(1, ttl).await.map(drop),
        ]
        .map(|result| result.inspect_err(|error| assert_eq!(error.key(), Some(&*world.key("v:1")))))
        .map(|result| result.map_err(|error| error.kind()))
    };
    let cases = [(0, None), (1, Some("1")), (999_000, Some("1")), (1_500_000, Some("2")), (u64::MAX, None)];
    for (nanos, millis) in cases {
        let sent = proxy.record(world.key("v:1"));
        assert_eq!(calls(Duration::from_nanos(nanos)).await, [millis.map(drop).ok_or(Invalid); 7]);
        assert_eq!(sent.hits(), if millis.is_some() { 7 } else { 0 });
        for request in sent.requests() {
            let ttl = request.args.iter().rfind(|arg| arg[0].is_ascii_digit()).unwrap();
            assert_eq!(ttl, millis.unwrap(), "{request:?}");
        }
    }
    assert_eq!(calls(Duration::MAX).await, [Err(Invalid); 7]);
}

#[tokio::test]
async fn one_bad_entry_stops_a_whole_list_before_anything_is_written() {
    let world = World::shared().await;
    let texts = world.kit().await.values::<String>("text").text();
    let mut entries: Vec<_> = (0..3000).map(|n| (n.to_string(), String::new())).collect();
    entries.push(("big".into(), "x".repeat(8 * 1024 * 1024 + 1)));
    let error = texts.set_many(&entries, secs(60)).await.unwrap_err();
    assert_eq!((error.kind(), error.key()), (Invalid, Some(&*world.key("text:big"))));
    assert!(world.keys().await.is_empty());

    texts.put("kept", &"here".into()).await.unwrap();
    assert_eq!(texts.delete_many(&["kept", ""]).await.unwrap_err().kind(), Invalid);
    assert!(texts.get("kept").await.unwrap().is_some());
}

#[tokio::test]
async fn bad_names_and_ids_are_invalid() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for name in ["", "a:b", "a b", "lock", "aux"] {
        assert_eq!(kit.values::<u8>(name).put(1, &1).await.unwrap_err().kind(), Invalid, "{name:?}");
        assert_eq!(kit.values::<u8>(name).get_many(&[0; 0]).await.unwrap_err().kind(), Invalid);
    }
    for id in [String::new(), "x".repeat(1025)] {
        assert_eq!(kit.values::<u8>("v").put(id, &1).await.unwrap_err().kind(), Invalid);
    }
}

#[tokio::test]
async fn a_key_of_another_type_fails_its_own_read_and_no_other() {
    let world = World::shared().await;
    let values = world.kit().await.values::<u8>("v");
    let key = world.key("v:list");
    world.run(("RPUSH", &key, "x")).await;
    world.run(("EXPIRE", &key, 60)).await;
    values.put("good", &1).await.unwrap();

    let (wrong, good, absent) = tokio::join!(values.get("list"), values.get("good"), values.get("absent"));
    assert_eq!((good.unwrap(), absent.unwrap()), (Some(1), None));
    let in_a_list = values.get_many(&["good", "list"]).await.unwrap_err();
    for error in [wrong.unwrap_err(), in_a_list, values.get_and_extend("list", secs(9)).await.unwrap_err()] {
        assert_eq!((error.kind(), error.key()), (Refused, Some(&*key)));
    }
    assert!(values.delete("list").await.unwrap());
}

#[tokio::test]
async fn what_cannot_be_read_or_written_is_an_error_that_does_not_quote_it() {
    let world = World::shared().await;
    let kit = world.kit().await;
    kit.values::<String>("v").put(1, &"hunter2".into()).await.unwrap();
    let error = kit.values::<u8>("v").get(1).await.unwrap_err();
    assert_eq!(error.kind(), Decode);
    assert!(!format!("{error:?}").contains("hunter2"));

    world.run(("SET", world.key("v:2"), b"\xff\xfe", "EX", 60)).await;
    assert_eq!(kit.values::<String>("v").text().get(2).await.unwrap_err().kind(), Decode);

    let pairs_as_keys = HashMap::from([((1, 2), 3)]);
    assert_eq!(kit.values("v").put(3, &pairs_as_keys).await.unwrap_err().kind(), Encode);
}

#[tokio::test]
async fn a_float_that_json_cannot_hold_is_an_error_wherever_it_lies() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Sample {
        Bare(f32),
        Pair(Option<u128>, f64),
        Named { by_name: HashMap<String, Vec<Option<(u8, f64)>>> },
    }
    let samples = |number: f64| {
        let by_name = HashMap::from([("null".into(), vec![None, Some((1, number))])]);
        [Sample::Bare(number as f32), Sample::Pair(None, number), Sample::Named { by_name }]
    };
    let world = World::shared().await;
    let values = world.kit().await.values::<Sample>("v");
    for sample in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].into_iter().flat_map(samples) {
        assert_fails(values.put(1, &sample).await, Encode, "NaN or infinite");
    }
    assert_eq!(values.get(1).await.unwrap(), None);
    for sample in samples(0.5) {
        values.put(1, &sample).await.unwrap();
        assert_eq!(values.get(1).await.unwrap(), Some(sample));
    }
}
