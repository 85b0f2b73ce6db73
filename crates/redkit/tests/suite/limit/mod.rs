//! Rate limits. Their arithmetic is held against a model in the library's own tests, which can set the clock.

mod bad_input;
mod checks;
mod faults;
mod refusals;
mod stored;
mod waiting;

use redkit::{Limiter, Rate};
use rig::World;

/// The same allowance by each algorithm, with its name in keys.
fn algorithms(rate: Rate) -> [(&'static str, Rate); 3] {
    [("bucket", rate), ("fixed", rate.fixed_window()), ("sliding", rate.sliding_window())]
}

/// The key of `id` under the name `api`, for an hourly rate.
fn hourly_key(world: &World, algorithm: &str, id: &str) -> String {
    world.key(format!("limit:api:{algorithm}-3600000:{{{id}}}"))
}

/// How many of `calls` concurrent checks are allowed.
async fn allowed(limiter: &Limiter, id: &str, calls: usize) -> usize {
    let decisions = futures_util::future::join_all((0..calls).map(|_| limiter.check(id))).await;
    decisions.into_iter().filter(|decision| decision.as_ref().unwrap().is_allowed()).count()
}
