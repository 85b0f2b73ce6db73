//! No inserted id is ever reported absent, whatever becomes of the keys.

use redkit::ErrorKind::Refused;

use super::{fill, ids, keys, passed, world};

#[tokio::test]
async fn deleting_the_keys_one_by_one_never_hides_an_id_even_after_later_inserts() {
    let world = world().await;
    let bloom = world.kit().await.bloom("product", 1000, 0.01);
    fill(&bloom, 0..100).await;
    for key in keys(&world).await {
        world.run(("DEL", &key)).await;
        assert_eq!(passed(&bloom, 0..100).await, 100, "without {key}");
        bloom.insert_many(&ids(100..200)).await.unwrap();
        assert_eq!(passed(&bloom, 0..200).await, 200, "after inserts without {key}");
    }
    world.kit().await.bloom("product", 1000, 0.01).insert(1).await.unwrap();
    assert_eq!(keys(&world).await.len(), 16);
    assert_eq!(passed(&bloom, 0..300).await, 300);
    assert!(!bloom.is_ready().await.unwrap());
}

#[tokio::test]
async fn a_filter_that_was_lost_while_it_was_filled_is_ready_only_after_a_new_fill() {
    let world = world().await;
    let kit = world.kit().await;
    let bloom = || kit.bloom("product", 1000, 0.01);
    let other = world.kit().await.bloom("product", 1000, 0.01);
    bloom().insert_many(&ids(0..200)).await.unwrap();
    world.run(("DEL", world.key("bloom:product:3"))).await;
    bloom().insert_many(&ids(200..400)).await.unwrap();
    assert_eq!(other.mark_ready().await.unwrap_err().kind(), Refused);

    // The first insert of another client makes the key again.
    other.insert(1).await.unwrap();
    for _ in 0..2 {
        assert_eq!(bloom().mark_ready().await.unwrap_err().kind(), Refused);
        assert_eq!(passed(&other, 0..400).await, 400);
    }

    fill(&bloom(), 0..400).await;
    assert_eq!((passed(&other, 0..400).await, passed(&other, 400..600).await), (400, 0));
}

#[tokio::test]
async fn marking_a_vanished_filter_ready_again_is_refused() {
    let world = world().await;
    let bloom = world.kit().await.bloom("product", 1000, 0.01);
    fill(&bloom, 0..100).await;
    for key in keys(&world).await {
        world.run(("DEL", key)).await;
    }
    assert_eq!(bloom.mark_ready().await.unwrap_err().kind(), Refused);
    assert_eq!(passed(&bloom, 0..100).await, 100);
}

#[tokio::test]
async fn a_filter_filled_by_one_client_can_be_marked_ready_by_another() {
    let world = world().await;
    world.kit().await.bloom("product", 1000, 0.01).insert_many(&ids(0..100)).await.unwrap();
    let bloom = world.kit().await.bloom("product", 1000, 0.01);
    bloom.mark_ready().await.unwrap();
    assert_eq!((passed(&bloom, 0..100).await, passed(&bloom, 100..200).await), (100, 0));
}
