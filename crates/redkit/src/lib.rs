//! Redis patterns for tokio.
#[cfg(feature = "testing")]
pub mod testing;
