//! The stored format, which every later release must open.

use std::collections::HashMap;

use redkit::NoRetry;

use super::*;

type Entries = Vec<(String, Vec<String>)>;

async fn entries(world: &World, key: String) -> Vec<(String, String)> {
    let entries: Entries = world.query(("XRANGE", key, "-", "+")).await;
    entries.into_iter().map(|(id, fields)| (id, fields.join(" "))).collect()
}

async fn members(world: &World, role: &str) -> Vec<(String, f64)> {
    world.query(("ZRANGE", helper(world, role), 0, -1, "WITHSCORES")).await
}

#[tokio::test]
async fn what_is_written_is_as_documented() {
    let world = shared().await;
    let queue = world.kit().await.queue::<u32>("jobs").backoff(secs(60), secs(60));
    let ids: Vec<_> = queue.push_many(&numbers(4)).await.unwrap().iter().map(ToString::to_string).collect();
    let receipt =
        world.keys().await.into_iter().find(|key| key.starts_with(&helper(&world, "receipt"))).unwrap();
    assert_eq!(world.query::<String>(("GET", &receipt)).await, ids.join(" "));
    assert!((1..=10_000).contains(&world.query::<i64>(("PTTL", &receipt)).await));
    let now: f64 = ids[0].split('-').next().unwrap().parse().unwrap();

    next(&queue).await.fail(NoRetry::new("no good")).await.unwrap();
    next(&queue).await.fail("later").await.unwrap();
    let _held = next(&queue).await;
    drop(next(&queue).await);
    let once = queue.push_once("a:b", &4, secs(60)).await.unwrap().unwrap().to_string();
    queue.pause().await.unwrap();

    let jobs = [(&ids[2], "job 2"), (&ids[3], "job 3"), (&once, "job 4")];
    assert_eq!(entries(&world, stream(&world)).await, jobs.map(|(id, fields)| (id.clone(), fields.into())));
    let [(letter, fields)] = &entries(&world, helper(&world, "dead")).await[..] else { panic!() };
    assert_eq!(*fields, format!("job 0 id {} attempts 1 error no good", ids[0]));
    assert_eq!(world.query::<String>(("HGET", helper(&world, "dead-ids"), &ids[0])).await, *letter);

    let [(delayed, due)] = &members(&world, "delayed").await[..] else { panic!() };
    assert_eq!(*delayed, format!("{} 1 1", ids[1]));
    assert!((60_000.0..90_000.0).contains(&(due / 1000.0 - now)));
    let [(returned, order)] = &members(&world, "returned").await[..] else { panic!() };
    assert_eq!(*returned, format!("{0}/1/{0}", ids[3]));
    assert!(ids[3].starts_with(&order.floor().to_string()));
    let [(token, lapses)] = &members(&world, "leases").await[..] else { panic!() };
    assert!((30_000.0..60_000.0).contains(&(lapses - now)));
    let held =
        [("cursor", &*ids[3]), ("running", "1"), (token, "1 1 5"), (&format!("{token}:jobs"), &ids[2])];
    let held = HashMap::from(held.map(|(field, value)| (field.to_owned(), value.to_owned())));
    assert_eq!(world.query::<HashMap<String, String>>(("HGETALL", helper(&world, "held"))).await, held);

    assert!(
        world.query::<String>(("GET", helper(&world, "once") + ":a%3Ab")).await.starts_with(&(once + " "))
    );
    assert_eq!(world.query::<String>(("GET", helper(&world, "paused"))).await, "1");
}

#[tokio::test]
async fn a_queue_written_by_hand_in_the_documented_format_opens() {
    let world = shared().await;
    let key = |role| helper(&world, role);
    for (entry, job) in [("1-0", 1), ("2-0", 2), ("3-0", 3)] {
        world.run(("XADD", stream(&world), entry, "job", job)).await;
    }
    world.run(("XADD", stream(&world), "4-0", "job", 4, "id", "0-4", "attempts", 2)).await;
    world.run(("ZADD", key("returned"), "1.01", "1-0/3/0-1")).await;
    world.run(("HSET", key("held"), "cursor", "3-0", "running", 2, "t", "2 1 5", "t:jobs", "2-0 3-0")).await;
    world.run(("ZADD", key("leases"), 1000, "t")).await;
    world.run(("ZADD", key("delayed"), 1000, "0-5 1 5")).await;
    world.run(("XADD", key("dead"), "9-0", "job", 6, "id", "0-6", "attempts", 5, "error", "no")).await;
    world.run(("HSET", key("dead-ids"), "0-6", "9-0")).await;

    let queue = world.kit().await.queue::<u32>("jobs");
    assert_eq!(depth(&queue).await, [5, 0, 0, 1]);
    for expected in ["1 0-1 4", "2 2-0 2", "3 3-0 1", "4 0-4 3", "5 0-5 2", "6 0-6 1"] {
        if expected.starts_with('6') {
            assert!(queue.retry_dead("0-6".parse().unwrap()).await.unwrap());
        }
        let job = next(&queue).await;
        assert_eq!(format!("{} {} {}", job.payload(), job.id(), job.attempt()), expected);
        job.ack().await.unwrap();
    }
    nothing_is_left(&world).await;
}
