use std::time::Instant;

use super::*;

#[tokio::test]
async fn each_tick_runs_once_on_one_of_three_instances_and_never_early() {
    let (world, mut fleet) = (World::shared().await, Fleet::new());
    let mut before = second(SystemTime::now()) - START_SLACK;
    for _ in 0..3 {
        fleet.start(every_second(&world.kit().await));
    }
    for _ in 0..3 {
        let job = fleet.next().await;
        assert!((before + 1..=second(SystemTime::now())).contains(&job.due));
        assert_eq!(job.attempt, 1);
        before = job.due;
        job.succeed();
    }
}

#[tokio::test]
async fn a_long_tick_is_not_overlapped_and_is_followed_by_the_newest() {
    let (world, mut fleet) = (World::shared().await, Fleet::new());
    for _ in 0..2 {
        fleet.start(every_second(&world.kit().await).lease(SHORT));
    }
    let long = fleet.next().await;
    fleet.stays_idle(secs(3)).await;
    let due = long.due;
    long.succeed();
    assert!(fleet.next().await.due >= due + 3);
}

#[tokio::test]
async fn a_tick_that_fails_or_panics_is_retried_until_its_attempts_are_spent() {
    let (world, mut fleet, logs) = (World::shared().await, Fleet::new(), rig::Logs::capture());
    fleet.start(every_second(&world.kit().await).max_attempts(2));
    let first = fleet.next().await;
    let due = first.due;
    let failed = Instant::now();
    first.fail();
    let second = fleet.next().await;
    assert!(failed.elapsed() > millis(900), "there was no pause");
    assert_eq!((second.due, second.attempt), (due, 2));
    drop(second);
    let next = fleet.next().await;
    assert_eq!((next.due > due, next.attempt), (true, 1));
    for words in ["out of paper", "panicked: the job panics", "for the last time"] {
        assert!(logs.contains(words), "{}", logs.text());
    }
}

#[tokio::test]
async fn ticks_missed_by_all_are_skipped_unless_asked_for() {
    let now = second(SystemTime::now());
    for catch_up in [false, true] {
        let (world, mut fleet) = (World::shared().await, Fleet::new());
        plant(&world, &format!("done 1 {} null", now - 20)).await;
        for _ in 0..2 {
            fleet.start(every_second(&world.kit().await).catch_up(secs(if catch_up { 3600 } else { 0 })));
        }
        if !catch_up {
            assert!(fleet.next().await.due > now - START_SLACK);
            continue;
        }
        for due in now - 19..=now {
            let job = fleet.next().await;
            assert_eq!(job.due, due);
            job.succeed();
        }
    }
}

#[tokio::test]
async fn not_even_the_newest_tick_from_before_the_start_is_run() {
    let (world, mut fleet) = (World::shared().await, Fleet::new());
    plant(&world, "done 1 1700000000 null").await;
    let (kit, proxy) = world.proxied().await;
    let look = proxy.delay_replies("schedule:job", Duration::ZERO);
    fleet.start(kit.schedule("job", YEARLY));
    look.hit().await;
    fleet.stays_idle(millis(300)).await;
}

#[tokio::test]
async fn stop_lets_the_job_finish_and_the_record_is_as_documented() {
    let (world, mut fleet) = (World::shared().await, Fleet::new());
    plant(&world, "failed 0 1700000000").await;
    let (stop, stopped) = oneshot::channel::<()>();
    let instance = fleet.start_until(every_second(&world.kit().await), async { _ = stopped.await });
    let job = fleet.next().await;
    assert!(record(&world).await.starts_with("running 1 1700000000 34560000000 "));
    drop(stop);
    fleet.stays_idle(millis(100)).await;
    job.succeed();
    within(secs(5), "it stops", instance).await.unwrap().unwrap();
    assert_eq!(record(&world).await, "done 1 1700000000 null");
}

#[tokio::test]
async fn stop_and_close_end_a_long_wait() {
    let (world, fleet) = (World::shared().await, Fleet::new());
    let kit = world.kit().await;
    let closed = fleet.start(kit.schedule("job", YEARLY));
    let stopped = fleet.start_until(kit.schedule("job", YEARLY), tokio::time::sleep(millis(200)));
    within(secs(5), "it stops", stopped).await.unwrap().unwrap();
    kit.close().await;
    let error = within(secs(5), "it ends", closed).await.unwrap().unwrap_err();
    assert!(error.kind() == ErrorKind::Unavailable && error.to_string().contains("closed"), "{error}");
}

#[tokio::test]
async fn bad_settings_are_invalid_at_once() {
    let (world, fleet) = (World::shared().await, Fleet::new());
    let kit = world.kit().await;
    let crons =
        ["", "* * * *", "* * * * * * *", "61 * * * *", "*/0 * * * *", "0 0 30 2 *", "@reboot", "é * * * *"];
    let settings = [
        (kit.schedule("a job", YEARLY), "the name"),
        (every_second(&kit).zone("Mars/Olympus"), "Mars/Olympus"),
        (every_second(&kit).zone(""), "time zone"),
        (every_second(&kit).lease(Duration::ZERO), "the lease is zero"),
        (every_second(&kit).lease(Duration::from_nanos(1)), "is too short"),
        (every_second(&kit).lease(Duration::MAX), "the lease is longer"),
        (every_second(&kit).catch_up(Duration::MAX), "catch up"),
        (every_second(&kit).max_attempts(0), "max_attempts"),
    ];
    for (schedule, cause) in crons.map(|cron| (kit.schedule("job", cron), cron)).into_iter().chain(settings) {
        let error = within(secs(10), cause, fleet.start(schedule)).await.unwrap().unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{error}");
    }
}
