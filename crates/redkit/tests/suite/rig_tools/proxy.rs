use std::time::Instant;

use rig::{Proxy, Setup, World, millis, secs, within};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

/// A client that shows the bytes as they arrive.
struct Wire(TcpStream);

impl Wire {
    async fn open(proxy: &Proxy) -> Wire {
        let url = proxy.url();
        Wire(TcpStream::connect(url.split(['/', ',']).nth(2).unwrap()).await.unwrap())
    }

    async fn send(&mut self, command: &str) {
        let mut packed = rig::redis::Cmd::new();
        packed.arg(command.split(' ').collect::<Vec<_>>());
        let _ = self.0.write_all(&packed.get_packed_command()).await;
    }

    /// Empty once closed.
    async fn read(&mut self) -> String {
        let mut bytes = Vec::with_capacity(1 << 16);
        let _ = within(secs(10), "bytes arrive", self.0.read_buf(&mut bytes)).await;
        String::from_utf8(bytes).unwrap()
    }

    async fn ask(&mut self, command: &str) -> String {
        self.send(command).await;
        self.read().await
    }

    async fn is_silent(&mut self) -> bool {
        timeout(millis(200), self.read()).await.is_err()
    }
}

async fn standalone() -> (World, Proxy) {
    let world = World::with(Setup::standalone()).await;
    let proxy = world.proxy();
    (world, proxy)
}

#[tokio::test]
async fn a_dropped_reply_follows_a_request_that_ran_and_a_dropped_request_never_runs() {
    let (_world, proxy) = standalone().await;
    let lost = proxy.drop_reply("count");
    let mut wire = Wire::open(&proxy).await;
    assert!(wire.ask(&format!("EVALSHA {:040} 1 count", 0)).await.starts_with("-NOSCRIPT"));
    assert_eq!(wire.ask("INCR count").await, "");
    assert_eq!(lost.hits(), 1);

    let _lost = proxy.drop_request("count");
    assert_eq!(Wire::open(&proxy).await.ask("INCR count").await, "");
    assert_eq!(Wire::open(&proxy).await.ask("INCR count").await, ":2\r\n");
}

#[tokio::test]
async fn held_and_delayed_frames_arrive_late() {
    let (world, proxy) = standalone().await;
    let mut wire = Wire::open(&proxy).await;
    for (held, stored) in [(proxy.hold_replies("a"), ("a", true)), (proxy.hold_requests("b"), ("b", false))] {
        wire.send(&format!("INCR {}", stored.0)).await;
        held.hit().await;
        assert!(wire.is_silent().await);
        assert_eq!(world.query::<bool>(("EXISTS", stored.0)).await, stored.1);
        held.release();
        assert_eq!(wire.read().await, ":1\r\n");
    }
    let _slow = (proxy.delay_requests("a", millis(100)), proxy.delay_replies("a", millis(100)));
    let start = Instant::now();
    assert_eq!(wire.ask("INCR a").await, ":2\r\n");
    assert!(start.elapsed() >= millis(200));
}

#[tokio::test]
async fn a_cut_link_closes_and_a_swallowing_one_is_silent() {
    let (_world, proxy) = standalone().await;
    proxy.cut();
    assert_eq!(Wire::open(&proxy).await.ask("PING").await, "");
    proxy.restore();
    let mut wire = Wire::open(&proxy).await;
    assert_eq!(wire.ask("PING").await, "+PONG\r\n");
    proxy.swallow();
    wire.send("PING").await;
    assert!(wire.is_silent().await);
    proxy.restore();
    assert_eq!(Wire::open(&proxy).await.ask("PING").await, "+PONG\r\n");
}

#[tokio::test]
async fn only_subscribers_are_cut() {
    let (_world, proxy) = standalone().await;
    let (mut subscriber, mut other) = (Wire::open(&proxy).await, Wire::open(&proxy).await);
    assert!(subscriber.ask("SUBSCRIBE news").await.contains("subscribe"));
    let _cut = proxy.cut_subscribers();
    assert_eq!(subscriber.read().await, "");
    assert_eq!(other.ask("PING").await, "+PONG\r\n");
    assert_eq!(other.ask("SUBSCRIBE news").await, "");
}

#[tokio::test]
async fn a_late_push_is_overtaken_by_a_reply() {
    let (world, proxy) = standalone().await;
    let mut wire = Wire::open(&proxy).await;
    wire.ask("HELLO 3").await;
    wire.ask("CLIENT TRACKING ON").await;
    wire.ask("GET a").await;
    let late = proxy.delay_pushes(secs(2));
    world.run(("SET", "a", 1)).await;
    late.hit().await;
    assert_eq!(wire.ask("PING").await, "+PONG\r\n");
    assert!(wire.read().await.contains("invalidate"));
}

#[tokio::test]
async fn no_reply_gives_away_a_servers_own_address() {
    let asked = [
        (Setup::cluster(), "CLUSTER SLOTS"),
        (Setup::cluster(), "GET a"),
        (Setup::sentinel(), "SENTINEL GET-MASTER-ADDR-BY-NAME main"),
    ];
    let checks = asked.map(async |(setup, command)| {
        let world = World::with(setup).await;
        let reply = Wire::open(&world.proxy()).await.ask(command).await;
        assert!(reply.contains("127.0.0.1"), "{reply}");
        assert!(world.servers().iter().all(|node| !reply.contains(&format!("{}\r", node.port()))), "{reply}");
    });
    futures_util::future::join_all(checks).await;
}
