use std::collections::HashSet;
use std::net::TcpStream;
use std::path::Path;

use redkit::testing::Server;
use rig::{Child, Role, World, eventually, redis, secs};

fn is_listening(url: &str) -> bool {
    TcpStream::connect(url.trim_start_matches("redis://")).is_ok()
}

fn setting(url: &str, name: &str) -> String {
    let mut connection = redis::Client::open(url).unwrap().get_connection().unwrap();
    redis::cmd("CONFIG").arg(("GET", name)).query::<(String, String)>(&mut connection).unwrap().1
}

#[test]
fn a_server_takes_arguments_stays_on_loopback_and_leaves_nothing() {
    let server = Server::start_with(&["--maxmemory", "10000000"]).unwrap();
    let url = server.url().to_owned();
    assert_eq!(setting(&url, "maxmemory"), "10000000");
    assert_eq!(setting(&url, "bind"), "127.0.0.1");
    let folder = setting(&url, "dir");
    drop(server);
    assert!(!Path::new(&folder).exists());
}

#[test]
fn servers_started_at_once_are_all_different() {
    let starting: Vec<_> = (0..16).map(|_| std::thread::spawn(Server::start)).collect();
    let servers: Vec<_> = starting.into_iter().map(|thread| thread.join().unwrap().unwrap()).collect();
    let folders: HashSet<_> = servers.iter().map(|server| setting(server.url(), "dir")).collect();
    assert_eq!(folders.len(), 16);
}

#[test]
fn a_rejected_argument_is_quoted() {
    let error = Server::start_with(&["--no-such-setting", "1"]).unwrap_err();
    assert!(error.to_string().contains("no-such-setting"), "{error}");
}

#[tokio::test]
async fn a_server_ends_when_its_owner_is_killed() {
    if let Some(mut role) = Role::of_this_process() {
        let server = Server::start().unwrap();
        role.say(server.url());
        role.hear().await;
        return;
    }
    let mut owner = Child::spawn(&World::shared().await, "owner");
    let url = owner.hear().await;
    let folder = setting(&url, "dir");
    owner.kill();
    eventually(secs(10), "the server ends", async || !is_listening(&url) && !Path::new(&folder).exists())
        .await;
}

#[test]
fn a_server_is_out_of_reach_of_its_owners_ctrl_c() {
    let server = Server::start().unwrap();
    let mut connection = redis::Client::open(server.url()).unwrap().get_connection().unwrap();
    let info: redis::InfoDict = redis::cmd("INFO").query(&mut connection).unwrap();
    let id: String = info.get("process_id").unwrap();
    let group = std::process::Command::new("ps").args(["-o", "pgid=", "-p", &id]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&group.stdout).trim(), id);
}

#[tokio::test]
async fn a_handle_keeps_the_test_clients_server_running() {
    let locks = redkit::testing::kit().await.unwrap().locks("order");
    let _held = locks.try_lock(1).await.unwrap().unwrap();
    assert!(locks.try_lock(1).await.unwrap().is_none());
}
