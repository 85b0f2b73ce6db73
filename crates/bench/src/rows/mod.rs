//! The rows of the table. Each is a workload's contenders, a load and targets.

mod standard;
mod wide;

use anyhow::Result;

use crate::load::{Length, Load};
use crate::race::{Contender, Role};
use crate::target::Target;

const WIDE: &str = "wide";

/// A gap of under a tenth is a tie.
const LEVEL_WITH_HAND: Target = Target::times_hand(0.9);

#[derive(Clone)]
pub struct Row {
    group: &'static str,
    pub name: String,
    pub load: Load,
    pub contenders: Vec<Contender>,
    pub targets: Vec<Target>,
    /// Runs before any row does, with every core.
    pub prepare: fn() -> Result<()>,
}

pub fn all() -> Vec<Row> {
    // Memory is measured first, before other rows have left freed pages in the process.
    [wide::memory(), standard::rows(), wide::rows()].concat()
}

impl Row {
    fn new(name: &str, contenders: Vec<Contender>) -> Self {
        let targets = vec![LEVEL_WITH_HAND];
        Self {
            group: "",
            name: name.to_owned(),
            load: Load::default(),
            contenders,
            targets,
            prepare: || Ok(()),
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Load)) -> Self {
        change(&mut self.load);
        self
    }

    fn aiming(self, targets: impl Into<Vec<Target>>) -> Self {
        Self { targets: targets.into(), ..self }
    }

    fn suffixed(self, suffix: &str) -> Self {
        Self { name: format!("{}, {suffix}", self.name), ..self }
    }

    /// Leaves out the other crates, and asks only that redkit keep up with hand-written code.
    fn against_hand(mut self) -> Self {
        self.contenders.retain(|contender| contender.role != Role::Crate);
        self.aiming([LEVEL_WITH_HAND])
    }

    pub fn title(&self) -> String {
        format!("{}: {}", self.group, self.name)
    }

    pub fn is_chosen_by(&self, filters: &[String]) -> bool {
        let title = self.title().to_lowercase();
        let matches = |filter: &str| {
            let filter = filter.to_lowercase();
            (self.group != WIDE || filter.contains(WIDE))
                && (self.load.length != Length::Soak || filter.contains("soak"))
                && filter.split_whitespace().all(|word| title.contains(word))
        };
        if filters.is_empty() { matches("") } else { filters.iter().any(|filter| matches(filter)) }
    }
}

fn group(group: &'static str, rows: impl IntoIterator<Item = Row>) -> Vec<Row> {
    rows.into_iter().map(|row| Row { group, ..row }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_row_runs_only_when_a_filter_says_wide() {
        let row = Row { group: WIDE, ..Row::new("lock, 10 KB", vec![]) };
        let chosen = |filter: &str| row.is_chosen_by(&[filter.to_owned()]);
        assert!(!row.is_chosen_by(&[]));
        assert!(!chosen("lock"));
        assert!(!chosen("wide stock"));
        assert!(chosen("kb wide"));
    }
}
