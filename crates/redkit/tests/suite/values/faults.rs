use redkit::ErrorKind::{OutcomeUnknown, Unavailable};
use rig::{World, secs};

#[tokio::test]
async fn a_set_if_absent_whose_reply_is_lost_is_unknown_and_its_key_expires() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let (sent, _lost) = (proxy.record("coupon:ada"), proxy.drop_reply("coupon:ada"));
    let error = kit.values::<u8>("coupon").set_if_absent("ada", &1, secs(60)).await.unwrap_err();
    assert_eq!((error.kind(), sent.hits()), (OutcomeUnknown, 1));
    assert!(world.query::<i64>(("PTTL", world.key("coupon:ada"))).await > 0);
}

#[tokio::test]
async fn a_read_whose_reply_is_lost_is_sent_again() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    kit.values::<u8>("v").put("a", &1).await.unwrap();
    let lost = proxy.drop_reply("v:a");
    assert_eq!(kit.values::<u8>("v").get("a").await.unwrap(), Some(1));
    assert_eq!(lost.hits(), 1);
}

#[tokio::test]
async fn an_outage_is_never_an_answer() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let values = kit.values::<u8>("v");
    proxy.cut();
    assert_eq!(values.get(1).await.unwrap_err().kind(), Unavailable);
    let errors = tokio::join!(
        async { values.get_many(&[1, 2]).await.unwrap_err() },
        async { values.set_if_absent(1, &1, secs(9)).await.unwrap_err() },
        async { values.replace(1, &1, secs(9)).await.unwrap_err() },
        async { values.set_many(&[(1, 1), (2, 2)], secs(9)).await.unwrap_err() },
        async { values.delete_many(&[1, 2]).await.unwrap_err() },
    );
    assert_eq!(<[_; 5]>::from(errors).map(|error| error.kind()), [Unavailable; 5]);
}

#[tokio::test]
async fn a_list_that_was_partly_written_does_not_claim_to_have_had_no_effect() {
    let world = World::with(rig::Setup::cluster()).await;
    let (kit, proxy) = world.proxied().await;
    let values = kit.values::<u8>("v");
    proxy.cut_node(&world.primary(&world.key("v:0")).await);
    assert_eq!(values.get(0).await.unwrap_err().kind(), Unavailable);

    let entries: Vec<_> = (0..30).map(|id| (id, 1)).collect();
    assert_eq!(values.set_many(&entries, secs(60)).await.unwrap_err().kind(), OutcomeUnknown);
    assert!(!world.keys().await.is_empty());
}
