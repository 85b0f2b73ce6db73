//! A pop takes each item once, whatever becomes of its request or its reply.

use futures_util::future::try_join_all;
use redkit::ErrorKind::OutcomeUnknown;
use rig::{Setup, World, assert_fails, eventually, millis, throughout};

use super::{SOON, pops, shared, with_list};

#[tokio::test]
async fn pops_whose_reply_is_lost_still_get_their_items() {
    let (world, _) = shared().await;
    let (kit, proxy) = world.proxied().await;
    let (list, items) = (kit.list::<String>("items"), ["", "a 1 b", "\n", "é", "5", "6"].map(String::from));
    list.push_many(&items).await.unwrap();
    let lost = proxy.drop_reply(pops());
    let taken = try_join_all([1, 3, 1].map(|most| list.try_pop_many(most))).await.unwrap();
    assert_eq!((taken.concat(), lost.hits()), (items[..5].to_vec(), 1));
    let _lost_too = proxy.drop_reply(pops());
    assert_eq!((list.pop().await.unwrap(), list.len().await.unwrap()), ("6".into(), 0));
}

#[tokio::test]
async fn what_a_pop_took_without_ever_being_answered_is_put_back_once() {
    let (world, key) = shared().await;
    let (kit, proxy) = world.proxied().await;
    let list = kit.list::<u32>("items");
    list.push_many(&[1, 2, 3]).await.unwrap();
    let lost = proxy.drop_replies(pops());
    assert_fails(list.try_pop_many(2).await, OutcomeUnknown, &key);
    let tries = lost.hits();
    eventually(SOON, "putting back is tried again", async || lost.hits() > tries + 2).await;
    lost.release();
    kit.close().await;
    assert_eq!(world.query::<Vec<u32>>(("LRANGE", &key, 0, -1)).await, [3, 2, 1]);
}

#[tokio::test]
async fn a_pop_that_arrives_after_its_caller_gave_up_takes_nothing() {
    let (world, key) = shared().await;
    let (kit, proxy) = world.proxied().await;
    let list = kit.list::<u32>("items");
    list.push(&1).await.unwrap();
    assert_eq!(list.try_pop().await.unwrap(), Some(1));
    world.run(("LPUSH", &key, 2)).await;
    let is_first = std::sync::atomic::AtomicBool::new(true);
    let first = rig::Match::when(move |_| is_first.swap(false, std::sync::atomic::Ordering::SeqCst));
    let late = proxy.hold_requests(pops().and(first));
    assert_fails(list.try_pop().await, OutcomeUnknown, &key);
    kit.close().await;
    late.release();
    throughout(millis(300), "the item stays", async || world.query::<u32>(("LLEN", &key)).await == 1).await;
}

#[tokio::test]
async fn an_item_is_handed_over_only_once_the_replica_has_lost_it_too() {
    let (world, key) = with_list(World::with(Setup::standalone().replicated()).await);
    let list = world.kit().await.list::<u32>("items");
    list.push(&1).await.unwrap();
    world.replica("").await.freeze();
    assert_fails(list.try_pop().await, OutcomeUnknown, &key);
    world.heal().await;
    assert_eq!((list.pop().await.unwrap(), list.len().await.unwrap()), (1, 0));
}

#[tokio::test]
async fn receipts_are_stored_as_documented_and_do_not_pile_up() {
    let (world, key) = shared().await;
    // An empty pop that was sent again for a late replica would leave a receipt.
    let list = world.patient_kit().await.list::<u32>("items");
    assert_eq!((list.try_pop().await.unwrap(), world.keys().await.len()), (None, 0));
    list.push_many(&[1, 2, 3, 40]).await.unwrap();
    for most in [1, 1, 2] {
        list.try_pop_many(most).await.unwrap();
    }
    let [receipts] = world.keys().await.try_into().unwrap();
    assert!(receipts.starts_with(&world.key(format!("aux:popped:{{{key}}}:"))), "{receipts}");
    assert_eq!(world.query::<Vec<String>>(("HGETALL", &receipts)).await, ["0", "4 1:3 2:40"]);
    assert!((1130..=1230).contains(&world.query::<u32>(("TTL", &receipts)).await));
}
