use std::fs;
use std::io::Write;

use nix::sys::signal::Signal::SIGINT;
use rig::{World, eventually, secs};
use tokio::io::AsyncWriteExt;

use crate::support::{command, feed, finish, next_line, run, signal, start};

fn args<'a>(name: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [&["dedup", name, "--ttl", "1h"], more].concat()
}

/// More than a pipe holds.
fn many_ids() -> (tempfile::NamedTempFile, String) {
    let (file, ids) =
        (tempfile::NamedTempFile::new().unwrap(), (0..12_000).map(|n| format!("serial-{n:012}\n")).collect());
    fs::write(&file, &ids).unwrap();
    (file, ids)
}

#[tokio::test]
async fn new_lines_are_printed_in_order_and_the_others_go_to_a_file() {
    let (world, again) = (World::shared().await, tempfile::NamedTempFile::new().unwrap());
    let args = args("ids", &["--repeated", again.path().to_str().unwrap()]);
    assert_eq!(feed(start(&world, &args), b"b\na\nb\n{c}:*\n").await.out, "b\na\n{c}:*\n");
    assert_eq!(fs::read_to_string(&again).unwrap(), "b\n");
    assert_eq!(feed(start(&world, &args), b"d\na\n").await.out, "d\n");
    assert!(!world.kit().await.dedup("ids", secs(60)).is_first("{c}:*").await.unwrap());
}

#[tokio::test]
async fn a_file_as_people_save_it_gives_what_a_clean_one_gives() {
    let world = World::shared().await;
    let utf16: Vec<u8> = "\u{feff}a\r\né 1\r\na\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        "a\r\né 1\r\na\r\n",
        "a\ré 1\ra",
        "\u{feff}a\n\u{feff}é 1\n\u{feff}a\n",
        "\n  a\t\n\n \né 1\u{a0}\na \n\n",
    ];
    for (number, file) in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]).enumerate() {
        let ran = feed(start(&world, &args(&format!("ids{number}"), &[])), file).await;
        assert_eq!((ran.status, &*ran.out), (Some(0), "a\né 1\n"), "{file:?}");
    }
}

#[tokio::test]
async fn a_line_that_is_no_id_is_named_and_those_before_it_are_kept() {
    let world = World::shared().await;
    let cases = [
        (&b"caf\xe9"[..], "line 3 is not UTF-8"),
        (&[b'x'; 1025], "line 3 is longer"),
        (&[b'x'; 500_000], "line 3 is longer"),
    ];
    for (number, (line, cause)) in cases.into_iter().enumerate() {
        let name = format!("ids{number}");
        let ran = feed(start(&world, &args(&name, &[])), &[b"a\r\n\r\n", line, b"\r\nb\r\n"].concat()).await;
        ran.failed(2, cause);
        assert_eq!(ran.out, "a\n");
        assert_eq!(feed(start(&world, &args(&name, &[])), b"a\nb\n").await.out, "b\n");
    }
}

#[tokio::test]
async fn a_slow_pipe_is_answered_line_by_line() {
    let world = World::shared().await;
    let mut child = start(&world, &args("ids", &[]));
    for id in ["1", "2"] {
        child.stdin.as_mut().unwrap().write_all(format!("{id}\n").as_bytes()).await.unwrap();
        assert_eq!(next_line(&mut child).await, id);
    }
}

#[tokio::test]
async fn after_an_interruption_a_second_run_prints_exactly_the_rest() {
    let (world, (file, ids)) = (World::shared().await, many_ids());
    let args = args("ids", &[file.path().to_str().unwrap()]);
    let mut child = start(&world, &args);
    let first = next_line(&mut child).await;
    signal(&child, SIGINT);
    child.wait().await.unwrap();
    let interrupted = finish(child).await;
    assert_eq!(interrupted.status, Some(130));
    let rest = run(&world, &args).await.out;
    assert!(!rest.is_empty() && format!("{first}\n{}{rest}", interrupted.out) == ids);
}

#[tokio::test]
async fn ids_that_a_closed_output_did_not_take_stay_unmarked() {
    let (world, (_, ids)) = (World::shared().await, many_ids());
    let (_, mut output) = std::io::pipe().unwrap();
    // A process that another test is just starting has a copy of the reading end for a moment.
    eventually(secs(10), "the pipe has no reader", async || output.write_all(b"\n").is_err()).await;
    let child = command(&world, &args("ids", &[])).stdout(output).spawn().unwrap();
    let ran = feed(child, ids.as_bytes()).await;
    assert_eq!((ran.status, &*ran.err), (Some(141), ""));
    assert_eq!(world.keys().await, Vec::<String>::new());
}

#[tokio::test]
async fn the_input_is_never_overwritten_with_its_repeats() {
    let (world, (file, ids)) = (World::shared().await, many_ids());
    let path = file.path().to_str().unwrap();
    run(&world, &args("ids", &["--repeated", path, path])).await.failed(2, "it is the input");
    assert!(fs::read_to_string(path).unwrap() == ids);
}
