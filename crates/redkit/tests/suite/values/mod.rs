//! Typed values.

mod bad_input;
mod basics;
mod faults;
mod storage;
