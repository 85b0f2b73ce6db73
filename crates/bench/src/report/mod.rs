//! The results as a table and as a chart.

pub mod chart;
pub mod table;

use crate::sample::Metric;

/// A figure with its unit.
fn show(metric: Metric, figure: f64) -> String {
    match metric {
        Metric::Rate => scaled(figure, &[(1e6, "M"), (1e3, "k"), (1.0, "")]),
        Metric::P50 | Metric::P99 | Metric::ServerCpu | Metric::ClientCpu => {
            scaled(figure, &[(1.0, " s"), (1e-3, " ms"), (1e-6, " µs"), (1e-9, " ns")])
        }
        Metric::LeastShare => format!("{:.0}%", figure * 100.0),
        Metric::BytesPerLock => format!("{figure:.0} B"),
        Metric::MemoryGrowth | Metric::ServerGrowth | Metric::KeyGrowth => {
            format!("{:+.0}%", (figure - 1.0) * 100.0)
        }
    }
}

/// Three digits, in the largest unit that fits.
fn scaled(figure: f64, units: &[(f64, &str)]) -> String {
    let Some((size, unit)) = units.iter().find(|(size, _)| figure >= *size) else {
        return "0".to_owned();
    };
    let figure = figure / size;
    let decimals = usize::from(figure < 100.0) + usize::from(figure < 10.0);
    format!("{figure:.decimals$}{unit}")
}
