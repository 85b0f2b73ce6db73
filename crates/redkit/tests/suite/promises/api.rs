//! The shape of the API. The mistakes that it turns away are doctests, in `src/mistakes.rs`.

use std::fmt::Debug;

use redkit::*;
use rig::{Setup, World, eventually, secs};

/// A value with no more traits than it must have.
#[derive(serde::Serialize, serde::Deserialize)]
struct Bare;

/// Compiles only if each type has the traits.
macro_rules! have {
    ([$($traits:tt)*] $($type:ty),*) => {
        const _: () = {
            const fn has<T: $($traits)*>() {}
            $(has::<$type>();)*
        };
    };
}

have!([Clone + Debug + Send + Sync + 'static]
    Redkit, Values<Bare>, Hashes<Bare>, Dedup, Cache<Bare>, Bloom, Locks, Semaphores, RwLocks, Idempotency<Bare>,
    Limiter, Stock, Order, List<Bare>, Queue<Bare>, Schedule);
have!([Debug + Send + Sync + 'static] Builder, Guard, Claim<Bare>, Job<Bare>, Rebuild, Orders);
have!([Debug + PartialEq] ErrorKind, Split<u8>, Lookup<u8>, Begin<u8>, Decision, Take, Tick, Delivery, Depth);
have!([Copy] Rate);
have!([std::error::Error + Clone + Send + Sync + 'static] Error);

#[cfg(feature = "uuid")]
#[tokio::test]
async fn a_uuid_is_the_same_id_as_its_text() {
    let (world, text) = (World::shared().await, "67e55044-10b1-426f-9247-bb680e5fe0c8");
    let seen = world.kit().await.dedup("event", secs(60));
    assert!(seen.is_first(uuid::Uuid::try_parse(text).unwrap()).await.unwrap());
    assert!(!seen.is_first(text).await.unwrap());
}

#[tokio::test]
async fn clients_of_two_servers_share_nothing_though_their_keys_are_the_same() {
    let worlds = [World::with(Setup::standalone()).await, World::with(Setup::standalone()).await];
    let mut held = Vec::new();
    for (number, world) in worlds.iter().enumerate() {
        let kit = Redkit::connect(&world.url(), "shop").await.unwrap();
        let cache = kit.cache("product").near(10);
        eventually(secs(10), "a copy is kept", async || {
            assert_eq!(*cache.get_or_compute(1, async || Ok::<_, Error>(number)).await.unwrap(), number);
            kit.stats().count("cache", "product", "near_hit") > 0
        })
        .await;
        let limiter = kit.limiter("login", Rate::per_hour(1));
        for allowed in [true, false] {
            assert_eq!(limiter.check(1).await.unwrap().is_allowed(), allowed);
        }
        held.push(kit.locks("order").try_lock(1).await.unwrap().unwrap());
        assert_eq!(kit.stats().count("lock", "order", "acquired"), 1);
    }
}
