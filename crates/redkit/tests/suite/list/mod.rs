//! The plain list.

mod lost_replies;

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use redkit::{ErrorKind, List};
use rig::{Logs, Match, World, assert_fails, drop_points, eventually, millis, secs, within};
use tokio::task::JoinHandle;

const SOON: Duration = secs(10);

/// The world, and the key of its list `items`.
fn with_list(world: World) -> (World, String) {
    world.permanent(":list:");
    let key = world.key("list:items");
    (world, key)
}

async fn shared() -> (World, String) {
    with_list(World::shared().await)
}

/// The calls that take items, or put them back.
fn pops() -> Match {
    Match::when(rig::Request::is_script).and(":list:")
}

fn spawn_pop(list: &List<u32>) -> JoinHandle<redkit::Result<u32>> {
    let list = list.clone();
    tokio::spawn(async move { list.pop().await })
}

async fn popped(pop: JoinHandle<redkit::Result<u32>>) -> u32 {
    within(SOON, "an item comes", pop).await.unwrap().unwrap()
}

#[tokio::test]
async fn items_come_in_order_in_batches_of_any_size() {
    let (world, key) = shared().await;
    let list = world.kit().await.list::<u32>("items");
    let items: Vec<_> = (0..5000).collect();
    list.push_many(&[]).await.unwrap();
    list.push_many(&items).await.unwrap();
    assert_eq!(list.len().await.unwrap(), 5000);
    let mut taken = vec![list.pop().await.unwrap(), list.try_pop().await.unwrap().unwrap()];
    for (most, count) in [(0, 0), (1024, 1024), (1025, 1025), (usize::MAX, 2949), (1, 0)] {
        let batch = list.try_pop_many(most).await.unwrap();
        assert_eq!(batch.len(), count);
        taken.extend(batch);
    }
    assert_eq!(taken, items);
    assert!(list.is_empty().await.unwrap() && !world.keys().await.contains(&key));
}

#[tokio::test]
async fn other_programs_share_it_by_pushing_left_and_popping_right() {
    let (world, key) = shared().await;
    let list = world.kit().await.list::<Option<String>>("items");
    list.push(&Some("a".into())).await.unwrap();
    world.run(("LPUSH", &key, "null")).await;
    assert_eq!(world.query::<String>(("RPOP", &key)).await, "\"a\"");
    assert_eq!(list.try_pop().await.unwrap(), Some(None));
    assert_eq!(list.try_pop().await.unwrap(), None);
}

#[tokio::test]
async fn waiters_share_one_blocking_read_and_each_gets_one_item_promptly() {
    let (world, _) = shared().await;
    let (kit, proxy) = world.proxied().await;
    let (list, reads) = (kit.list::<u32>("items"), proxy.record(Match::command("BLMOVE")));
    let waiters: Vec<_> = (0..20).map(|_| spawn_pop(&list)).collect();
    reads.hit().await;
    let began = Instant::now();
    for item in 0..20 {
        list.push(&item).await.unwrap();
        eventually(SOON, "it is taken", async || list.is_empty().await.unwrap()).await;
    }
    assert!(began.elapsed() < SOON, "the waiters poll");
    let mut items = join_all(waiters.into_iter().map(popped)).await;
    items.sort_unstable();
    assert_eq!(items, Vec::from_iter(0..20));
    assert!(reads.requests().windows(2).all(|pair| pair[0].connection == pair[1].connection));
}

#[tokio::test]
async fn a_pop_dropped_at_any_point_loses_no_item_and_keeps_the_order() {
    let (world, _) = shared().await;
    let list = world.kit().await.list::<u32>("items");
    let items: Vec<_> = (0..1500).collect();
    for point in drop_points() {
        list.push_many(&items).await.unwrap();
        let taken = match point.run(list.try_pop_many(2000)).await {
            Some(taken) => taken,
            None => {
                eventually(SOON, "all are back", async || list.len().await.unwrap() == 1500).await;
                list.try_pop_many(2000).await
            }
        };
        assert!(taken.unwrap() == items, "{point}");
    }
    for point in drop_points().take(3) {
        assert!(point.run(list.pop()).await.is_none());
        list.push(&7).await.unwrap();
        assert_eq!(popped(spawn_pop(&list)).await, 7);
    }
}

#[tokio::test]
async fn a_push_whose_reply_is_lost_is_unknown_and_is_not_sent_twice() {
    let (world, _) = shared().await;
    let (kit, proxy) = world.proxied().await;
    let (list, _lost) = (kit.list::<u32>("items"), proxy.drop_reply(Match::command("LPUSH")));
    assert_fails(list.push(&3).await, ErrorKind::OutcomeUnknown, "list:items");
    assert_eq!(list.try_pop_many(9).await.unwrap(), [3]);
}

#[tokio::test]
async fn an_outage_is_an_error_except_to_a_waiter_who_outlives_it() {
    let (world, key) = shared().await;
    let (kit, proxy) = world.proxied().await;
    let (list, parked) = (kit.list::<u32>("items"), proxy.record(Match::command("BLMOVE")));
    let waiter = spawn_pop(&list);
    parked.hit().await;
    proxy.cut();
    assert_fails(list.len().await, ErrorKind::Unavailable, &key);
    let latecomer = spawn_pop(&list);
    assert_fails(list.try_pop().await, ErrorKind::Unavailable, &key);
    world.run(("LPUSH", &key, 1, 2)).await;
    tokio::time::sleep(millis(100)).await;
    proxy.restore();
    assert_eq!(popped(waiter).await + popped(latecomer).await, 3);
}

#[tokio::test]
async fn a_pop_that_begins_while_the_server_is_silent_waits_and_loses_nothing() {
    let (world, _) = shared().await;
    let (kit, proxy) = world.proxied().await;
    let list = kit.list::<u32>("items");
    // The read of a waiter who has left sees the items, but that is old news to the next.
    let (parked, gone) = (proxy.record(Match::command("BLMOVE")), spawn_pop(&list));
    parked.hit().await;
    gone.abort();
    gone.await.unwrap_err();
    list.push_many(&[1, 2]).await.unwrap();
    tokio::time::sleep(millis(200)).await;
    let (silence, pop) = (proxy.hold_replies(Match::text(":list:")), spawn_pop(&list));
    eventually(SOON, "it gives up or looks again", async || pop.is_finished() || silence.hits() > 2).await;
    silence.release();
    assert_eq!(popped(pop).await, 1);
}

#[tokio::test]
async fn an_item_that_does_not_decode_is_set_aside_and_the_rest_flow() {
    let ((world, key), logs) = (shared().await, Logs::capture());
    let (list, aside) =
        (world.kit().await.list::<u32>("items"), world.key(format!("aux:undecoded:{{{key}}}")));
    world.run(("LPUSH", &key, "\"secret\"", 1, "{", 2)).await;
    let error = list.pop().await.unwrap_err();
    assert!(!error.to_string().contains("secret"));
    assert_fails(Err::<(), _>(error), ErrorKind::Decode, &aside);
    assert_eq!(list.try_pop_many(9).await.unwrap(), [1, 2]);
    assert_eq!(logs.warnings(&format!("moved to {aside}")), 1);
    let kept = async || world.query::<Vec<String>>(("LRANGE", &aside, 0, -1)).await == ["\"secret\"", "{"];
    eventually(SOON, "both are kept", kept).await;
}

#[tokio::test]
async fn bad_names_values_and_key_types_are_errors_that_name_the_cause() {
    let (world, key) = shared().await;
    let kit = world.builder().max_value_size(3).connect().await.unwrap();
    let list = kit.list::<u32>("items");
    assert_fails(kit.list::<u32>("a b").pop().await, ErrorKind::Invalid, "name");
    assert_fails(list.push_many(&[1, 1000]).await, ErrorKind::Invalid, "limit");
    assert!(world.keys().await.is_empty());
    world.run(("SET", &key, "text")).await;
    assert_fails(list.push(&1).await, ErrorKind::Refused, &key);
    assert_fails(list.len().await, ErrorKind::Refused, &key);
    assert_fails(within(SOON, "the pop ends", list.pop()).await, ErrorKind::Refused, &key);
}

#[tokio::test]
async fn a_full_server_still_takes_back_an_item_that_nobody_received() {
    let (world, _) = with_list(World::private().await);
    let (kit, proxy) = world.proxied().await;
    let list = kit.list::<u32>("items");
    list.push(&1).await.unwrap();
    world.run_on_primaries(("CONFIG", "SET", "maxmemory", "1")).await;
    let (held, pop) = (proxy.hold_replies(pops()), spawn_pop(&list));
    held.hit().await;
    pop.abort();
    pop.await.unwrap_err();
    held.release();
    assert_eq!(popped(spawn_pop(&list)).await, 1);
}

#[tokio::test]
async fn many_big_pops_at_once_are_spread_over_several_script_calls() {
    let (world, _) = shared().await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(SOON)).await;
    let (list, items) = (kit.list::<u32>("items"), Vec::from_iter(0..12_000));
    list.push_many(&items).await.unwrap();
    let runs = proxy.record(pops());
    let hauls = join_all([(); 12].map(|()| list.try_pop_many(1000))).await;
    assert_eq!(hauls.into_iter().flat_map(Result::unwrap).collect::<Vec<_>>(), items);
    assert!(runs.hits() >= 3, "{} runs", runs.hits());
}

#[tokio::test]
async fn a_pop_that_may_not_write_its_receipt_takes_nothing() {
    let (world, key) = with_list(World::with(rig::Setup::standalone()).await);
    world.run(("ACL", "SETUSER", "narrow", "on", ">word", "~*", "&*", "+@all", "-hset")).await;
    let url = format!("redis://narrow:word@127.0.0.1:{}", world.primary(&key).await.port());
    let list = redkit::Redkit::connect(&url, world.prefix()).await.unwrap().list::<u32>("items");
    list.push_many(&[1, 2, 3]).await.unwrap();
    assert_eq!(list.try_pop_many(2).await.unwrap_err().kind(), ErrorKind::Refused);
    assert_eq!(world.kit().await.list::<u32>("items").try_pop_many(9).await.unwrap(), [1, 2, 3]);
}
