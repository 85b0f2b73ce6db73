use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use redkit::ErrorKind::{OutcomeUnknown, Unavailable};
use redkit::Redkit;
use rig::{Logs, Match, Setup, World, assert_fails, eventually, secs, throughout, within};

const TTL: Duration = secs(600);

async fn with_replica() -> World {
    World::with(Setup::standalone().replicated()).await
}

#[tokio::test]
async fn a_flight_of_many_locks_has_one_wait_and_plain_writes_have_none() {
    let world = with_replica().await;
    // A `WAIT` that runs out is sent again, and would be counted twice.
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(30))).await;
    let (waits, locks) = (proxy.record(Match::command("WAIT")), kit.locks("l").lease(TTL));
    kit.values::<u32>("v").set(1, &7, TTL).await.unwrap();
    assert_eq!(waits.hits(), 0);
    let _one = locks.lock("alone").await.unwrap();
    assert_eq!(waits.hits(), 1);
    let _many = try_join_all((0..1_000).map(|id| locks.lock(id))).await.unwrap();
    assert!(waits.hits() <= 20, "{} waits", waits.hits());
}

#[tokio::test]
async fn without_a_replica_nothing_waits_until_one_appears() {
    let world = with_replica().await;
    let replica = world.replica("").await;
    replica.stop();
    let (kit, proxy) = world.proxied().await;
    let (waits, locks) = (proxy.record(Match::command("WAIT")), kit.locks("l"));
    locks.try_lock(1).await.unwrap();
    assert_eq!(waits.hits(), 0);
    world.heal().await;
    eventually(secs(3), "locks are confirmed", async || locks.try_lock(1).await.is_ok() && waits.hits() > 0)
        .await;
}

#[tokio::test]
async fn a_stalled_replica_makes_confirmed_writes_unknown_and_leaves_no_hold() {
    for setup in [Setup::sentinel(), Setup::cluster().replicated()] {
        let world = World::with(setup).await;
        let kit = world.kit().await;
        let (values, locks) = (kit.values::<u32>("v"), kit.locks("l").lease(TTL));
        let replicas = [world.replica(&world.key("lock:l:1")).await, world.replica(&world.key("v:1")).await];
        replicas.iter().for_each(rig::Node::freeze);
        let (attempt, set, ()) = tokio::join!(locks.try_lock(1), values.set_if_absent(1, &7, TTL), async {
            let reads_go_on = async || within(secs(1), "a read", values.get(1)).await.is_ok();
            throughout(secs(1), "other calls go on", reads_go_on).await;
        });
        assert_fails(attempt, OutcomeUnknown, "replicas");
        assert_fails(set, OutcomeUnknown, "replicas");
        replicas.iter().for_each(rig::Node::thaw);
        let rival = world.kit().await.locks("l");
        drop(within(secs(3), "another client gets the lock", rival.lock(1)).await.unwrap());
    }
}

#[tokio::test]
async fn an_answer_that_rests_on_an_unreplicated_write_is_not_taken_for_confirmed() {
    let world = with_replica().await;
    world.replica("").await.freeze();
    world.run(("SET", world.key("lock:l:1"), "another's token", "EX", 600)).await;
    assert_fails(world.kit().await.locks("l").try_lock(1).await, OutcomeUnknown, "replicas");
}

#[tokio::test]
async fn a_lock_whose_renewals_no_replica_confirms_is_lost() {
    let world = with_replica().await;
    let guard = world.kit().await.locks("l").lease(secs(2)).lock(1).await.unwrap();
    world.replica("").await.freeze();
    within(secs(3), "the holder is told", guard.lost()).await;
}

/// Stops the replica, and gives the time until `kit` is granted a lock, if it is within 40 s.
async fn time_to_lapse(world: &World, kit: &Redkit) -> Option<Duration> {
    let locks = kit.locks("l");
    locks.try_lock(0).await.unwrap();
    world.replica("").await.stop();
    let start = Instant::now();
    while start.elapsed() < secs(40) {
        if locks.try_lock(1).await.is_ok() {
            return Some(start.elapsed());
        }
    }
    None
}

#[tokio::test]
async fn confirmation_lapses_with_a_warning_after_thirty_seconds_without_a_replica() {
    let (world, logs) = (with_replica().await, Logs::capture());
    let lapse = time_to_lapse(&world, &world.kit().await).await;
    assert!(lapse > Some(secs(29)), "{lapse:?}");
    assert_eq!(logs.warnings("no replica for 30 s"), 1);
}

#[tokio::test]
async fn confirmation_does_not_lapse_while_only_a_minority_of_the_sentinels_names_the_primary() {
    let world = World::with(Setup::sentinel()).await;
    let (kit, proxy) = world.proxied().await;
    world.sentinels().iter().skip(1).for_each(|sentinel| proxy.cut_node(sentinel));
    assert_eq!(time_to_lapse(&world, &kit).await, None);
    proxy.restore();
    eventually(secs(3), "it lapses now", async || kit.locks("l").try_lock(2).await.is_ok()).await;
}

#[tokio::test]
async fn the_number_of_confirmations_can_be_set() {
    let world = with_replica().await;
    let attempt = async |replicas| {
        world.builder().replicas(replicas).connect().await.unwrap().locks("l").try_lock(replicas).await
    };
    assert!(attempt(1).await.unwrap().is_some());
    assert_fails(attempt(2).await, OutcomeUnknown, "fewer than 2");
    world.replica("").await.freeze();
    assert!(attempt(0).await.unwrap().is_some());
}

#[tokio::test]
async fn where_wait_is_denied_locks_work_and_the_client_warns_once() {
    let (world, logs) = (with_replica().await, Logs::capture());
    world.run_everywhere(("ACL", "SETUSER", "default", "-wait")).await;
    let locks = world.kit().await.locks("l");
    for id in 0..3 {
        assert!(locks.lock(id).await.unwrap().unlock().await.unwrap());
        world.kill_connections().await;
    }
    assert_eq!(logs.warnings("WAIT"), 1);
}

#[tokio::test]
async fn where_info_is_denied_writes_are_still_confirmed() {
    let world = with_replica().await;
    world.run_everywhere(("ACL", "SETUSER", "default", "-info")).await;
    let (kit, proxy) = world.proxied().await;
    let (marks, locks) = (proxy.record(":aux:confirm"), kit.locks("l"));
    eventually(secs(10), "the replica is seen", async || locks.try_lock(0).await.is_ok() && marks.hits() > 0)
        .await;
    world.replica("").await.freeze();
    assert_fails(locks.try_lock(1).await, OutcomeUnknown, "replicas");
}

#[tokio::test]
async fn a_url_that_leads_to_a_replica_fails_writes_until_it_is_promoted() {
    let world = with_replica().await;
    let replica = world.replica("").await;
    let kit =
        Redkit::connect(&format!("redis://127.0.0.1:{}", replica.port()), world.prefix()).await.unwrap();
    let (values, locks) = (kit.values::<u32>("v"), kit.locks("l"));
    let (set, attempt) = tokio::join!(values.set(1, &7, TTL), locks.try_lock(1));
    assert_fails(set, Unavailable, "READONLY");
    assert_fails(attempt, Unavailable, "READONLY");
    replica.run(("REPLICAOF", "NO", "ONE")).await;
    assert!(locks.try_lock(1).await.unwrap().is_some());
}

#[tokio::test]
async fn a_full_server_confirms_what_its_replica_has_and_nothing_else() {
    let world = with_replica().await;
    let limit = async |bytes: u32| world.run_on_primaries(("CONFIG", "SET", "maxmemory", bytes)).await;
    let records = |kit: Redkit| kit.idempotency::<u32>("i");
    let (one, other) = (records(world.kit().await), records(world.kit().await));
    one.run(1, async || Ok::<_, redkit::Error>(7)).await.unwrap();
    limit(1).await;
    assert_eq!(one.begin(1).await.unwrap(), redkit::Begin::Done(7));

    limit(0).await;
    world.replica("").await.freeze();
    world.run(("SET", world.key("idempotency:i:2"), "done 1 - 8", "EX", 600)).await;
    limit(1).await;
    assert_fails(other.begin(2).await, OutcomeUnknown, "replicas");
}

#[tokio::test]
async fn a_cluster_client_that_starts_during_a_takeover_is_granted_no_lock_by_the_old_primary() {
    let world = World::with(Setup::cluster().replicated()).await;
    let key = world.key("lock:l:1");
    let (old, replica) = (world.primary(&key).await, world.replica(&key).await);
    eventually(secs(20), "the slot map has the replica", async || {
        let map: rig::redis::Value = old.query(("CLUSTER", "SLOTS")).await;
        format!("{map:?}").contains(&format!("int({})", replica.port()))
    })
    .await;
    // All that the old primary sees of a takeover, until the news reaches it.
    replica.freeze();
    old.run(("CLIENT", "KILL", "TYPE", "replica")).await;
    let url = format!("redis://127.0.0.1:{}", old.port());
    let newcomer = Redkit::connect(&url, world.prefix()).await.unwrap();
    assert_fails(newcomer.locks("l").try_lock(1).await, OutcomeUnknown, "replicas");
    world.heal().await;
}

#[tokio::test]
async fn a_write_that_is_never_resent_waits_for_a_late_replica_for_its_whole_timeout() {
    let world = with_replica().await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(5))).await;
    let (values, replica) = (kit.values::<u32>("v"), world.replica("").await);
    let (waits, sets) = (proxy.record(Match::command("WAIT")), proxy.record(Match::text(":v:1")));
    replica.freeze();
    let (is_first, ()) = tokio::join!(values.set_if_absent(1, &7, TTL), async {
        eventually(secs(4), "it waits again", async || waits.hits() > 1).await;
        replica.thaw();
    });
    assert_eq!((is_first.unwrap(), sets.hits()), (true, 1));
    assert_eq!(replica.query::<u32>(("GET", world.key("v:1"))).await, 7);
}

#[tokio::test]
async fn a_write_that_awaits_a_late_replica_is_not_confirmed_by_a_server_that_has_lost_it() {
    let world = with_replica().await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(5))).await;
    let (values, replica) = (kit.values::<u32>("v"), world.replica("").await);
    let waits = proxy.record(Match::command("WAIT"));
    replica.freeze();
    let (set, ()) = tokio::join!(values.set_if_absent(1, &7, TTL), async {
        eventually(secs(4), "it waits again", async || waits.hits() > 1).await;
        world.restart(rig::Data::Lost).await;
        world.heal().await;
    });
    assert_fails(set, OutcomeUnknown, "replicas");
}

#[tokio::test]
async fn a_write_that_awaits_a_late_replica_is_not_confirmed_by_the_denial_of_wait() {
    let world = with_replica().await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(5))).await;
    let (values, primary) = (kit.values::<u32>("v"), world.primary("").await);
    let first_reply = proxy.hold_replies(Match::command("WAIT"));
    world.replica("").await.freeze();
    let (set, ()) = tokio::join!(values.set_if_absent(1, &7, TTL), async {
        first_reply.hit().await;
        primary.run(("ACL", "SETUSER", "default", "-wait")).await;
        first_reply.release();
    });
    assert_fails(set, OutcomeUnknown, "replicas");
}

#[tokio::test]
async fn a_write_whose_confirmation_keeps_failing_at_once_does_not_flood_the_server() {
    let world = World::with(Setup::cluster().replicated()).await;
    let first_shard = 0..=5_460;
    let key = |id: u32| world.key(format!("v:{id}"));
    let id = (0..).find(|&id| first_shard.contains(&rig::slot_of(&key(id)))).unwrap();
    let (kit, proxy) = world.proxied().await;
    let (values, owner) = (kit.values::<u32>("v"), world.primary(&key(id)).await);
    values.set(id, &7, TTL).await.unwrap();
    // With every slot on the move, the write that goes before a `WAIT` is sent away.
    let target = world.primaries().await.into_iter().find(|node| *node != owner).unwrap();
    let target: String = target.query(("CLUSTER", "MYID")).await;
    for slot in first_shard {
        owner.run(("CLUSTER", "SETSLOT", slot, "MIGRATING", &target)).await;
    }
    let waits = proxy.record(Match::command("WAIT"));
    assert_fails(values.set_if_absent(id, &8, TTL).await, OutcomeUnknown, "a slot is moving");
    assert!(waits.hits() <= 250, "{} waits", waits.hits());
}
