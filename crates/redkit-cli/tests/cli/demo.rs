use rig::World;

use crate::support::{bare, finish, run};

#[tokio::test]
async fn every_invariant_holds_on_a_private_server() {
    let ran = finish(bare(&["demo"]).spawn().unwrap()).await;
    assert!(ran.status == Some(0) && ran.out.ends_with("Every invariant held.\n"), "{}{}", ran.out, ran.err);
    assert!(ran.out.contains("100,000 buyers for 1,000 units") && ran.out.contains("1,000 sold, 0 left"));
}

#[tokio::test]
async fn on_a_given_server_it_leaves_nothing_for_ever_and_exits_1_for_a_broken_invariant() {
    let world = World::private().await;
    world.permanent("lock:planted");
    world.run(("SET", world.key("lock:planted:1"), "token")).await;
    let ran = run(&world, &["demo", "--json"]).await;
    assert_eq!(ran.status, Some(1), "{ran:?}");
    let rows = ran.json();
    let broken: Vec<_> = rows.as_array().unwrap().iter().filter(|row| row["violations"] != 0).collect();
    assert!(
        broken.len() == 1 && broken[0]["examples"][0].as_str().unwrap().contains("lock:planted:1"),
        "{rows}"
    );
}

#[tokio::test]
async fn without_a_server_it_says_how_to_install_one() {
    let demo = bare(&["demo"]).env_remove("REDKIT_SERVER").env("PATH", "").spawn().unwrap();
    finish(demo).await.failed(69, "install");
}
