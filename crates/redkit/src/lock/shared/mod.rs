//! What several can hold at once. Semaphores and read-write locks are both a sorted set of tokens, each
//! scored with the end of its own lease, and differ only in whom they let in.

mod ops;
mod rw_locks;
mod semaphores;

pub use rw_locks::RwLocks;
pub use semaphores::Semaphores;
