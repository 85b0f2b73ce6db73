//! A failure is never an answer, and no call takes effect twice.

use redkit::ErrorKind::{OutcomeUnknown, Unavailable};
use redkit::{NoRetry, Redkit};
use rig::{Logs, Match, World, assert_fails, eventually, secs, within};

use super::calls::{self, Args, Need, SECRET, assert_each, make_all};
use super::with_exceptions;

#[tokio::test]
async fn in_an_outage_every_call_names_its_key_and_the_cause_and_is_counted() {
    let (world, logs) = (with_exceptions(World::shared().await), Logs::capture());
    let proxy = world.proxy();
    proxy.cut();
    let kit = Redkit::builder(&proxy.url(), world.prefix()).connect_lazily().unwrap();
    let mut made = make_all(&kit).await;
    assert_each(&made, "only a loader answers", |call, result| {
        result.is_ok() == (call.need == Need::Nothing)
    });

    made.retain(|(_, result)| result.is_err());
    let stats = kit.stats();
    assert_each(&made, "the error tells all, and is counted", |call, result| {
        let error = result.as_ref().unwrap_err();
        error.kind() == Unavailable
            && error.key().is_some_and(|key| key.contains(&call.name))
            && ["127.0.0.1", "had no effect"].iter().all(|words| error.to_string().contains(words))
            && stats.calls.iter().any(|row| row.name == call.name && row.outcome == "unavailable")
    });

    proxy.restore();
    eventually(secs(10), "Redis is back", async || kit.ping().await.is_ok()).await;
    kit.close().await;
    let keys = world.keys().await.join(" ");
    assert_each(&made, "it is not sent later", |call, _| !keys.contains(&call.name));
    let errors: Vec<_> = made.iter().map(|(_, result)| result).collect();
    assert!(!format!("{errors:?} {}", logs.text()).contains(SECRET));
}

#[tokio::test]
async fn when_no_reply_comes_every_call_ends_on_time_and_none_that_wrote_denies_it() {
    let world = with_exceptions(World::shared().await);
    let (kit, proxy) = world.proxied().await;
    let _silence = proxy.hold_replies(":call");
    let made = within(secs(6), "a timeout of 2 s, and time to spare", make_all(&kit)).await;
    let keys = world.keys().await.join(" ");
    assert!(keys.contains(":call"), "nothing was written");
    assert_each(&made, "the kind is true", |call, result| {
        match result.as_ref().map_err(redkit::Error::kind) {
            Ok(()) => call.need == Need::Nothing,
            Err(Unavailable) => !keys.contains(&call.name),
            Err(kind) => kind == OutcomeUnknown && call.need != Need::Read,
        }
    });
}

#[tokio::test]
async fn a_clear_that_fails_part_way_does_not_claim_to_have_had_no_effect() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    world
        .run(("SET", world.key(format!("aux:load:{{{}}}", world.key("cache:c:1"))), "someone", "EX", 600))
        .await;
    // The leases go first, and the entries are then out of reach.
    let _lost =
        proxy.drop_replies(Match::when(|sent| sent.contains(":cache:c:*") && !sent.contains(":aux:")));
    assert_fails(kit.cache::<u8>("c").clear().await, OutcomeUnknown, &world.key("cache:c"));
    assert_eq!(world.keys().await, [""; 0]);
}

#[tokio::test]
async fn a_closed_client_answers_nothing() {
    let world = with_exceptions(World::shared().await);
    let kit = world.kit().await;
    kit.close().await;
    assert_each(&make_all(&kit).await, "it is refused as closed", |_, result| {
        result
            .as_ref()
            .is_err_and(|error| error.kind() == Unavailable && error.to_string().contains("closed"))
    });
}

#[tokio::test]
async fn every_call_works_after_the_scripts_are_flushed_and_is_counted() {
    let (world, logs) = (with_exceptions(World::private().await), Logs::capture());
    let kit = world.patient_kit().await;
    let counted = || kit.stats().calls.iter().map(|row| row.count).sum::<u64>();
    // The second round finds connections that have sent each script before.
    for name in ["first", "second"] {
        for call in calls::all() {
            if name == "second" {
                world.flush_scripts().await;
            }
            let before = counted();
            call.make(&kit, Args::named(name)).await.expect(call.text);
            assert!(counted() > before, "{} is not counted", call.text);
        }
    }
    assert!(!logs.contains(SECRET), "{}", logs.text());
}

#[tokio::test]
async fn a_removal_that_could_hit_something_newer_is_not_sent_again() {
    let world = with_exceptions(World::shared().await);
    let (kit, proxy) = world.proxied().await;
    let queue = kit.queue::<u8>("once");
    let job = queue.push(&1).await.unwrap();
    queue.next().await.unwrap().fail(NoRetry::new("no")).await.unwrap();

    let lose = |key: &str| proxy.drop_reply(world.key(key));
    let _lost = lose("dedup:once");
    assert_fails(kit.dedup("once", secs(60)).forget(1).await, OutcomeUnknown, "dedup:once");
    let _lost = lose("idempotency:once");
    assert_fails(kit.idempotency::<u8>("once").forget(1).await, OutcomeUnknown, "idempotency:once");
    let _lost = lose("stock:once");
    assert_fails(kit.stock("once").remove(1).await, OutcomeUnknown, "stock:once");
    // With the id, as the end of the failed job's lease names the same keys.
    let _lost = proxy.drop_reply(Match::text(world.key("aux:dead")).and(job.to_string()));
    assert_fails(queue.retry_dead(job).await, OutcomeUnknown, "queue:once");
    let depth = queue.depth().await.unwrap();
    assert_eq!((depth.ready, depth.dead), (1, 0));
}
