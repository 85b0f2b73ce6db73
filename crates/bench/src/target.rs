//! What redkit must reach in a row.

use crate::race::{Role, Standing};
use crate::sample::Metric;

#[derive(Clone, Copy)]
pub struct Target {
    pub metric: Metric,
    /// A multiple of the rival's figure if there is a rival, or else a figure.
    pub bound: f64,
    /// Of the contenders with this role, the one that does best on the metric.
    pub rival: Option<Role>,
}

pub struct Verdict {
    /// Comparable with the bound.
    pub reached: f64,
    pub rival: Option<&'static str>,
    pub met: bool,
}

impl Target {
    pub const fn times_crate(bound: f64) -> Self {
        Self::relative(Metric::Rate, bound, Role::Crate)
    }

    pub const fn times_hand(bound: f64) -> Self {
        Self::relative(Metric::Rate, bound, Role::Yardstick)
    }

    pub const fn relative(metric: Metric, bound: f64, rival: Role) -> Self {
        Self { metric, bound, rival: Some(rival) }
    }

    pub const fn absolute(metric: Metric, bound: f64) -> Self {
        Self { metric, bound, rival: None }
    }

    pub fn is_floor(&self) -> bool {
        matches!(self.metric, Metric::Rate | Metric::LeastShare)
    }

    /// `None` if redkit or its rival did not run, or gave a wrong result.
    pub fn judge(&self, standings: &[Standing]) -> Option<Verdict> {
        let mut reached = self.best(standings, Role::Redkit)?.1;
        let mut rival = None;
        if let Some(role) = self.rival {
            let (name, figure) = self.best(standings, role)?;
            reached /= figure;
            rival = Some(name);
        }
        let met = if self.is_floor() { reached >= self.bound } else { reached <= self.bound };
        Some(Verdict { reached, rival, met })
    }

    fn best(&self, standings: &[Standing], role: Role) -> Option<(&'static str, f64)> {
        standings
            .iter()
            .filter(|standing| standing.role == role && !standing.failed())
            .filter_map(|standing| Some((standing.name, standing.sample.get(self.metric)?)))
            .reduce(|a, b| if (b.1 > a.1) == self.is_floor() { b } else { a })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::Sample;

    fn standing(name: &'static str, role: Role, rate: f64, p99: f64) -> Standing {
        let figures = [(Metric::Rate, rate), (Metric::P99, p99)].into();
        Standing { name, role, sample: Sample { figures, ..Sample::default() } }
    }

    fn field() -> Vec<Standing> {
        vec![
            standing("redkit", Role::Redkit, 300.0, 1.0),
            standing("slow", Role::Crate, 100.0, 50.0),
            standing("fast", Role::Crate, 200.0, 20.0),
            standing("inexact", Role::Unranked, 900.0, 0.1),
        ]
    }

    #[test]
    fn a_rate_must_reach_a_multiple_of_the_fastest_ranked_crate() {
        let verdict = Target::times_crate(2.0).judge(&field()).unwrap();
        assert_eq!((verdict.reached, verdict.rival, verdict.met), (1.5, Some("fast"), false));
    }

    #[test]
    fn a_latency_must_stay_below_its_bound() {
        let judge = |bound| Target::relative(Metric::P99, bound, Role::Crate).judge(&field());
        assert!(judge(0.1).unwrap().met);
        assert!(!judge(0.01).unwrap().met);
    }

    #[test]
    fn a_wrong_result_meets_no_target() {
        let mut standings = field();
        standings[0].sample.flaw = Some("two holders".to_owned());
        assert!(Target::times_crate(1.0).judge(&standings).is_none());
    }
}
