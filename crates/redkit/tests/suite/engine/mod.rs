//! What the engine promises for every pattern, shown with locks and values on each topology.

mod batching;
mod lost_replies;
mod outages;
mod server_settings;
