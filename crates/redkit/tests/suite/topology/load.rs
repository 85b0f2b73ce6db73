//! Callers that check their own results while the servers change under them.

use std::cell::Cell;

use futures_util::future::join_all;
use redkit::Redkit;
use rig::{eventually, millis, secs};

/// Runs `change` while a caller for each id writes, reads and locks. No call may fail or mislead.
pub async fn under_load(kit: &Redkit, ids: &[u32], change: impl Future<Output = ()>) {
    let (values, locks) = (kit.values::<u64>("v"), kit.locks("l"));
    let (rounds, stop) = (Cell::new(0), Cell::new(false));
    let callers = join_all(ids.iter().map(async |id| {
        let mut last_fence = 0;
        while !stop.get() {
            let guard = locks.try_lock(id).await.unwrap().expect("nobody else holds it");
            assert!(guard.fence() > last_fence);
            last_fence = guard.fence();
            values.set(id, &last_fence, secs(600)).await.unwrap();
            assert_eq!(values.get(id).await.unwrap(), Some(last_fence));
            assert!(values.delete(id).await.unwrap());
            assert!(guard.unlock().await.unwrap());
            rounds.set(rounds.get() + 1);
            tokio::time::sleep(millis(5)).await;
        }
    }));
    let some_rounds = async || {
        let goal = rounds.get() + 2 * ids.len();
        eventually(secs(30), "the callers get on", async || rounds.get() >= goal).await;
    };
    tokio::join!(callers, async {
        some_rounds().await;
        change.await;
        some_rounds().await;
        stop.set(true);
    });
}
