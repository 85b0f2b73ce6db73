//! Fences rise, and cost no key for each lock.

use rig::{Data, Setup};

use super::*;

#[tokio::test]
async fn fences_rise_across_a_flush_and_a_restart() {
    let world = World::private().await;
    let kit = world.kit().await;
    let fences = async || {
        eventually(SOON * 3, "the servers answer", async || kit.ping().await.is_ok()).await;
        join_all([Way::Lock, Way::Permit, Way::Write].map(async |way| {
            let guard = way.door(&kit, "a").enter_soon().await;
            guard.fence()
        }))
        .await
    };
    let first = fences().await;
    world.run_on_primaries("FLUSHALL").await;
    let flushed = fences().await;
    world.restart(Data::Lost).await;
    let restarted = fences().await;
    for way in 0..3 {
        assert!(first[way] < flushed[way] && flushed[way] < restarted[way]);
        assert!(i64::try_from(restarted[way]).is_ok());
    }
}

#[tokio::test]
async fn fences_rise_when_the_clock_has_gone_back() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for way in [Way::Lock, Way::Read] {
        let door = way.door(&kit, "a");
        // A mark from the future is what a clock that has gone back finds.
        let mut last = door.take().await.fence() + 3_600_000_000;
        for mark in world.keys().await.iter().filter(|key| key.contains(":aux:fence")) {
            world.run(("SET", mark, last, "KEEPTTL")).await;
        }
        for _ in 0..3 {
            let guards: Vec<_> = join_all([(); 4].map(|()| door.attempt())).await;
            for guard in guards.into_iter().filter_map(Result::unwrap) {
                assert!(guard.fence() > last);
                last = guard.fence();
            }
        }
    }
}

#[tokio::test]
async fn ten_thousand_ids_leave_one_key_and_still_get_higher_fences() {
    let world = World::with(Setup::standalone()).await;
    let locks = world.builder().timeout(LONG).connect().await.unwrap().locks(NAME).lease(LONG * 4);
    let mut highest = 0;
    for thousand in 0..10 {
        let guards = join_all((0..1000).map(|id| locks.lock((thousand, id)))).await;
        highest = guards.into_iter().map(|guard| guard.unwrap().fence()).fold(highest, u64::max);
    }
    assert!(locks.lock((0, 0)).await.unwrap().fence() > highest);
    eventually(SOON, "only the mark stays", async || world.keys().await == [world.key("aux:fence")]).await;
}
