//! What a round measured.

use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Metric {
    /// Calls a second.
    Rate,
    /// Seconds, like the three that follow.
    P50,
    P99,
    ServerCpu,
    ClientCpu,
    /// The part of all calls that the least lucky client made.
    LeastShare,
    BytesPerLock,
    /// The peak of a soak's last third over that of its middle third.
    MemoryGrowth,
    ServerGrowth,
    KeyGrowth,
}

#[derive(Default)]
pub struct Sample {
    pub figures: BTreeMap<Metric, f64>,
    pub timeline: Vec<Moment>,
    /// What the check of the results found wrong.
    pub flaw: Option<String>,
}

/// The peaks in one stretch of a soak, and when it ended.
#[derive(Default)]
pub struct Moment {
    pub seconds: f64,
    pub client_bytes: f64,
    pub server_bytes: f64,
    pub keys: f64,
}

impl Sample {
    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.figures.get(&metric).copied()
    }

    /// The median of each figure, and the first flaw.
    pub fn median(rounds: Vec<Self>) -> Self {
        let mut all = Self::default();
        let mut columns = BTreeMap::<Metric, Vec<f64>>::new();
        for round in rounds {
            for (metric, figure) in round.figures {
                columns.entry(metric).or_default().push(figure);
            }
            all.timeline.extend(round.timeline);
            all.flaw = all.flaw.or(round.flaw);
        }
        for (metric, mut column) in columns {
            all.figures.extend(quantile(&mut column, 0.5).map(|median| (metric, median)));
        }
        all
    }
}

/// Interpolates between neighbours, so that the median of two rounds favours neither.
pub fn quantile(figures: &mut [f64], part: f64) -> Option<f64> {
    figures.sort_by(f64::total_cmp);
    let rank = figures.len().checked_sub(1)? as f64 * part;
    let (below, above) = (figures[rank.floor() as usize], figures[rank.ceil() as usize]);
    Some(below + (above - below) * rank.fract())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_ignores_a_wild_round_but_keeps_its_flaw() {
        let round = |rate, flaw: Option<&str>| Sample {
            figures: [(Metric::Rate, rate)].into(),
            flaw: flaw.map(str::to_owned),
            ..Sample::default()
        };
        let rounds = vec![round(10.0, None), round(900.0, Some("ran twice")), round(12.0, None)];
        let median = Sample::median(rounds);
        assert_eq!(median.get(Metric::Rate), Some(12.0));
        assert_eq!(median.flaw.as_deref(), Some("ran twice"));
    }
}
