//! A short report, which prints as lines for people or as one JSON object.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

use crate::output::printable;

/// Any stored value, exactly as it was written.
pub type Json = Box<RawValue>;

pub struct Facts(Vec<(&'static str, Fact)>);

#[derive(Serialize)]
#[serde(untagged)]
enum Fact {
    One(Json),
    Each(Vec<Facts>),
}

impl Facts {
    pub fn of(label: &'static str, value: impl Serialize) -> anyhow::Result<Self> {
        Self(Vec::new()).and(label, value)
    }

    pub fn and(mut self, label: &'static str, value: impl Serialize) -> anyhow::Result<Self> {
        self.0.push((label, Fact::One(to_raw_value(&value)?)));
        Ok(self)
    }

    pub fn and_each(mut self, label: &'static str, items: Vec<Self>) -> Self {
        self.0.push((label, Fact::Each(items)));
        self
    }

    fn lines(&self) -> Vec<String> {
        let lines_of = |(label, fact): &(&str, Fact)| match fact {
            Fact::One(json) => {
                let text =
                    serde_json::from_str::<String>(json.get()).unwrap_or_else(|_| json.get().to_owned());
                vec![format!("{}: {}", label.replace('_', " "), printable(&text))]
            }
            Fact::Each(items) => {
                let bullet = |(place, line)| format!("{}{line}", if place == 0 { "- " } else { "  " });
                items.iter().flat_map(|item| item.lines().into_iter().enumerate().map(bullet)).collect()
            }
        };
        self.0.iter().flat_map(lines_of).collect()
    }
}

impl Serialize for Facts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(label, fact)| (label, fact)))
    }
}

impl fmt::Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.lines().join("\n"))
    }
}
