//! Readers and writers.

use std::cell::Cell;

use rig::{millis, throughout};

use super::*;

#[tokio::test]
async fn a_writer_waits_for_the_last_reader_and_then_holds_alone() {
    let world = World::shared().await;
    let (kit, other) = (world.kit().await, world.kit().await);
    let (reader, writer) = (Way::Read.door(&kit, "a"), Way::Read.rival(&other, "a"));
    let (first, second) = (reader.take().await, Way::Read.door(&other, "a").take().await);
    assert_eq!(reader.holders().await.unwrap().len(), 2);
    assert!(first.unlock().await.unwrap());
    assert!(writer.is_shut().await);

    let (waiter, last_fence) = (writer.spawn_wait(), second.fence());
    assert!(second.unlock().await.unwrap());
    let writing = admitted(waiter).await;
    assert!(writing.fence() > last_fence);
    assert!(reader.is_shut().await && writer.is_shut().await);
}

#[tokio::test]
async fn a_reader_with_a_short_lease_dies_without_ending_anothers_hold() {
    let world = World::shared().await;
    let (kit, dying) = (world.kit().await, world.kit().await);
    let reading = Way::Read.door(&kit, "a").take().await;
    let _dead = Way::Read.door(&dying, "a").lease(BRIEF).take().await;
    dying.close().await;

    let writer = Way::Read.rival(&kit, "a");
    throughout(BRIEF * 3 / 2, "the writer is kept out", async || writer.is_shut().await).await;
    assert!(reading.unlock().await.unwrap());
    assert!(!writer.is_shut().await);
}

#[tokio::test]
async fn a_waiting_writer_keeps_new_readers_out_until_it_gives_up() {
    let world = World::shared().await;
    let (kit, other) = (world.kit().await, world.kit().await);
    let (reader, key) = (Way::Read.door(&kit, "a"), Way::Read.key(&world, "a"));
    let _reading = reader.take().await;
    let writer = Way::Read.rival(&other, "a").spawn_wait();
    until_in_line(&world, &key, 1).await;

    assert!(reader.is_shut().await && Way::Read.door(&other, "a").is_shut().await);
    let waiter = reader.spawn_wait();
    until_in_line(&world, &key, 2).await;
    writer.abort();
    assert!(admitted(waiter).await.is_held());
}

#[tokio::test]
async fn all_readers_who_waited_go_before_the_next_writer() {
    let world = World::shared().await;
    let (kit, other) = (world.kit().await, world.kit().await);
    let (writer, key) = (Way::Read.rival(&other, "a"), Way::Read.key(&world, "a"));
    let writing = writer.take().await;
    let mut readers = vec![Way::Read.door(&kit, "a").spawn_wait()];
    until_in_line(&world, &key, 1).await;
    readers.extend((0..50).map(|_| Way::Read.door(&kit, "a").spawn_wait()));
    let next_writer = writer.spawn_wait();
    until_in_line(&world, &key, 2).await;

    drop(writing);
    let reading = join_all(readers.into_iter().map(admitted)).await;
    assert!(!next_writer.is_finished());
    drop(reading);
    assert!(admitted(next_writer).await.is_held());
}

#[tokio::test]
async fn writers_get_in_alone_between_readers_who_never_let_up() {
    let world = World::shared().await;
    let kits = [world.kit().await, world.kit().await];
    let (reading, writing, reads) = (Cell::new(0), Cell::new(false), Cell::new(0));
    let readers = join_all(kits.iter().cycle().zip(0..8).map(async |(kit, number)| {
        loop {
            let _guard = Way::Read.door(kit, "a").wait().await.unwrap();
            assert!(!writing.get());
            reading.update(|readers| readers + 1);
            reads.update(|reads| reads + 1);
            tokio::time::sleep(millis(10 + 3 * number)).await;
            reading.update(|readers| readers - 1);
        }
    }));
    let writers = join_all(kits.iter().map(async |kit| {
        for round in 1..=5 {
            eventually(SOON, "readers get in", async || reads.get() > 8 * round).await;
            let _guard = Way::Read.rival(kit, "a").enter_soon().await;
            assert_eq!((reading.get(), writing.replace(true)), (0, false));
            tokio::time::sleep(millis(5)).await;
            writing.set(false);
        }
    }));
    tokio::select! {
        _ = readers => unreachable!(),
        _ = writers => {}
    }
}
