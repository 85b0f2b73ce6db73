//! Properties of key encoding, on an alphabet that makes collisions likely.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Id, Key, KeyWriter, Kind};
use crate::error::ErrorKind;

const STEM: &str = "shop:lock:order";

#[derive(Debug)]
struct Parts(Vec<String>);

impl Id for Parts {
    fn write(&self, key: &mut KeyWriter) {
        self.0.iter().for_each(|part| key.part(part));
    }
}

fn stem() -> Key {
    Key::stem("shop", Kind::Lock, "order").unwrap()
}

fn key(id: impl Id) -> String {
    String::from_utf8(stem().with_id(&id, false).unwrap().as_bytes().to_vec()).unwrap()
}

fn text() -> impl Strategy<Value = String> {
    let awkward =
        prop::sample::select(vec![":", "%", "%3A", "{", "}", "*", " ", "a", "\n", "\0", "\u{85}", "é"]);
    let piece = prop_oneof![4 => awkward.prop_map(String::from), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..6).prop_map(|pieces| pieces.concat())
}

fn parts() -> impl Strategy<Value = Parts> {
    prop::collection::vec(text(), 1..5)
        .prop_filter("empty", |parts| !parts.concat().is_empty())
        .prop_map(Parts)
}

fn unescape(part: &str) -> String {
    let mut pieces = part.split('%');
    let mut bytes = pieces.next().unwrap().as_bytes().to_vec();
    for piece in pieces {
        bytes.push(u8::from_str_radix(&piece[..2], 16).unwrap());
        bytes.extend_from_slice(&piece.as_bytes()[2..]);
    }
    String::from_utf8(bytes).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(512)
    })]

    #[test]
    fn an_id_can_be_read_back_from_its_key_so_no_two_share_one(id in parts()) {
        let key = key(&id);
        let read: Vec<_> = key[STEM.len() + 1..].split(':').map(unescape).collect();
        prop_assert_eq!(read, id.0);
    }

    #[test]
    fn an_id_brings_no_hash_tag_and_no_control_character(id in parts()) {
        prop_assert!(!key(id).contains(|c: char| c == '{' || c == '}' || c.is_control()), "in the key");
    }

    #[test]
    fn the_hash_tag_of_a_helper_is_its_whole_main_key(id in parts(), hashed: bool) {
        let main = stem().with_id(&id, hashed).unwrap();
        let helper = main.helper("role").to_string();
        let tag = helper.split_once('{').and_then(|(_, rest)| rest.split_once('}')).unwrap().0;
        prop_assert_eq!(tag, main.to_string());
    }

    #[test]
    fn text_numbers_and_tuples_are_written_as_their_parts(text in text(), number: i128) {
        let spelled_out = Parts(vec![text.clone(), number.to_string(), text.clone()]);
        prop_assert_eq!(key((&text, (number, text.as_str()))), key(spelled_out));
    }

    #[test]
    fn hashing_tells_apart_the_same_ids_as_plain_keys(one in parts(), cut: prop::sample::Index) {
        let joined: Vec<char> = one.0.join(":").chars().collect();
        let (front, back) = joined.split_at(cut.index(joined.len()));
        let other = Parts(vec![String::from_iter(front), String::from_iter(back)]);
        let hashed = |id: &Parts| stem().with_id(id, true).unwrap();
        prop_assert_eq!(hashed(&one) == hashed(&other), one.0 == other.0);
        prop_assert_eq!(hashed(&one).as_bytes().len(), STEM.len() + 1 + 64);
    }
}

#[test]
fn the_encoding_never_changes() {
    assert_eq!(
        key(("a:b", "{100%}", "*é \t\u{85}", -7)),
        format!("{STEM}:a%3Ab:%7B100%25%7D:*é %09%C2%85:-7")
    );
    assert_eq!(key(std::net::Ipv6Addr::LOCALHOST), format!("{STEM}:%3A%3A1"));
}

#[test]
fn the_limit_counts_an_id_as_it_was_given() {
    let kind = |id: &dyn Id| stem().with_id(id, false).err().map(|error| error.kind());
    assert_eq!(kind(&":".repeat(1024)), None);
    assert_eq!(kind(&("a".repeat(511), "b".repeat(512))), None);
    for id in
        [&"a".repeat(1025) as &dyn Id, &("a".repeat(512), "b".repeat(512)), &"", &("", ""), &Parts(vec![])]
    {
        assert_eq!(kind(id), Some(ErrorKind::Invalid));
    }
}
