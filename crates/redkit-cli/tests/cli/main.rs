//! The `redkit` binary, run as a user runs it.

mod dashboard;
mod dedup;
mod demo;
mod doctor;
mod inspect;
mod lock;
mod support;
mod usage;
