//! The other tests are only as good as their tools.

mod checks;
mod deployment;
mod proxy;
mod server;
