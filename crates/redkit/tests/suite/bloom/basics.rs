use futures_util::future::join_all;
use redkit::ErrorKind::{Decode, Invalid, Refused, Unavailable};
use rig::{World, millis};

use super::{fill, ids, keys, passed, world};

#[tokio::test]
async fn nothing_is_ruled_out_until_the_filter_is_ready() {
    let world = world().await;
    let bloom = world.kit().await.bloom("product", 1000, 0.01);
    let task = async move {
        let name = String::from("tea");
        let id = name.as_str();
        assert!(bloom.may_contain("jam").await?);
        bloom.insert(id).await?;
        bloom.insert_many(&[(id, 1), (id, 2)]).await?;
        assert!(bloom.may_contain("jam").await? && !bloom.is_ready().await?);

        bloom.mark_ready().await?;
        assert!(bloom.may_contain((id, 2)).await? && bloom.is_ready().await?);
        assert_eq!(bloom.may_contain_many(&["jam", id, "jam"]).await?, [false, true, false]);
        bloom.insert("jam").await?;
        assert!(bloom.may_contain("jam").await?);

        let rebuild = bloom.rebuild().await?;
        rebuild.insert_many(&[id]).await?;
        rebuild.finish().await?;
        assert_eq!((bloom.delete().await?, bloom.delete().await?), (true, false));
        bloom.may_contain("milk").await
    };
    assert!(tokio::spawn(task).await.unwrap().unwrap());
    assert!(keys(&world).await.is_empty());
}

#[tokio::test]
async fn an_empty_filter_can_be_ready_and_takes_concurrent_inserts() {
    let world = world().await;
    let bloom = world.kit().await.bloom("product", 1000, 0.01);
    bloom.mark_ready().await.unwrap();
    assert_eq!(passed(&bloom, 0..200).await, 0);
    join_all((0..200).map(|id| bloom.insert(id))).await.into_iter().for_each(Result::unwrap);
    assert_eq!(passed(&bloom, 0..200).await, 200);
}

/// Fills a filter, and gives its measured false positive rate and its bytes of server memory.
async fn measure(world: &World, capacity: u64, rate: f64, probes: u64) -> (f64, u64) {
    let bloom = world.patient_kit().await.bloom(&format!("n{capacity}"), capacity, rate);
    fill(&bloom, 0..capacity).await;
    let sample = ids(0..capacity).into_iter().step_by(capacity.div_ceil(probes / 10) as usize);
    assert!(!bloom.may_contain_many(&Vec::from_iter(sample)).await.unwrap().contains(&false));
    let mut bytes = 0;
    for segment in 0..16 {
        bytes +=
            world.query::<u64>(("MEMORY", "USAGE", world.key(format!("bloom:n{capacity}:{segment}")))).await;
    }
    (passed(&bloom, capacity..capacity + probes).await as f64 / probes as f64, bytes)
}

#[tokio::test]
async fn a_full_filter_keeps_to_its_rate_and_size() {
    let world = world().await;
    let (rate, bytes) = measure(&world, 50_000, 0.01, 20_000).await;
    assert!((0.008..=0.012).contains(&rate), "{rate}");
    assert!(bytes < 75_000, "{bytes}");
    assert_eq!(measure(&world, 100, 1e-9, 1000).await.0, 0.0);
}

#[tokio::test]
#[ignore = "keeps a server busy for a minute"]
async fn ten_million_ids_keep_to_one_percent_in_under_15_mb() {
    let world = world().await;
    let (rate, bytes) = measure(&world, 10_000_000, 0.01, 200_000).await;
    println!("false positive rate {rate}, {bytes} bytes");
    assert!((0.008..=0.012).contains(&rate) && bytes < 15_000_000);
}

#[tokio::test]
async fn the_stored_format_and_the_hash_never_change() {
    let world = world().await;
    let bloom = world.kit().await.bloom("product", 100_000, 0.01);
    bloom.insert(("a:b", 7)).await.unwrap();
    bloom.mark_ready().await.unwrap();
    assert_eq!(keys(&world).await.len(), 16);

    // XXH3-128 of `a%3Ab:7` is 81f8c420e81e4135d0dcf83174415f9c.
    let stored: Vec<u8> = world.query(("GET", world.key("bloom:product:1"))).await;
    let (header, bitmap) = stored.split_at(64);
    let header = str::from_utf8(header).unwrap();
    assert_eq!(header, format!("{:64}", format!("bloom1 ready   {} 59960 7", &header[15..37])));
    let set: Vec<_> = (0..59_960).filter(|bit| bitmap[bit / 8] & (0x80 >> (bit % 8)) != 0).collect();
    assert_eq!((set, bitmap.len()), (vec![7538, 7762, 11710, 30398, 39242, 46862, 51758], 7495));
}

#[tokio::test]
async fn the_stored_settings_win_over_those_of_a_later_handle() {
    let world = world().await;
    let first = world.kit().await.bloom("product", 1000, 0.01);
    fill(&first, 0..300).await;
    let other = world.kit().await.bloom("product", 5_000_000, 0.0001);
    fill(&other, 300..600).await;
    for bloom in [first, other] {
        assert_eq!((passed(&bloom, 0..600).await, passed(&bloom, 600..700).await), (600, 0));
    }
}

#[tokio::test]
async fn bad_settings_and_ids_create_nothing() {
    let world = world().await;
    let kit = world.kit().await;
    let rates = [0.0, 1e-10, 1.0, -0.1, f64::NAN, f64::INFINITY].map(|rate| (10, rate));
    for (capacity, rate) in rates.into_iter().chain([(0, 0.01), (500_000_000, 0.01), (u64::MAX, 0.5)]) {
        let bloom = kit.bloom("product", capacity, rate);
        assert_eq!(bloom.insert(1).await.unwrap_err().kind(), Invalid, "{capacity} at {rate}");
        assert_eq!(bloom.may_contain(1).await.unwrap_err().kind(), Invalid);
    }
    let bloom = kit.bloom("product", 10, 0.999);
    assert_eq!(bloom.insert_many(&["a", ""]).await.unwrap_err().kind(), Invalid);
    assert_eq!(bloom.lease(millis(0)).rebuild().await.unwrap_err().kind(), Invalid);
    assert!(keys(&world).await.is_empty());
}

#[tokio::test]
async fn a_foreign_key_is_an_error_that_a_rebuild_repairs() {
    let world = world().await;
    let bloom = world.kit().await.bloom("product", 1000, 0.01);
    let key = world.key("bloom:product:3");
    fill(&bloom, 0..200).await;
    for (command, kind) in [("RPUSH", Refused), ("SET", Decode)] {
        world.run(("DEL", &key)).await;
        world.run((command, &key, "x")).await;
        let errors =
            [bloom.may_contain_many(&ids(0..200)).await.err(), bloom.insert_many(&ids(0..200)).await.err()];
        for error in errors.map(Option::unwrap) {
            assert_eq!((error.kind(), error.key()), (kind, Some(&*key)));
        }
        bloom.rebuild().await.unwrap().finish().await.unwrap();
        assert_eq!(passed(&bloom, 0..200).await, 0);
    }
}

#[tokio::test]
async fn a_lost_reply_is_survived_and_an_outage_is_no_answer() {
    let world = world().await;
    let (kit, proxy) = world.proxied().await;
    let bloom = kit.bloom("product", 1000, 0.01);
    let lost = proxy.drop_reply("rebuild:{");
    fill(&bloom, 0..100).await;
    assert_eq!((passed(&bloom, 0..200).await, lost.hits()), (100, 1));
    proxy.cut();
    assert_eq!(bloom.may_contain(404).await.unwrap_err().kind(), Unavailable);
}
