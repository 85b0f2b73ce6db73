use std::time::Duration;

use redkit::ErrorKind::{Refused, Unavailable};
use redkit::Redkit;
use rig::{Logs, Match, Setup, World, assert_fails, eventually, millis, secs, throughout, within};

use super::load::under_load;

const TTL: Duration = secs(600);

#[tokio::test]
async fn a_dead_and_a_frozen_sentinel_delay_nothing() {
    let world = World::with(Setup::sentinel()).await;
    world.sentinels()[0].freeze();
    world.sentinels()[1].stop();
    let kit = within(secs(5), "connecting", world.builder().timeout(secs(30)).connect()).await.unwrap();
    let values = kit.values::<u32>("v");
    assert!(values.set_if_absent(1, &7, TTL).await.unwrap());
    world.fail_over_by_kill("").await;
    assert_eq!(within(secs(2), "a call after the promotion", values.get(1)).await.unwrap(), Some(7));
}

#[tokio::test]
async fn a_client_carries_on_without_any_sentinel_but_cannot_start_so() {
    let world = World::with(Setup::sentinel()).await;
    let kit = world.kit().await;
    under_load(&kit, &[1, 2], async {
        world.sentinels().iter().for_each(rig::Node::stop);
        assert_fails(world.builder().connect().await, Unavailable, "cannot connect");
    })
    .await;
}

#[tokio::test]
async fn sentinels_and_servers_have_logins_of_their_own() {
    let setup = Setup::sentinel().sentinel_password("watch&word").args(&["--requirepass", "data-word"]);
    let world = World::with(setup).await;
    let connect = async |data, sentinel| {
        let url = format!("{}/3?sentinel_password={sentinel}", world.url_as("", data));
        Redkit::connect(&url, world.prefix()).await
    };
    connect("data-word", "watch%26word").await.unwrap().values::<u32>("v").set(1, &7, TTL).await.unwrap();
    assert!(world.primary("").await.info("db3").await.starts_with("keys=1,"));
    assert_fails(connect("data-word", "wrong").await, Refused, "refused the login");
    assert_fails(connect("wrong", "watch%26word").await, Refused, "refused the login");
    assert_fails(world.builder().connect().await, Refused, "NOAUTH");
}

#[tokio::test]
async fn a_sentinels_user_needs_only_what_the_manual_lists() {
    let world = World::with(Setup::sentinel().sentinel_password("unused")).await;
    let page = include_str!("../../../../../docs/deployment.md");
    let rules = page.split("A sentinel's user needs `").nth(1).and_then(|rest| rest.split('`').next());
    let rules: Vec<_> = rules.unwrap().split(' ').collect();
    for sentinel in world.sentinels() {
        sentinel.run(("ACL", "SETUSER", "watcher", "on", ">word", &rules)).await;
    }
    let url = format!("{}?sentinel_user=watcher&sentinel_password=word", world.url());
    Redkit::connect(&url, world.prefix()).await.unwrap();
    for sentinel in world.sentinels() {
        assert!(sentinel.query::<Vec<rig::redis::Value>>(("ACL", "LOG")).await.is_empty());
    }
}

#[tokio::test]
async fn an_unknown_service_is_named() {
    let world = World::with(Setup::sentinel()).await;
    assert_fails(Redkit::connect(&format!("{}-typo", world.url()), "shop").await, Refused, "main-typo");
}

#[tokio::test]
async fn a_url_that_takes_a_sentinel_for_a_server_or_the_reverse_is_refused() {
    let world = World::with(Setup::sentinel()).await;
    let as_server = format!("redis://127.0.0.1:{}", world.sentinels()[0].port());
    assert_fails(Redkit::connect(&as_server, "shop").await, Refused, "redis+sentinel://");
    let as_sentinel = format!("redis+sentinel://127.0.0.1:{}/main", world.servers()[0].port());
    assert_fails(Redkit::connect(&as_sentinel, "shop").await, Refused, "unknown command");
}

#[tokio::test]
async fn a_deposed_primary_that_still_takes_writes_gets_none_once_the_sentinels_have_spoken() {
    let world = World::with(Setup::sentinel()).await;
    let (kit, proxy) = world.proxied().await;
    let (values, old) = (kit.values::<u32>("v"), world.primary("").await);
    values.set(0, &0, TTL).await.unwrap();
    let logs = Logs::capture();
    let new = world.fail_over("").await;
    eventually(secs(3), "the client hears of it", async || logs.contains("no longer a primary")).await;
    let strays = proxy.record(Match::node(&old).and("v:"));
    values.set(1, &7, TTL).await.unwrap();
    assert_eq!(new.query::<u32>(("GET", world.key("v:1"))).await, 7);
    assert_eq!(strays.hits(), 0);
}

#[tokio::test]
async fn a_failover_is_found_by_asking_when_its_announcement_is_lost() {
    let world = World::with(Setup::sentinel()).await;
    let (kit, proxy) = world.proxied().await;
    let lost = proxy.drop_pushes();
    let new = world.fail_over("").await;
    eventually(secs(3), "writes reach the new primary", async || {
        kit.values::<u32>("v").set(1, &7, TTL).await.is_ok() && new.query(("EXISTS", world.key("v:1"))).await
    })
    .await;
    assert!(lost.hits() > 0);
}

#[tokio::test]
async fn a_client_cut_off_with_a_deposed_primary_is_granted_no_lock_there() {
    let world = World::with(Setup::sentinel()).await;
    let (kit, proxy) = world.proxied().await;
    let locks = kit.locks("l");
    drop(locks.lock(0).await.unwrap());
    world.sentinels().iter().for_each(|sentinel| proxy.cut_node(sentinel));
    world.fail_over("").await;
    let _rightful = world.kit().await.locks("l").lock(1).await.unwrap();
    throughout(secs(3), "no second holder", async || locks.try_lock(1).await.is_err()).await;
    proxy.restore();
    eventually(secs(3), "it sees the holder", async || matches!(locks.try_lock(1).await, Ok(None))).await;
}

#[tokio::test]
async fn a_client_that_starts_before_the_sentinels_announce_a_promotion_is_granted_no_lock() {
    let world = World::with(Setup::sentinel()).await;
    let (old, replica) = (world.primary("").await, world.replica("").await);
    for sentinel in world.sentinels() {
        eventually(secs(15), "the sentinel has seen the replica", async || {
            let replicas: Vec<Vec<String>> = sentinel.query(("SENTINEL", "REPLICAS", "main")).await;
            replicas[0].windows(2).any(|field| field == ["master-link-status", "ok"])
        })
        .await;
    }
    // The first step of a failover.
    replica.run(("REPLICAOF", "NO", "ONE")).await;
    eventually(secs(5), "the primary is alone", async || old.info("connected_slaves").await == "0").await;
    let newcomer = world.builder().timeout(secs(1)).connect().await.unwrap();
    assert_eq!(newcomer.locks("l").try_lock(1).await.unwrap_err().kind(), redkit::ErrorKind::OutcomeUnknown);
    world.heal().await;
}

#[tokio::test]
async fn nor_is_one_that_starts_while_the_promotion_has_cut_the_sentinels_off_from_the_replica() {
    let world = World::with(Setup::sentinel()).await;
    let (old, replica) = (world.primary("").await, world.replica("").await);
    replica.run(("REPLICAOF", "NO", "ONE")).await;
    eventually(secs(5), "the primary is alone", async || old.info("connected_slaves").await == "0").await;
    // A promotion closes their connections once. This keeps them closed.
    let cuts = async {
        loop {
            replica.run(("CLIENT", "KILL", "TYPE", "pubsub")).await;
            tokio::time::sleep(millis(10)).await;
        }
    };
    let starts = async {
        tokio::time::sleep(millis(300)).await;
        for id in 0..2 {
            let attempt = world.kit().await.locks("l").try_lock(id).await;
            assert_fails(attempt, redkit::ErrorKind::OutcomeUnknown, "replicas");
        }
    };
    tokio::select! {
        _ = cuts => {}
        () = starts => {}
    }
    world.heal().await;
}

#[tokio::test]
async fn a_sentinel_with_old_news_does_not_lead_the_client_back() {
    let world = World::with(Setup::sentinel()).await;
    let (kit, proxy) = world.proxied().await;
    let (old, sentinels) = (world.primary("").await, world.sentinels());
    sentinels[2].stop();
    let new = world.fail_over("").await;
    let values = kit.values::<u32>("v");
    eventually(secs(3), "writes reach the new primary", async || {
        values.set(1, &7, TTL).await.is_ok() && new.query(("EXISTS", world.key("v:1"))).await
    })
    .await;
    sentinels[..2].iter().for_each(rig::Node::stop);
    sentinels[2].start().await;
    let (asked, strays) =
        (proxy.record(Match::node(&sentinels[2])), proxy.record(Match::node(&old).and("v:")));
    asked.hit().await;
    throughout(secs(2), "it stays", async || values.set(1, &7, TTL).await.is_ok() && strays.hits() == 0)
        .await;
}

#[tokio::test]
async fn a_held_lock_survives_a_failover_that_the_sentinels_decide_on() {
    let world = World::with(Setup::sentinel().quick_detection()).await;
    let (locks, rival) = (world.kit().await.locks("l").lease(secs(120)), world.kit().await.locks("l"));
    let guard = locks.lock(1).await.unwrap();
    world.primary("").await.freeze();
    let is_refused =
        async || rival.try_lock(1).await.is_ok_and(|won| won.map(|_| panic!("two holders")).is_none());
    eventually(secs(90), "the replica answers", is_refused).await;
    let fence = guard.fence();
    assert!(guard.unlock().await.unwrap());
    assert!(rival.lock(1).await.unwrap().fence() > fence);
}
