//! A short run on each topology, and one that the checks must catch.

use std::process::Command;

fn chaos(args: &[&str]) -> (bool, String) {
    let output =
        Command::new(env!("CARGO_BIN_EXE_chaos")).args(args).args(["--rest", "60"]).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn survives(topology: &str) {
    let (passed, report) = chaos(&["1", "20", "--topology", topology]);
    assert!(passed && report.contains(" 0 violations") && report.contains("KillClient"), "{report}");
}

#[test]
fn no_invariant_breaks_on_one_server() {
    survives("standalone");
}

#[test]
fn no_invariant_breaks_under_sentinel() {
    survives("sentinel");
}

#[test]
fn no_invariant_breaks_in_a_cluster() {
    survives("cluster");
}

#[test]
fn processes_that_do_not_coordinate_are_caught() {
    let (passed, report) = chaos(&["1", "10", "--topology", "standalone", "--broken"]);
    assert!(!passed, "{report}");
    for row in ["cached reads", "payments", "under a lock", "requests at", "buyers for"] {
        assert!(
            report.lines().any(|line| line.starts_with("BROKEN") && line.contains(row)),
            "{row}: {report}"
        );
    }
}
