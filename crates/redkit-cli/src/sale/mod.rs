//! A shop's work, shared by several processes, with a record kept outside redkit and the checks on it.
//! `redkit demo` runs it with one process killed; the chaos run, under every kind of fault.

mod audit;
mod books;
mod checks;
mod history;
mod plan;
mod staff;
mod trades;
mod worker;

pub use books::now;
pub use checks::{Finding, table};
pub use history::{Event, Trade};
pub use plan::Plan;
pub use staff::{Sale, Worker};
pub use worker::work;
