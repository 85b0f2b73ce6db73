use std::cell::Cell;

use redkit::ErrorKind::{Busy, LeaseLost};
use rig::{World, drop_points, eventually, millis, secs, throughout};

use super::{fill, ids, passed, world};

async fn drafts(world: &World) -> Vec<String> {
    world.keys().await.into_iter().filter(|key| key.contains(":aux:rebuild:")).collect()
}

#[tokio::test]
async fn a_rebuild_sheds_old_ids_takes_new_settings_and_keeps_concurrent_inserts() {
    let world = world().await;
    let old = world.kit().await.bloom("product", 1000, 0.01);
    fill(&old, 0..200).await;
    let new = world.kit().await.bloom("product", 100_000, 0.001);
    let rebuild = new.rebuild().await.unwrap();

    let (finished, next) = (Cell::new(false), Cell::new(1000));
    let inserting = async {
        while !finished.get() {
            old.insert(next.get()).await.unwrap();
            assert!(old.may_contain(next.replace(next.get() + 1)).await.unwrap());
        }
    };
    let rebuilding = async {
        rebuild.insert_many(&ids(100..200)).await.unwrap();
        eventually(secs(10), "some inserts land", async || next.get() > 1020).await;
        assert_eq!(passed(&new, 0..200).await, 200);
        rebuild.finish().await.unwrap();
        finished.set(true);
    };
    tokio::join!(inserting, rebuilding);

    assert_eq!((passed(&old, 0..100).await, passed(&old, 100..200).await), (0, 100));
    assert_eq!(passed(&old, 1000..next.get()).await as u64, next.get() - 1000);
    let key = world.key("bloom:product:0");
    assert!(world.query::<usize>(("STRLEN", &key)).await > 10_000);
    assert_eq!((world.query::<i64>(("TTL", &key)).await, drafts(&world).await.len()), (-1, 0));
}

#[tokio::test]
async fn a_rebuild_outlasts_its_lease_and_strands_nothing_when_its_client_is_gone() {
    let world = world().await;
    let bloom = world.kit().await.bloom("product", 1000, 0.01);
    fill(&bloom, 0..100).await;
    let (kit, proxy) = world.proxied().await;
    let rebuild = kit.bloom("product", 1000, 0.01).lease(millis(2400)).rebuild().await.unwrap();
    let is_busy = async || bloom.rebuild().await.is_err_and(|error| error.kind() == Busy);
    throughout(secs(3), "other rebuilds are turned away", is_busy).await;

    proxy.cut();
    eventually(secs(10), "the drafts expire", async || drafts(&world).await.is_empty()).await;
    let _successor = bloom.rebuild().await.unwrap();
    proxy.restore();
    assert_eq!(rebuild.insert_many(&[1]).await.unwrap_err().kind(), LeaseLost);
    assert_eq!(rebuild.finish().await.unwrap_err().kind(), LeaseLost);
    kit.close().await;
    assert_eq!((passed(&bloom, 0..100).await, drafts(&world).await.len()), (100, 16));
}

#[tokio::test]
async fn a_draft_that_is_deleted_is_not_swapped_in() {
    let world = world().await;
    let bloom = world.kit().await.bloom("product", 1000, 0.01);
    fill(&bloom, 0..200).await;
    let rebuild = bloom.rebuild().await.unwrap();
    rebuild.insert_many(&ids(0..200)).await.unwrap();
    world.run(("DEL", &drafts(&world).await[5])).await;
    bloom.insert_many(&ids(200..400)).await.unwrap();
    assert_eq!(rebuild.finish().await.unwrap_err().kind(), LeaseLost);
    assert_eq!(passed(&bloom, 0..400).await, 400);
}

#[tokio::test]
async fn a_rebuild_recognises_its_own_steps_after_a_lost_reply() {
    let world = world().await;
    let (kit, proxy) = world.proxied().await;
    let bloom = kit.bloom("product", 1000, 0.01);
    let begun = proxy.drop_reply("product:3}");
    let rebuild = bloom.rebuild().await.unwrap();
    rebuild.insert_many(&ids(0..100)).await.unwrap();
    let swapped = proxy.drop_reply("product:3}");
    rebuild.finish().await.unwrap();
    assert_eq!((begun.hits(), swapped.hits(), passed(&bloom, 0..200).await), (1, 1, 100));
}

#[tokio::test]
async fn a_rebuild_dropped_at_any_point_leaves_no_draft_and_hides_no_id() {
    let world = world().await;
    let bloom = world.kit().await.bloom("product", 1000, 0.01);
    fill(&bloom, 0..40).await;
    for point in drop_points() {
        let whole = async {
            let rebuild = bloom.rebuild().await.unwrap();
            rebuild.insert_many(&ids(0..40)).await.unwrap();
            rebuild.finish().await.unwrap();
        };
        point.run(whole).await;
        // These travel behind any step still under way, whose draft would else appear after the look.
        bloom.insert_many(&ids(100..140)).await.unwrap();
        eventually(secs(5), "the drafts go", async || drafts(&world).await.is_empty()).await;
        assert_eq!(passed(&bloom, 0..40).await, 40, "{point}");
    }
}
