use std::sync::{Arc, Mutex};

use redkit::ErrorKind::{Refused, Unavailable};
use redkit::{BoxError, Credentials, Redkit};
use rig::{Logs, Setup, World, assert_fails, eventually, secs, within};

use super::exercise;

#[tokio::test]
async fn a_wrong_or_missing_password_is_refused_at_once() {
    let world = World::with(Setup::standalone().args(&["--requirepass", "p@ss/w:rd#"])).await;
    let connect = async |url: String| {
        within(secs(5), "an answer", Redkit::builder(&url, world.prefix()).timeout(secs(30)).connect()).await
    };
    assert_fails(connect(world.url()).await, Refused, "NOAUTH");
    assert_fails(connect(world.url_as("", "wrong")).await, Refused, "refused the login");
    exercise(&connect(world.url_as("", "p%40ss%2Fw%3Ard%23")).await.unwrap()).await;
}

#[tokio::test]
async fn passwords_and_values_reach_no_log_error_or_debug_output() {
    // A server that lacks a command repeats its arguments in the error.
    let without = ["AUTH", "HELLO", "SET"].map(|command| ["--rename-command", command, ""]).concat();
    let (world, logs) = (World::with(Setup::standalone().args(&without[3..])).await, Logs::capture());
    let server = redkit::testing::Server::start_with(&without).unwrap();
    world.run(("ACL", "SETUSER", "app", "on", ">hunter2", "~*", "&*", "+@all")).await;
    world.run(("PSETEX", world.key("v:1"), 600_000, "\"hunter2\"")).await;

    let builder = Redkit::builder(&world.url_as("app", "hunter2"), world.prefix());
    let mut output = format!("{builder:?} {:?}", Credentials::new("app", "hunter2"));
    let kit = builder.connect().await.unwrap();
    let errors = [
        Redkit::connect(&world.url_as("nobody", "hunter2"), "shop").await.unwrap_err(),
        Redkit::connect(&server.url().replace("//", "//:hunter2@"), "shop").await.unwrap_err(),
        kit.values::<String>("v").set(2, &"hunter2".to_owned(), secs(600)).await.unwrap_err(),
        kit.values::<u32>("v").get(1).await.unwrap_err(),
    ];
    output += &format!("{kit:?} {:?} {errors:?} {}", kit.locks("l"), logs.text());
    assert!(!output.contains("hunter2"), "{output}");
}

#[tokio::test]
async fn everything_works_with_client_config_wait_and_info_denied() {
    let checks = [Setup::sentinel(), Setup::cluster()].map(async |setup| {
        let world = World::with(setup).await;
        let own = [format!("~{}", world.key("*")), format!("&{}", world.key("*"))];
        let denied = ["-client", "-config", "-wait", "-info", "-keys", "-script"];
        world
            .run_everywhere(("ACL", "SETUSER", "app", "on", ">word", "resetchannels", &own, "+@all", &denied))
            .await;
        exercise(&Redkit::connect(&world.url_as("app", "word"), world.prefix()).await.unwrap()).await;
    });
    futures_util::future::join_all(checks).await;
}

#[tokio::test]
async fn a_key_or_command_that_the_acl_forbids_is_refused() {
    let world = World::with(Setup::standalone()).await;
    world.run(("ACL", "SETUSER", "app", "on", ">word", "~shop:*", "+@all", "-set")).await;
    let connect = async |prefix| Redkit::connect(&world.url_as("app", "word"), prefix).await.unwrap();
    assert_fails(connect("other").await.values::<u32>("v").get(1).await, Refused, "NOPERM");
    assert_fails(connect("other").await.locks("l").try_lock(1).await, Refused, "NOPERM");
    assert_fails(connect("shop").await.locks("l").try_lock(1).await, Refused, "lock:l:1");
}

#[tokio::test]
async fn a_rotated_password_is_fetched_for_each_new_connection() {
    let world = World::with(Setup::standalone()).await;
    world.run(("ACL", "SETUSER", "app", "on", ">first", "~*", "&*", "+@all")).await;
    let vault = Arc::new(Mutex::new(Ok("first")));
    let fetch = {
        let vault = vault.clone();
        move || std::future::ready(vault.lock().unwrap().map(|word| Credentials::new("app", word)))
    };
    let values = world.builder().credentials(fetch).connect().await.unwrap().values::<u32>("v");
    values.set(1, &7, secs(600)).await.unwrap();

    world.run(("ACL", "SETUSER", "app", "<first", ">second")).await;
    world.kill_connections().await;
    assert_fails(values.get(1).await, Refused, "refused the login");
    *vault.lock().unwrap() = Err("the vault is sealed");
    assert_fails(values.get(1).await, Unavailable, "credentials callback");
    *vault.lock().unwrap() = Ok("second");
    eventually(secs(2), "the new password is used", async || values.get(1).await.is_ok()).await;
}

#[tokio::test]
async fn a_credentials_callback_that_hangs_or_panics_is_an_outage() {
    let world = World::with(Setup::standalone()).await;
    let hanging = world.builder().credentials(std::future::pending::<Result<Credentials, BoxError>>);
    let panicking = world
        .builder()
        .credentials(|| async { Ok::<_, BoxError>(None::<Credentials>.ok_or(()).expect("a bug")) });
    let attempts = async { tokio::join!(hanging.connect(), panicking.connect()) };
    let (hanging, panicking) = within(secs(4), "one timeout of 2 s", attempts).await;
    assert_fails(hanging, Unavailable, "credentials callback");
    assert_fails(panicking, Unavailable, "credentials callback");
}

#[tokio::test]
async fn waiters_need_neither_resp3_nor_subscriptions() {
    let checks = ["HELLO", "SUBSCRIBE"].map(async |command| {
        let server = redkit::testing::Server::start_with(&["--rename-command", command, ""]).unwrap();
        exercise(&Redkit::connect(server.url(), "shop").await.unwrap()).await;
    });
    futures_util::future::join_all(checks).await;
}

#[tokio::test]
async fn a_server_with_too_many_clients_is_an_outage() {
    let world = World::with(Setup::standalone()).await;
    world.run(("ACL", "SETUSER", "app", "on", ">word", "~*", "&*", "+@all")).await;
    world.run(("CONFIG", "SET", "maxclients", 1)).await;
    let (plain, logging_in) = tokio::join!(world.builder().connect(), async {
        Redkit::connect(&world.url_as("app", "word"), "shop").await
    });
    assert_fails(plain, Unavailable, "");
    assert_fails(logging_in, Unavailable, "");
}
