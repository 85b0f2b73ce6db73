use redkit::ErrorKind::{OutcomeUnknown, Unavailable};
use rig::{World, drop_points, eventually, secs};

async fn marks(world: &World) -> usize {
    world.keys().await.iter().filter(|key| key.contains(":dedup:")).count()
}

#[tokio::test]
async fn a_mark_that_is_sent_again_knows_its_own_first_try() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let events = kit.dedup("event", secs(60));
    let lost = proxy.drop_reply("event:a");
    assert!(events.is_first("a").await.unwrap());
    assert_eq!(lost.hits(), 1);

    let lost = proxy.drop_reply("event:b");
    let split = events.split(vec!["a", "b", "c", "b"]).await.unwrap();
    assert_eq!((split.fresh, split.repeated, lost.hits()), (vec!["b", "c"], vec!["a", "b"], 1));

    let lost = proxy.drop_reply("event:d");
    let (one, other) = tokio::join!(events.is_first("d"), events.is_first("d"));
    assert_ne!(one.unwrap(), other.unwrap());
    assert_eq!(lost.hits(), 1);
}

#[tokio::test]
async fn a_call_dropped_at_any_point_leaves_its_ids_fresh_for_the_very_next() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let events = || kit.dedup("event", secs(60));
    for point in drop_points() {
        let finished = point.run(events().is_first(point.to_string())).await;
        assert_eq!(events().is_first(point.to_string()).await.unwrap(), finished.is_none(), "{point}");
    }
    for point in drop_points() {
        let ids: Vec<_> = (0..70).map(|n| (point.to_string(), n)).collect();
        assert!(events().is_first(&ids[0]).await.unwrap());
        if point.run(events().split(ids.clone())).await.is_none() {
            assert_eq!(events().split(ids.clone()).await.unwrap().fresh, ids[1..], "{point}");
        }
    }
}

#[tokio::test]
async fn a_long_list_dropped_near_its_end_is_unmarked_by_the_time_the_client_has_closed() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(30))).await;
    let events = kit.dedup("event", secs(60));
    assert!(events.is_first(5).await.unwrap());

    let held = proxy.hold_replies("event:4999");
    tokio::select! {
        _ = events.split((0..5000).collect()) => panic!("its last reply is held"),
        () = held.hit() => held.release(),
    }
    kit.close().await;
    assert_eq!(marks(&world).await, 1);
    assert!(world.kit().await.dedup("event", secs(60)).contains(5).await.unwrap());
}

#[tokio::test]
async fn marks_of_a_failed_call_are_taken_back_once_the_link_works() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let events = kit.dedup("event", secs(60));
    let fail_after_marking = async |id: &str| {
        let held = proxy.hold_replies(format!("event:{id}"));
        let cut = async {
            held.hit().await;
            proxy.cut();
        };
        assert_eq!(tokio::join!(events.is_first(id), cut).0.unwrap_err().kind(), OutcomeUnknown);
        assert_eq!(events.is_first(id).await.unwrap_err().kind(), Unavailable);
        assert_eq!(marks(&world).await, 1);
        held.release();
        proxy.restore();
    };

    fail_after_marking("left").await;
    eventually(secs(5), "the mark is taken back", async || marks(&world).await == 0).await;

    fail_after_marking("asked").await;
    assert!(events.is_first("asked").await.unwrap());
    kit.close().await;
    assert_eq!(marks(&world).await, 1);
}

#[tokio::test]
async fn a_withdrawal_spares_the_mark_of_another_client() {
    let world = World::shared().await;
    assert!(world.kit().await.dedup("event", secs(60)).is_first("a").await.unwrap());
    let (kit, proxy) = world.proxied().await;
    let events = kit.dedup("event", secs(60));
    let held = proxy.hold_replies("event:a");
    assert_eq!(events.is_first("a").await.unwrap_err().kind(), OutcomeUnknown);
    held.release();
    assert!(!events.is_first("a").await.unwrap());
}

#[tokio::test]
async fn an_outage_is_neither_first_nor_repeated() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let events = kit.dedup("event", secs(60));
    proxy.cut();
    let (one, many) = tokio::join!(events.is_first(1), events.split(vec![2, 3]));
    assert_eq!((one.unwrap_err().kind(), many.unwrap_err().kind()), (Unavailable, Unavailable));
}

#[tokio::test]
async fn a_mark_counts_only_once_a_replica_has_it() {
    let world = World::replicated().await;
    let kit = world.kit().await;
    let (events, coupons) = (kit.dedup("event", secs(60)), kit.values::<u8>("coupon"));
    let replicas =
        [world.replica(&world.key("dedup:event:a")).await, world.replica(&world.key("coupon:a")).await];
    replicas.iter().for_each(rig::Node::freeze);
    let (mark, coupon) = tokio::join!(events.is_first("a"), coupons.set_if_absent("a", &1, secs(60)));
    replicas.iter().for_each(rig::Node::thaw);
    assert_eq!((mark.unwrap_err().kind(), coupon.unwrap_err().kind()), (OutcomeUnknown, OutcomeUnknown));
    assert!(events.is_first("a").await.unwrap());
}

#[tokio::test]
async fn runs_of_new_ids_go_natively_and_still_tell_repeats_resends_and_strays() {
    let world = World::with(rig::Setup::standalone()).await;
    let (kit, proxy) = world.proxied().await;
    let events = kit.dedup("event", secs(60));
    let fresh = async |ids: std::ops::Range<u32>| events.split(ids.collect()).await.map(|split| split.fresh);
    let native = proxy.record(rig::Match::when(|request| !request.is_script()).and(":dedup:"));
    for start in [100, 120, 140] {
        assert_eq!(fresh(start..start + 20).await.unwrap(), Vec::from_iter(start..start + 20));
    }
    assert!(native.hits() > 0);
    assert_eq!(fresh(155..175).await.unwrap(), Vec::from_iter(160..175));

    assert_eq!(fresh(200..220).await.unwrap().len(), 20);
    let lost = proxy.drop_reply("event:239");
    assert_eq!((fresh(220..240).await.unwrap().len(), lost.hits()), (20, 1));
    assert!((1..=60_000).contains(&world.query::<i64>(("PTTL", world.key("dedup:event:140"))).await));

    let stray = world.key("dedup:event:250");
    world.run(("SADD", &stray, "x")).await;
    assert_eq!(fresh(240..260).await.unwrap_err().key(), Some(&*stray));
    world.run(("DEL", &stray)).await;
    assert_eq!(fresh(240..260).await.unwrap().len(), 20, "the failed call's marks were taken back");
}
