use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP, SIGTERM};
use rig::{World, eventually, secs, throughout, within};
use tokio::process::Child;

use crate::support::{feed, finish, next_line, run, signal, start};

/// A command with a child of its own, neither of which ends when asked to.
const STUBBORN: &str = "trap '' TERM; sleep 600 & echo running; wait";

async fn holding(world: &World, lease: &str, script: &str) -> Child {
    let mut child = start(world, &["lock", "job", "1", "--lease", lease, "--", "sh", "-c", script]);
    assert_eq!(next_line(&mut child).await, "running");
    child
}

async fn is_held(world: &World) -> bool {
    world.query(("EXISTS", world.key("lock:job:1"))).await
}

#[tokio::test]
async fn the_command_gets_its_input_and_a_rising_fence_and_its_status_is_passed_on() {
    let world = World::shared().await;
    let args = ["lock", "job", "1", "--", "sh", "-c", "read word; echo $word $REDKIT_FENCE; exit 7"];
    let mut fences = Vec::new();
    for _ in 0..2 {
        let ran = feed(start(&world, &args), b"hello\n").await;
        assert_eq!(ran.status, Some(7), "{ran:?}");
        fences.push(ran.out.trim().strip_prefix("hello ").unwrap().parse::<u64>().unwrap());
        assert!(!is_held(&world).await);
    }
    assert!(fences[0] < fences[1]);
}

#[tokio::test]
async fn a_held_lock_exits_75_unless_it_is_freed_within_the_wait() {
    let world = World::shared().await;
    let guard = world.kit().await.locks("job").lock(1).await.unwrap();
    run(&world, &["lock", "job", "1", "--", "echo", "ran"]).await.failed(75, "held by someone else");
    run(&world, &["lock", "job", "1", "--wait", "200ms", "--", "echo", "ran"])
        .await
        .failed(75, "held by someone else");
    let mut patient = start(&world, &["lock", "job", "1", "--wait", "1m", "--", "echo", "ran"]);
    throughout(rig::millis(500), "it waits", async || patient.try_wait().unwrap().is_none()).await;
    drop(guard);
    assert_eq!(finish(patient).await.out, "ran\n");
}

#[tokio::test]
async fn the_lock_is_renewed_while_the_command_runs() {
    let world = World::shared().await;
    // A stall of half the lease ends the command.
    let child = holding(&world, "3s", "echo running; read word").await;
    throughout(secs(4), "the lock is held", async || is_held(&world).await).await;
    assert_eq!(feed(child, b"\n").await.status, Some(0));
}

#[tokio::test]
async fn a_signal_is_passed_on_and_the_lock_is_kept_until_the_command_ends() {
    let world = World::shared().await;
    let script = "trap 'echo tidying; read word; exit 3' TERM; echo running; while :; do sleep 0.05; done";
    let mut child = holding(&world, "10s", script).await;
    signal(&child, SIGTERM);
    assert_eq!(next_line(&mut child).await, "tidying");
    assert!(is_held(&world).await);
    assert_eq!(feed(child, b"\n").await.status, Some(3));
    assert!(!is_held(&world).await);
}

#[tokio::test]
async fn losing_the_lock_kills_the_command_and_all_that_it_started() {
    let world = World::shared().await;
    let child = holding(&world, "3s", STUBBORN).await;
    world.run(("DEL", world.key("lock:job:1"))).await;
    finish(child).await.failed(75, "was lost");
}

#[tokio::test]
async fn the_command_does_not_outlive_a_killed_redkit() {
    let world = World::shared().await;
    let child = holding(&world, "1m", STUBBORN).await;
    signal(&child, SIGKILL);
    assert_eq!(within(secs(10), "its output closes", finish(child)).await.status, None);
}

#[tokio::test]
async fn the_command_of_a_stopped_redkit_ends_before_the_lock_does() {
    let world = World::shared().await;
    let mut child = holding(&world, "6s", "trap '' TERM; echo running; echo $$; sleep 600").await;
    let command = next_line(&mut child).await;
    signal(&child, SIGSTOP);
    // Its parent is stopped and cannot collect it, so a command that has ended shows as a zombie.
    let has_ended = async || {
        let state =
            tokio::process::Command::new("ps").args(["-o", "stat=", "-p", &command]).output().await.unwrap();
        state.stdout.trim_ascii().starts_with(b"Z")
    };
    eventually(secs(10), "the command ends", has_ended).await;
    assert!(is_held(&world).await);
    signal(&child, SIGCONT);
    finish(child).await.failed(75, "was lost");
}

#[tokio::test]
async fn a_command_that_does_not_exist_exits_127_and_frees_the_lock() {
    let world = World::shared().await;
    run(&world, &["lock", "job", "1", "--", "no-such-program"]).await.failed(127, "no-such-program");
    assert!(!is_held(&world).await);
}
