//! De-duplication.

mod basics;
mod faults;
