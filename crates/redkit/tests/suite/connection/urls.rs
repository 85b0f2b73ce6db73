use redkit::ErrorKind::{Invalid, Refused};
use redkit::Redkit;
use rig::{Setup, World, assert_fails, secs};

use super::exercise;

#[tokio::test]
async fn a_bad_url_is_invalid_says_why_and_quotes_nothing() {
    let world = World::with(Setup::standalone()).await;
    let host = format!("127.0.0.1:{}", world.servers()[0].port());
    for (url, cause) in [
        ("", "must start with"),
        ("HOST", "must start with"),
        ("http://:hunter2@HOST", "must start with"),
        ("redis://", "host"),
        ("redis://:hunter2@127.0.0.1:99999", "port"),
        ("redis://:hunter2@HOST/first", "database"),
        ("redis://:hunter2@HOST/-1", "database"),
        ("redis://HOST#hunter2@HOST", "percent-encode"),
        ("redis://HOST?hunter2@HOST", "percent-encode"),
        ("redis://user:hunter2/x@HOST", "percent-encode"),
        ("redis://HOST,HOST", "one node"),
        ("redis://HOST?password=hunter2", "settings"),
        ("rediss://:hunter2@HOST/#insecure", "tls_ca"),
        ("redis+sentinel://:hunter2@HOST", "/service"),
        ("redis+sentinel://:hunter2@HOST/", "/service"),
        ("redis+sentinel://HOST,/main", "host"),
        ("redis+sentinel://HOST/hunter2@HOST/main", "percent-encode"),
        ("redis+sentinel://HOST/main/first", "database"),
        ("redis+sentinel://HOST/main?password=hunter2", "sentinel_password"),
    ] {
        let error = Redkit::connect(&url.replace("HOST", &host), "shop").await.expect_err(url);
        assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
        assert!(error.kind() == Invalid && error.to_string().contains(cause), "{url}: {error:?}");
    }
}

#[tokio::test]
async fn a_url_may_come_with_stray_spaces_a_line_end_or_valkeys_name() {
    let world = World::with(Setup::standalone()).await;
    let url = world.url();
    for url in
        [format!(" {url}/\r\n"), format!("\u{feff}{url}"), url.replace("redis", "valkey"), url.to_uppercase()]
    {
        Redkit::connect(&url, "shop").await.unwrap();
    }
}

#[test]
fn a_client_made_outside_a_runtime_is_invalid() {
    let server = redkit::testing::Server::start().unwrap();
    assert_fails(Redkit::builder(server.url(), "shop").connect_lazily(), Invalid, "runtime");
}

#[tokio::test]
async fn a_database_number_holds_across_reconnects() {
    let world = World::with(Setup::standalone()).await;
    let connect =
        async |number: u32| Redkit::connect(&format!("{}/{number}", world.url()), world.prefix()).await;
    let values = connect(5).await.unwrap().values::<u32>("v");
    values.set(1, &7, secs(600)).await.unwrap();
    world.kill_connections().await;
    assert_eq!(values.get(1).await.unwrap(), Some(7));
    assert!(world.keys().await.is_empty());
    assert_fails(connect(99).await, Refused, "DB index");
}

#[tokio::test]
async fn a_unix_socket_serves_every_connection() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("redis.sock").display().to_string();
    let world =
        World::with(Setup::standalone().args(&["--unixsocket", &socket, "--requirepass", "word"])).await;
    exercise(
        &Redkit::connect(&format!("redis+unix://{socket}?db=2&pass=word"), world.prefix()).await.unwrap(),
    )
    .await;
    assert!(world.primary("").await.info("db2").await.starts_with("keys="));
}
