use rig::World;

use crate::support::{bare, finish, run};

#[tokio::test]
async fn bad_usage_exits_2_with_one_line() {
    let world = World::shared().await;
    let cases: [(&[&str], &str); 9] = [
        (&["lok"], "lok"),
        (&["lock", "a", "b"], "<CMD>"),
        (&["lock", "a", "b", "--lease", "soon", "--", "true"], "soon"),
        (&["lock", "a", "b", "--lease", "0s", "--", "true"], "the lease is zero"),
        (&["lock", "a b", "c", "--", "true"], "\"a b\""),
        (&["dedup", "a"], "--ttl"),
        (&["dedup", "a", "--ttl", "0s"], "is zero"),
        (&["dedup", "a", "--ttl", "1h", "no-such-file"], "no-such-file"),
        (&["doctor", "--url", "http://localhost"], "redis://"),
    ];
    for (args, cause) in cases {
        run(&world, args).await.failed(2, cause);
    }
}

#[tokio::test]
async fn an_unreachable_server_exits_69_and_keeps_the_password_quiet() {
    let world = World::with(rig::Setup::standalone()).await;
    let url = world.url_as("", "s3cret");
    world.stop();
    let commands: [&[&str]; 4] =
        [&["doctor"], &["demo"], &["dedup", "a", "--ttl", "1h"], &["lock", "a", "b", "--", "true"]];
    let children = commands.map(|args| bare(args).env("REDIS_URL", &url).spawn().unwrap());
    for child in children {
        let ran = finish(child).await;
        ran.failed(69, "cannot connect to 127.0.0.1");
        assert!(!ran.err.contains("s3cret"));
    }
    world.heal().await;
}

#[tokio::test]
async fn every_command_has_examples_in_its_help_and_is_completed() {
    let script = finish(bare(&["completions", "bash"]).spawn().unwrap()).await.out;
    for command in ["demo", "lock", "dedup", "doctor", "dashboard", "inspect", "repair"] {
        let help =
            finish(bare(&[command, "--help"]).env("REDIS_URL", "redis://:s3cret@host").spawn().unwrap())
                .await;
        assert!(
            help.status == Some(0) && help.out.contains("Examples:") && !help.out.contains("s3cret"),
            "{help:?}"
        );
        assert!(script.contains(command));
    }
}
