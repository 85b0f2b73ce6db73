//! The `RateLimit-Policy` and `RateLimit` header fields.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};

use crate::{Decision, Limiter, Result};

/// A structured field's integers have at most 15 digits.
const LARGEST: u128 = 999_999_999_999_999;

pub(super) struct Policy {
    /// One for each rate: the limiter's name, numbered if there are several.
    names: Vec<String>,
    field: String,
}

impl Policy {
    pub(super) fn of(limiter: &Limiter) -> Result<Self> {
        let (name, rates) = limiter.describe()?;
        let names: Vec<_> = match rates.len() {
            1 => vec![name],
            count => (1..=count).map(|number| format!("{name}-{number}")).collect(),
        };
        let items = names.iter().zip(rates).map(|(name, (limit, period))| {
            // The window is in whole seconds, so the quota is what the rate allows in that time.
            let window = seconds(period);
            let quota = u128::from(limit) * u128::from(window) * 1000 / period.as_millis();
            format!("\"{name}\";q={};w={window}", quota.min(LARGEST))
        });
        Ok(Self { field: items.collect::<Vec<_>>().join(", "), names })
    }

    /// Appends, so that the fields of several layers add up to one list.
    pub(super) fn announce(&self, decision: &Decision, headers: &mut HeaderMap) {
        let mut append = |name, text: &str| {
            if let Ok(value) = HeaderValue::from_str(text) {
                headers.append(HeaderName::from_static(name), value);
            }
        };
        append("ratelimit-policy", &self.field);
        if let Some(name) = self.names.get(decision.place).filter(|_| !decision.is_fallback()) {
            let remaining = u128::from(decision.remaining()).min(LARGEST);
            let reset = seconds(decision.retry_after().unwrap_or(decision.reset_after()));
            append("ratelimit", &format!("\"{name}\";r={remaining};t={reset}"));
        }
    }
}

/// Rounded up, and never zero, so that a client that obeys it does not come back too early.
pub(super) fn seconds(time: Duration) -> u64 {
    (time.as_secs() + u64::from(time.subsec_nanos() > 0)).max(1)
}
