//! Which keys the calls touch, and for how long those stay.

use std::time::Duration;

use futures_util::future::join_all;
use redkit::ErrorKind::Invalid;
use rig::redis::{Client, Cmd, Value};
use rig::{Request, Setup, World, secs};

use super::calls::{self, Args};
use super::with_exceptions;

const AWKWARD: [&str; 6] = ["a", "{a}", "{}", "}a{", "a:b", "*"];

/// What all the calls send, alone and then in batches. The server is left empty, but for the scripts.
async fn requests_of_every_call(world: &World) -> Vec<Request> {
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(30))).await;
    let sent = proxy.record(world.prefix());
    for ids in [&["alone"][..], &["a", "b", "c"]] {
        for call in calls::all() {
            // Only one rebuild of a filter runs at a time.
            let ids = if call.text.contains("rebuild") { &ids[..1] } else { ids };
            let batch = ids.iter().map(|&id| call.make(&kit, Args { id: id.into(), ..Args::named("name") }));
            join_all(batch).await.into_iter().for_each(|result| result.expect(call.text));
        }
    }
    kit.close().await;
    world.run("FLUSHALL").await;
    sent.requests().into_iter().filter(|request| request.command != "SUBSCRIBE").collect()
}

#[tokio::test]
async fn wherever_the_connection_ends_each_key_has_its_expiry_and_no_script_has_touched_an_undeclared_one() {
    let world = with_exceptions(World::with(Setup::standalone()).await);
    let requests = requests_of_every_call(&world).await;
    world.run(("ACL", "SETUSER", "replay", "on", ">word", "&*", "+@all")).await;
    let mut replay = Client::open(world.url_as("replay", "word")).unwrap().get_connection().unwrap();
    for request in &requests {
        let args: Vec<_> = request.args.iter().map(|arg| String::from_utf8_lossy(arg)).collect();
        let allowed: Vec<_> = match request.is_script() {
            true => {
                args[2..2 + args[1].parse::<usize>().unwrap()].iter().map(|key| format!("~{key}")).collect()
            }
            false => vec!["~*".into()],
        };
        world.run(("ACL", "SETUSER", "replay", "resetkeys", allowed)).await;
        // A server may lack a newer command that the client tried.
        let _ = Cmd::new().arg(request.words()).exec(&mut replay);
        assert_eq!(world.query::<Vec<Value>>(("ACL", "LOG")).await, [], "{request:?}");
        world.assert_keys_expire();
    }
    assert!(world.keys().await.len() > 10, "the requests did nothing");
}

#[tokio::test]
async fn every_duration_is_rounded_up_or_rejected_before_anything_is_sent() {
    let world = with_exceptions(World::shared().await);
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(30))).await;
    let spans = [0, 1, 999_000, 1_500_000].map(Duration::from_nanos).into_iter().chain([Duration::MAX]);
    for call in calls::all().iter().filter(|call| call.text.contains("ttl)") || call.text.contains("delay")) {
        for (number, span) in spans.clone().enumerate() {
            let name = format!("{}-{number}", call.name);
            let sent = proxy.record(&name);
            let result = call.make(&kit, Args { span, ..Args::named(&name) }).await;
            // No timer could renew a lease that is this short.
            let is_bad = span == Duration::MAX
                || span.is_zero() && !call.text.contains("delay")
                || call.text.contains("lease(ttl)");
            let expected = if is_bad { (Err(Invalid), false) } else { (Ok(()), true) };
            assert_eq!(
                (result.map_err(|error| error.kind()), sent.hits() > 0),
                expected,
                "{} with {span:?}",
                call.text
            );
        }
    }
}

#[tokio::test]
async fn every_call_takes_awkward_ids_in_a_cluster() {
    let world = with_exceptions(World::with(Setup::cluster()).await);
    let kit = world.patient_kit().await;
    for call in calls::all() {
        let args = |(number, id): (u8, &str)| Args { id: id.into(), ..Args::named(&format!("name{number}")) };
        let results = join_all((0..).zip(AWKWARD).map(|id| call.make(&kit, args(id)))).await;
        results.into_iter().for_each(|result| result.expect(call.text));
    }
}

/// The other patterns' own tests show this for them.
#[tokio::test]
async fn awkward_ids_share_no_value_hash_mark_or_bit() {
    let world = with_exceptions(World::shared().await);
    let kit = world.kit().await;
    let (values, hashes) = (kit.values::<usize>("v"), kit.hashes::<i64>("h"));
    let bloom = kit.bloom("b", 100, 1e-9);
    bloom.mark_ready().await.unwrap();
    for (place, id) in AWKWARD.into_iter().enumerate() {
        assert!(values.set_if_absent(id, &place, secs(60)).await.unwrap(), "{id}");
        assert_eq!(hashes.increment(id, "field", 1).await.unwrap(), 1, "{id}");
        assert!(kit.dedup("d", secs(60)).is_first(id).await.unwrap(), "{id}");
        assert!(!bloom.may_contain(id).await.unwrap(), "{id}");
        bloom.insert(id).await.unwrap();
    }
    assert_eq!(values.get_many(&AWKWARD).await.unwrap(), [0, 1, 2, 3, 4, 5].map(Some));
}
