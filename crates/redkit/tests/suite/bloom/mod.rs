//! The Bloom filter.

mod basics;
mod loss;
mod rebuild;

use std::ops::Range;

use redkit::Bloom;
use rig::World;

async fn world() -> World {
    let world = World::shared().await;
    world.permanent(&world.key("bloom:"));
    world
}

/// The filter's keys and drafts, without the engine's own keys.
async fn keys(world: &World) -> Vec<String> {
    world.keys().await.into_iter().filter(|key| key.contains(":bloom:")).collect()
}

fn ids(range: Range<u64>) -> Vec<u64> {
    range.collect()
}

async fn fill(bloom: &Bloom, range: Range<u64>) {
    bloom.insert_many(&ids(range)).await.unwrap();
    bloom.mark_ready().await.unwrap();
}

/// How many of these ids the filter does not rule out.
async fn passed(bloom: &Bloom, range: Range<u64>) -> usize {
    bloom.may_contain_many(&ids(range)).await.unwrap().into_iter().filter(|&may| may).count()
}
