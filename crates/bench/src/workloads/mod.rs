//! The jobs that are measured. Each file names its contenders, says in a trait what they must do,
//! drives and checks that in a workload, and ends with redkit's and the hand-written way.

pub mod bloom;
pub mod calls;
pub mod command_line;
pub mod dedup;
pub mod held;
pub mod idempotency;
pub mod layers;
pub mod limiter;
pub mod list;
pub mod lock;
pub mod mixed;
pub mod near;
pub mod queue;
pub mod stock;
pub mod store;
pub mod window;

/// Lua that reads the server's clock into `now`, in milliseconds.
const NOW: &str = "
    local time = redis.call('TIME')
    local now = time[1] * 1000 + math.floor(time[2] / 1000)";

/// An id that no turn has, for a workload's final check.
const SPARE_ID: u64 = u64::MAX;
