//! `/metrics` for Prometheus. redkit reports to whichever recorder is installed.

use std::time::Duration;

use axum::routing::{MethodRouter, get};
use metrics_exporter_prometheus::PrometheusBuilder;

use crate::Shop;

/// Installs the recorder, which must come before the first call, and gives the route that shows it.
pub fn install() -> anyhow::Result<MethodRouter<Shop>> {
    let recorder = PrometheusBuilder::new().install_recorder()?;
    let upkeep = recorder.clone();
    // Without this, samples pile up for as long as nobody scrapes.
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            upkeep.run_upkeep();
        }
    });
    Ok(get(async move || recorder.render()))
}
