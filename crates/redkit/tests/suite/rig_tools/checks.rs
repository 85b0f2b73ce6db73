use rig::{Child, Logs, Role, World, drop_points, millis};
use tokio::time::{sleep, timeout};

#[tokio::test]
#[should_panic(expected = "1 keys never expire")]
async fn the_audit_fails_a_test_that_leaves_a_key_without_expiry() {
    let world = World::shared().await;
    world.permanent("named");
    world.run(("SET", world.key("named"), 1)).await;
    world.run(("SET", world.key("expiring"), 1, "EX", 600)).await;
    world.run(("SET", world.key("forgotten"), 1)).await;
    assert_eq!(world.keys().await.len(), 3);
}

#[tokio::test]
#[should_panic(expected = "other tests use these servers")]
async fn shared_servers_refuse_to_be_harmed() {
    World::shared().await.stop();
}

#[tokio::test]
async fn a_call_is_dropped_before_and_after_each_wake_up() {
    let mut reached = Vec::new();
    for point in drop_points() {
        let mut steps = 0;
        let call = async {
            for _ in 0..2 {
                steps += 1;
                tokio::task::yield_now().await;
            }
        };
        let finished = point.run(call).await.is_some();
        reached.push((steps, finished));
    }
    assert_eq!(reached, [(1, false), (1, false), (2, false), (2, false), (2, true)]);
}

#[tokio::test]
async fn a_paused_child_answers_only_once_resumed() {
    if let Some(mut role) = Role::of_this_process() {
        loop {
            let line = role.hear().await;
            role.say(format!("{} heard {line}", role.name));
        }
    }
    let mut child = Child::spawn(&World::shared().await, "echo");
    child.say("one");
    assert_eq!(child.hear().await, "echo heard one");
    child.pause();
    sleep(millis(300)).await;
    child.say("two");
    assert!(timeout(millis(300), child.hear()).await.is_err());
    child.resume();
    assert_eq!(child.hear().await, "echo heard two");
    child.kill();
    assert_eq!(child.next_line().await, None);
}

#[tokio::test]
async fn logs_hold_the_events_of_this_tests_tasks_only() {
    let logs = Logs::capture();
    std::thread::spawn(|| tracing::warn!("elsewhere")).join().unwrap();
    tokio::spawn(async { tracing::warn!(key = "k7", "here") }).await.unwrap();
    tracing::debug!("here too");
    assert_eq!((logs.warnings("here"), logs.warnings("k7")), (1, 1));
    assert!(logs.contains("here too") && !logs.contains("elsewhere"));
}
