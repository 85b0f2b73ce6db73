//! The dashboard in headless Chromium, which is found through `REDKIT_BROWSER` or on `PATH`.

#[allow(dead_code, reason = "shared with the other tests of the binary")]
#[path = "cli/support.rs"]
mod support;

use std::os::unix::fs::MetadataExt;

use rig::{World, eventually, secs};
use tokio::process::Command;

const MARKUP: &str = "<img src=x onerror=document.title='run'><b id=injected>";

async fn rendered(url: &str) -> String {
    let profile = tempfile::tempdir().unwrap();
    let mut browser = Command::new(std::env::var_os("REDKIT_BROWSER").unwrap_or("chromium".into()));
    browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    browser.args(["--disable-background-networking", "--disable-component-update"]);
    // It does not start as root otherwise.
    browser.args((profile.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", profile.path().display()));
    let output = browser.args(["--virtual-time-budget=1500", "--dump-dom", url]).kill_on_drop(true).output();
    String::from_utf8(output.await.expect("Chromium is installed").stdout).unwrap()
}

#[tokio::test]
async fn the_page_draws_the_fleet_and_shows_a_key_with_html_as_text() {
    let world = World::shared().await;
    world.permanent("queue:mail");
    let kit = world.builder().report().connect().await.unwrap();
    let pages = kit.cache::<String>("page");
    kit.queue::<u8>("mail").push_many(&[1; 37]).await.unwrap();
    for _ in 0..4 {
        pages
            .get_or_compute(MARKUP, || async { Ok::<_, redkit::Error>("x".repeat(100 << 10)) })
            .await
            .unwrap();
    }
    let mut child = support::start(&world, &["dashboard", "--listen", "127.0.0.1:0"]);
    let line = support::next_line(&mut child).await;
    let url = line.rsplit(' ').next().unwrap();

    let mut page = String::new();
    eventually(secs(60), "the hit rate is shown", async || {
        page = rendered(url).await;
        page.contains("75.0%")
    })
    .await;
    for shown in [
        "1 client reporting",
        "<polyline",
        "100 KiB",
        ">37<",
        "&lt;img src=x onerror",
        "<title>redkit</title>",
    ] {
        assert!(page.contains(shown), "{shown} is not in {page}");
    }
    assert!(!page.contains("<img") && !page.contains("<b ") && !page.contains("//"), "{page}");
}
