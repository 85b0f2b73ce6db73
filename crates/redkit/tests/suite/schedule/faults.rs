use rig::{Child, Role};

use super::*;

#[tokio::test]
async fn the_tick_of_a_killed_runner_is_run_again_by_an_instance_that_starts_later() {
    let mut fleet = Fleet::new();
    if let Some(mut role) = Role::of_this_process() {
        fleet.start(every_second(&role.kit().await).lease(SHORT));
        let job = fleet.next().await;
        role.say(job.due);
        role.hear().await;
        return;
    }
    let world = World::shared().await;
    let mut runner = Child::spawn(&world, "runner");
    let due = runner.hear().await.parse().unwrap();
    runner.kill();
    fleet.start(every_second(&world.kit().await));
    let job = fleet.next().await;
    assert_eq!((job.due, job.attempt), (due, 2));
}

#[tokio::test]
async fn a_schedule_that_is_dropped_drops_its_job_and_hands_the_tick_on_without_waiting_for_its_lease() {
    let (world, mut fleet) = (World::shared().await, Fleet::new());
    let instance = fleet.start(every_second(&world.kit().await).lease(secs(600)));
    let first = fleet.next().await;
    instance.abort();
    fleet.start(every_second(&world.kit().await));
    let second = fleet.next().await;
    assert_eq!((second.due, second.attempt, first.end.is_closed()), (first.due, 2, true));
}

#[tokio::test]
async fn a_runner_that_is_cut_off_drops_its_job_before_another_takes_over() {
    let (world, mut fleet) = (World::shared().await, Fleet::new());
    let (kit, proxy) = world.proxied().await;
    fleet.start(every_second(&kit).lease(secs(1)));
    let first = fleet.next().await;
    proxy.swallow();
    fleet.start(every_second(&world.kit().await));
    let second = fleet.next().await;
    assert_eq!((second.due, second.attempt, first.end.is_closed()), (first.due, 2, true));
}

#[tokio::test]
async fn a_schedule_outlives_outages_and_runs_no_finished_tick_again() {
    let (world, mut fleet) = (World::shared().await, Fleet::new());
    let proxy = world.proxy();
    proxy.cut();
    let kit = Redkit::builder(&proxy.url(), world.prefix()).timeout(millis(500)).connect_lazily().unwrap();
    fleet.start(every_second(&kit).lease(secs(1)));
    fleet.stays_idle(millis(700)).await;
    proxy.restore();
    let job = fleet.next().await;
    let due = job.due;
    proxy.cut();
    job.succeed();
    fleet.stays_idle(millis(1200)).await;
    proxy.restore();
    assert!(fleet.next().await.due > due);
}

#[tokio::test]
async fn a_claim_whose_reply_is_lost_recognises_itself() {
    let (world, mut fleet) = (World::shared().await, Fleet::new());
    let (kit, proxy) = world.proxied().await;
    let lost = proxy.drop_reply("running 1");
    fleet.start(every_second(&kit).lease(secs(60)));
    assert_eq!((fleet.next().await.attempt, lost.hits()), (1, 1));
}

#[tokio::test]
async fn a_claim_that_is_stopped_on_its_way_leaves_the_tick_to_others() {
    let (world, mut fleet) = (World::shared().await, Fleet::new());
    let (kit, proxy) = world.proxied().await;
    let (held, (stop, stopped)) = (proxy.hold_replies("running 1"), oneshot::channel::<()>());
    let instance = fleet.start_until(every_second(&kit).lease(secs(60)), async { _ = stopped.await });
    held.hit().await;
    drop(stop);
    instance.await.unwrap().unwrap();
    held.release();
    eventually(secs(5), "it is withdrawn", async || record(&world).await.starts_with("failed 0 ")).await;
    let withdrawn = record(&world).await;
    fleet.start(every_second(&world.kit().await).max_attempts(1));
    let job = fleet.next().await;
    assert_eq!((format!("failed 0 {}", job.due), job.attempt), (withdrawn, 1));
}

#[tokio::test]
async fn a_claim_that_arrives_late_does_not_run_a_finished_tick() {
    let (world, mut fleet) = (World::shared().await, Fleet::new());
    plant(&world, "failed 0 1700000000").await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(30))).await;
    let held = proxy.hold_requests("running 1");
    fleet.start(kit.schedule("job", YEARLY));
    held.hit().await;
    fleet.start(world.kit().await.schedule("job", YEARLY));
    fleet.next().await.succeed();
    eventually(secs(5), "it is done", async || record(&world).await.starts_with("done")).await;
    held.release();
    fleet.stays_idle(millis(500)).await;
}

#[tokio::test]
async fn a_server_or_key_that_cannot_work_is_an_error_at_the_start() {
    let refusal = async |world: &World| {
        let instance = Fleet::new().start(world.kit().await.schedule("job", YEARLY));
        within(secs(5), "it ends", instance).await.unwrap().unwrap_err().kind()
    };
    let evicting = World::private_with(&["--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru"]).await;
    assert_eq!(refusal(&evicting).await, ErrorKind::Refused);

    let world = World::shared().await;
    world.run(("RPUSH", world.key("schedule:job"), "x")).await;
    assert_eq!(refusal(&world).await, ErrorKind::Refused);
    plant(&world, "done 1 yesterday null").await;
    assert_eq!(refusal(&world).await, ErrorKind::Decode);
}

#[tokio::test]
async fn a_tick_that_keeps_killing_its_runner_is_given_up_and_logged() {
    let (world, mut fleet, logs) = (World::shared().await, Fleet::new(), rig::Logs::capture());
    plant(&world, "running 3 1700000000 34560000000 someone").await;
    fleet.start(every_second(&world.kit().await));
    assert!(fleet.next().await.due > 1_700_000_000);
    assert_eq!(logs.text().matches("died in its last attempt").count(), 1);
}

#[tokio::test]
async fn a_claim_that_is_reported_too_late_does_not_cost_the_tick_its_attempt() {
    let (world, mut fleet) = (World::shared().await, Fleet::new());
    plant(&world, "failed 0 1700000000").await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(10))).await;
    let held = proxy.hold_replies("running 1");
    fleet.start(kit.schedule("job", YEARLY).lease(secs(1)).max_attempts(1));
    held.hit().await;
    tokio::time::sleep(millis(900)).await;
    held.release();
    let job = fleet.next().await;
    assert_eq!((job.due, job.attempt), (1_700_000_000, 1));
}
