//! Replica confirmation, and servers that may evict.

use redkit::Begin;
use redkit::ErrorKind::{OutcomeUnknown, Refused, Unavailable};
use rig::{Node, World, assert_fails, eventually, secs};

use super::calls::{Need, assert_each, make_all};
use super::with_exceptions;

async fn freeze_replicas(world: &World) {
    let primaries = world.primaries().await;
    world.servers().iter().filter(|node| !primaries.contains(node)).for_each(Node::freeze);
}

#[tokio::test]
async fn no_write_that_must_last_counts_without_a_replica_and_reads_go_on() {
    let world = with_exceptions(World::replicated().await);
    let kit = world.builder().timeout(secs(4)).connect().await.unwrap();
    // So that no call is stopped by a step that only its first use has.
    assert_each(&make_all(&kit).await, "it works with a replica", |_, result| result.is_ok());
    let Begin::First(claim) = kit.idempotency("work").lease(secs(600)).begin(1).await.unwrap() else {
        panic!()
    };
    freeze_replicas(&world).await;

    let (made, completion) = tokio::join!(make_all(&kit), claim.complete(&1));
    assert_fails(completion, OutcomeUnknown, "idempotency:work");
    assert_each(&made, "it waits for a replica if it must", |call, result| match call.need {
        // Those that were queued behind a stalled `WAIT` never left.
        Need::Confirmed | Need::Kept => {
            result.as_ref().is_err_and(|error| matches!(error.kind(), OutcomeUnknown | Unavailable))
        }
        Need::Read | Need::Nothing => result.is_ok(),
        Need::Write => true,
    });
}

#[tokio::test]
async fn a_server_that_may_evict_refuses_just_what_must_be_kept_until_the_risk_is_accepted() {
    let evicting = World::private_with(&["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"]).await;
    let world = with_exceptions(evicting);
    let made = make_all(&world.patient_kit().await).await;
    assert_each(&made, "a refusal is called for, and has both cures", |call, result| match result {
        Ok(()) => call.need != Need::Kept,
        Err(error) => {
            let has = |words: &&str| error.to_string().contains(words);
            (call.need, error.kind()) == (Need::Kept, Refused)
                && ["allkeys-lru", "noeviction", "accept_eviction()"].iter().all(has)
        }
    });
    let bold = world.builder().timeout(secs(30)).accept_eviction().connect().await.unwrap();
    assert_each(&make_all(&bold).await, "it works", |_, result| result.is_ok());
}

#[tokio::test]
async fn work_that_has_begun_ends_as_usual_when_the_server_starts_to_evict() {
    let world = with_exceptions(World::private_with(&["--maxmemory-policy", "allkeys-lru"]).await);
    let kit = world.kit().await;
    let (work, queue) = (kit.idempotency::<u8>("work"), kit.queue::<u8>("jobs"));
    let Begin::First(claim) = work.begin(1).await.unwrap() else { panic!("not the first") };
    let guard = kit.locks("order").lock(1).await.unwrap();
    queue.push(&1).await.unwrap();
    let job = queue.next().await.unwrap();

    world.run_everywhere(("CONFIG", "SET", "maxmemory", "100mb")).await;
    eventually(secs(15), "the client has noticed", async || {
        work.begin(1).await.is_err()
            && queue.push(&2).await.is_err()
            && kit.locks("order").try_lock(1).await.is_err()
    })
    .await;
    claim.complete(&1).await.unwrap();
    job.ack().await.unwrap();
    assert!(guard.unlock().await.unwrap());
}

#[tokio::test]
async fn a_policy_that_spares_permanent_keys_allows_lists_and_queues() {
    let evicting = World::private_with(&["--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru"]).await;
    let world = with_exceptions(evicting);
    let kit = world.kit().await;
    kit.list("items").push(&1).await.unwrap();
    kit.queue("jobs").push(&1).await.unwrap();
    assert_fails(kit.queue("jobs").push_once(1, &1, secs(60)).await, Refused, "volatile-lru");
}
