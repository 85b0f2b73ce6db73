//! The cache.

mod bad_input;
mod batches;
mod entries;
mod failover;
mod guarded;
mod invalidation;
mod loads;
mod near;
mod outages;
mod source;
mod stale;
mod tags;
