use std::time::{Duration, Instant};

use futures_util::future::join_all;
use redkit::ErrorKind::{OutcomeUnknown, Unavailable};
use redkit::Redkit;
use rig::redis::cmd;
use rig::{Child, Data, Logs, Role, World, assert_fails, eventually, millis, secs, within};

const TTL: Duration = secs(600);

async fn works(kit: &Redkit, id: u32) -> redkit::Result<()> {
    let (values, locks) = (kit.values::<u32>("v"), kit.locks("l"));
    let (set, get, attempt) = tokio::join!(values.set(id, &1, TTL), values.get(id), locks.try_lock(id));
    set.and(get).and(attempt).map(|guard| assert!(guard.is_some()))
}

#[tokio::test]
async fn a_link_that_goes_silent_fails_calls_on_time_and_is_replaced() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let (values, locks) = (kit.values::<u32>("v"), kit.locks("l"));
    works(&kit, 1).await.unwrap();
    proxy.swallow();
    let calls = async { tokio::join!(values.get(1), values.delete(1), locks.try_lock(1), kit.ping()) };
    let (get, delete, attempt, ping) = within(millis(3_500), "one timeout of 2 s", calls).await;
    assert_fails(get, Unavailable, "no answer");
    assert_fails(delete, OutcomeUnknown, "may have had its effect");
    assert_fails(attempt, OutcomeUnknown, "no answer");
    assert_fails(ping, Unavailable, "no answer");
    proxy.restore();
    eventually(secs(3), "calls work again", async || works(&kit, 2).await.is_ok()).await;
}

#[tokio::test]
async fn calls_succeed_within_two_seconds_of_the_servers_coming_back() {
    let world = World::private().await;
    let kit = world.kit().await;
    works(&kit, 1).await.unwrap();

    world.stop();
    // Long enough for any back-off to reach its ceiling.
    for id in 2..5 {
        works(&kit, id).await.unwrap_err();
    }
    world.heal().await;
    within(secs(2), "after a start", works(&kit, 5)).await.unwrap();

    world.freeze();
    works(&kit, 6).await.unwrap_err();
    world.thaw();
    within(secs(2), "after a thaw", works(&kit, 7)).await.unwrap();
}

#[tokio::test]
async fn a_restart_or_a_closed_connection_between_calls_goes_unnoticed() {
    let world = World::private().await;
    let kit = world.kit().await;
    let values = kit.values::<u32>("v");
    values.set(1, &7, TTL).await.unwrap();
    world.restart(Data::Kept).await;
    assert!(values.delete(1).await.unwrap());
    world.kill_connections().await;
    works(&kit, 2).await.unwrap();
}

#[tokio::test]
async fn a_client_made_during_an_outage_works_once_it_ends() {
    let world = World::private().await;
    world.stop();
    let kit = world.builder().connect_lazily().unwrap();
    let values = kit.values::<u32>("v");
    let calls = async { tokio::join!(world.builder().connect(), kit.ping(), values.get(1)) };
    let (connect, ping, get) = within(millis(3_500), "one timeout of 2 s", calls).await;
    assert_fails(connect, Unavailable, "cannot connect to 127.0.0.1");
    assert_fails(ping, Unavailable, "cannot connect to 127.0.0.1");
    assert_fails(get, Unavailable, "cannot connect to 127.0.0.1");
    world.heal().await;
    kit.ping().await.unwrap();
    works(&kit, 1).await.unwrap();
}

#[tokio::test]
async fn a_hundred_thousand_callers_of_a_frozen_server_each_fail_on_time_and_leave_nothing_in_memory() {
    if let Some(mut role) = Role::of_this_process() {
        let kit = role.kit().await;
        works(&kit, 0).await.unwrap();
        role.say("ready");
        loop {
            role.hear().await;
            let wave = Instant::now();
            let callers = (0..100_000_u32).map(|id| {
                let values = kit.values::<u32>("v");
                tokio::spawn(async move {
                    let start = Instant::now();
                    assert!(values.set(id, &id, TTL).await.is_err());
                    (start - wave, start.elapsed())
                })
            });
            let (mut last_start, mut slowest) = (Duration::ZERO, Duration::ZERO);
            for caller in callers.collect::<Vec<_>>() {
                let (start, wait) = caller.await.unwrap();
                (last_start, slowest) = (last_start.max(start), slowest.max(wait));
            }
            // Waking so many tasks takes time too; how long starting them took shows how much, here and now.
            assert!(
                slowest < secs(4) + 4 * last_start,
                "a caller waited {slowest:?}; starting took {last_start:?}"
            );
            role.say("done");
        }
    }
    let world = World::private().await;
    let mut client = Child::spawn(&world, "crowd");
    client.hear().await;
    world.freeze();
    let mut memory = Vec::new();
    for _wave in 0..3 {
        client.say("call");
        assert_eq!(client.next_line().await.as_deref(), Some("done"));
        memory.push(client.resident_kib());
    }
    assert!(memory[2] < memory[0] * 5 / 4, "KiB after each wave: {memory:?}");
}

#[tokio::test]
async fn closing_during_an_outage_takes_one_timeout_and_logs_what_it_abandons() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let guard = kit.locks("l").lease(TTL).lock(1).await.unwrap();
    let logs = Logs::capture();
    proxy.swallow();
    drop(guard);
    within(millis(3_500), "one timeout of 2 s", kit.close()).await;
    assert_eq!(logs.warnings(&world.key("lock:l:1")), 1, "{}", logs.text());
    assert_fails(kit.values::<u32>("v").get(1).await, Unavailable, "closed");
    assert_fails(kit.ping().await, Unavailable, "closed");
}

#[tokio::test]
async fn a_dropped_client_finishes_its_releases_and_leaves_no_task_behind() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let locks = kit.locks("l").lease(TTL);
    let guards = join_all((0..20).map(|id| locks.lock(id))).await;
    assert!(tokio::time::timeout(millis(200), locks.lock(0)).await.is_err());
    drop((guards, locks, kit));
    let tasks = tokio::runtime::Handle::current().metrics();
    eventually(secs(5), "every task ends", async || tasks.num_alive_tasks() == 0).await;
    assert!(!world.keys().await.iter().any(|key| key.starts_with(&world.key("lock:"))));
}

#[tokio::test]
async fn a_server_busy_with_someones_script_is_an_outage_that_ends_with_the_script() {
    let world = World::private_with(&["--lua-time-limit", "50"]).await;
    let (kit, primary) = (world.kit().await, world.primary(&world.key("v:1")).await);
    let (values, mut killer) = (kit.values::<u32>("v"), connect(primary.port()));
    values.set(1, &7, TTL).await.unwrap();
    let mut culprit = connect(primary.port());
    culprit.send_packed_command(&cmd("EVAL").arg(("while true do end", 0)).get_packed_command()).unwrap();
    while cmd("PING").exec(&mut killer).is_ok() {}

    assert_fails(values.get(1).await, Unavailable, "BUSY");
    cmd("SCRIPT").arg("KILL").exec(&mut killer).unwrap();
    assert!(values.delete(1).await.unwrap());
}

fn connect(port: u16) -> rig::redis::Connection {
    rig::redis::Client::open(("127.0.0.1", port)).unwrap().get_connection().unwrap()
}

#[test]
fn a_client_whose_runtime_has_ended_fails_calls_instead_of_hanging() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let world = runtime().block_on(World::shared());
    let kit = runtime().block_on(world.kit());
    runtime().block_on(within(secs(5), "the calls end", async {
        assert_fails(kit.values::<u32>("v").get(1).await, Unavailable, "closed");
        kit.close().await;
    }));
}
