use rig::{World, eventually, secs};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{next_line, start};

async fn request(address: &str, method_and_path: &str, host: &str) -> String {
    let (mut stream, mut response) = (TcpStream::connect(address).await.unwrap(), String::new());
    stream.write_all(format!("{method_and_path} HTTP/1.0\r\nHost: {host}\r\n\r\n").as_bytes()).await.unwrap();
    stream.read_to_string(&mut response).await.unwrap();
    response
}

#[tokio::test]
async fn the_page_adds_up_the_clients_that_report_and_is_read_only() {
    let world = World::shared().await;
    let mut kits = vec![world.kit().await];
    for _ in 0..2 {
        kits.push(world.builder().report().connect().await.unwrap());
    }
    for kit in &kits {
        assert!(kit.dedup("event", secs(60)).split(vec![1]).await.is_ok());
    }
    let mut child = start(&world, &["dashboard", "--listen", "127.0.0.1:0"]);
    let line = next_line(&mut child).await;
    let address = line.split_once("http://").unwrap().1;

    eventually(secs(20), "both reports are shown", async || {
        let data = request(address, "GET /data", address).await;
        data.contains(r#""clients":2"#) && data.contains(r#""totals":{"repeated":2}"#)
    })
    .await;
    assert!(request(address, "GET /", "localhost").await.contains("default-src 'none'"));
    assert!(request(address, "POST /data", address).await.starts_with("HTTP/1.0 405"));
    assert!(request(address, "GET /data", "shop.example").await.starts_with("HTTP/1.0 403"));
}

#[tokio::test]
async fn a_queue_that_cannot_be_read_is_named_and_holds_up_no_other_figure() {
    let world = World::shared().await;
    let kit = world.builder().report().connect().await.unwrap();
    world.run(("SET", world.key("queue:spoilt"), "text", "EX", 600)).await;
    kit.queue("spoilt").push(&1).await.unwrap_err();
    let mut child = start(&world, &["dashboard", "--listen", "127.0.0.1:0"]);
    let line = next_line(&mut child).await;
    let address = line.split_once("http://").unwrap().1;

    eventually(secs(20), "the trouble and the figures are shown", async || {
        let data = request(address, "GET /data", address).await;
        data.contains("WRONGTYPE") && data.contains(r#""errors":{"refused":1}"#)
    })
    .await;
}
