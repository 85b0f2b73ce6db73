//! What the client's timeout and the default leases do not cut short.

use redkit::{Begin, Error, Redkit};
use rig::{World, secs, throughout};
use tokio::time::sleep;

use super::with_exceptions;

#[tokio::test]
async fn the_timeout_bounds_neither_a_closure_nor_a_wait_for_a_holder_or_an_item() {
    let world = with_exceptions(World::shared().await);
    let (kit, other) = (world.kit().await, world.kit().await);
    let slowly = async || {
        sleep(secs(3)).await;
        Ok::<_, Error>(7_u8)
    };
    let contend = async |kit: &Redkit| {
        let (locks, work, cache) = (kit.locks("l"), kit.idempotency("i"), kit.cache("c"));
        let answers = tokio::try_join!(
            locks.run(1, secs(30), |_| slowly()),
            work.run(1, slowly),
            cache.get_or_compute(1, slowly)
        );
        answers.map(|(locked, result, value)| [locked, result, *value])
    };
    let (list, queue) = (kit.list::<u8>("items"), kit.queue::<u8>("jobs"));
    let push = async {
        let item = slowly().await?;
        tokio::try_join!(list.push(&item), queue.push(&item))
    };
    let (here, there, item, job, _) =
        tokio::try_join!(contend(&kit), contend(&other), list.pop(), queue.next(), push).unwrap();
    assert_eq!((here, there, item, *job.payload()), ([7; 3], [7; 3], 7, 7));
}

#[tokio::test]
async fn with_default_settings_a_lock_and_a_claim_outlast_two_leases() {
    let world = World::shared().await;
    let (kit, other) = (world.kit().await, world.patient_kit().await);
    let guard = kit.locks("order").lock(1).await.unwrap();
    let Begin::First(claim) = kit.idempotency::<u8>("work").begin(1).await.unwrap() else {
        panic!("not the first")
    };
    throughout(secs(21), "the rival is kept out", async || {
        sleep(secs(1)).await;
        other.locks("order").try_lock(1).await.unwrap().is_none()
            && other.idempotency::<u8>("work").begin(1).await.unwrap() == Begin::InProgress
    })
    .await;
    claim.complete(&1).await.unwrap();
    assert!(guard.unlock().await.unwrap());
}
