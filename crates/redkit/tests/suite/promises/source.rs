//! What only the library's text can show.

use std::fs;
use std::path::Path;

/// The path within `src` and the text of each Rust file, up to its unit tests.
fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut paths, mut sources) = (vec![root.clone()], Vec::new());
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let name = path.strip_prefix(&root).unwrap().display().to_string();
            sources.push((name, text.split("mod tests {").next().unwrap().to_owned()));
        }
    }
    sources
}

fn files_with(words: &[&str]) -> Vec<String> {
    let has_any = |text: &str| words.iter().any(|word| text.contains(word));
    sources().into_iter().filter(|(_, text)| has_any(text)).map(|(name, _)| name).collect()
}

#[test]
fn the_wall_clock_is_read_only_for_a_session_whose_expiry_comes_as_a_date() {
    let clocks =
        ["SystemTime::now", "EPOCH.elapsed", "Timestamp::now", "Zoned::now", "ZonedDateTime::now", "now_utc"];
    assert_eq!(files_with(&clocks), ["http/sessions.rs"]);
}

#[test]
fn the_driver_stays_below_the_patterns() {
    let mut files = files_with(&["redis::"]);
    files.retain(|file| !file.starts_with("engine/") && !file.starts_with("topology/"));
    assert_eq!(files, [""; 0]);
}

#[test]
fn the_troubleshooting_page_quotes_the_librarys_own_words() {
    let library: String = sources().into_iter().map(|(_, text)| text).collect();
    let page = include_str!("../../../../../docs/troubleshooting.md");
    let first_cells = |title: &str| {
        let section = page.split("\n## ").find(|section| section.starts_with(title)).unwrap();
        section.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next()).skip(2)
    };
    let errors = first_cells("Errors").filter_map(|cell| Some(cell.rsplit_once("`: ")?.1));
    let quotes: Vec<_> =
        errors.chain(first_cells("Warnings")).filter(|quote| !quote.starts_with('`')).collect();
    assert!(quotes.len() > 15, "the tables were not found");
    for words in quotes.iter().flat_map(|quote| quote.split('…')) {
        assert!(library.contains(words.trim()), "no message has {words:?}");
    }
}
