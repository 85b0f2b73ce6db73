//! What `docs/guarantees.md` says of every pattern, checked on each of the [calls](calls::all).

mod api;
mod bounds;
mod calls;
mod cancellation;
mod defaults;
mod failures;
mod keys;
mod source;
mod waits;

use rig::World;

/// Excuses the keys that the guarantees name as permanent.
fn with_exceptions(world: World) -> World {
    [":stock:", ":list:", ":queue:", ":bloom:", ":forever"].iter().for_each(|kind| world.permanent(kind));
    world
}
