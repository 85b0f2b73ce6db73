use redkit::ErrorKind::{Invalid, Refused, Unavailable};
use redkit::Redkit;
use rig::{Certificates, Setup, World, assert_fails, secs};

use super::exercise;

#[tokio::test]
async fn every_topology_works_over_tls_with_an_authority_of_ones_own() {
    let certificates = Certificates::generate();
    let checks = [Setup::standalone(), Setup::sentinel(), Setup::cluster()].map(async |setup| {
        let world = World::with(setup.tls(&certificates)).await;
        exercise(&world.builder().tls_ca(&*certificates.authority).connect().await.unwrap()).await;
    });
    futures_util::future::join_all(checks).await;
}

#[tokio::test]
async fn a_server_that_another_authority_signed_is_refused() {
    let world = World::with(Setup::standalone().tls(&Certificates::generate())).await;
    let connect = world.builder().tls_ca(Certificates::generate().authority).connect();
    assert_fails(connect.await, Refused, "certificate");
}

#[tokio::test]
async fn a_client_certificate_is_shown_to_a_server_that_demands_one() {
    let certificates = Certificates::generate();
    let world =
        World::with(Setup::standalone().tls(&certificates).args(&["--tls-auth-clients", "yes"])).await;
    // As an editor on Windows saves them.
    let saved = |pem: &str| format!("\u{feff}{}\r\n", pem.replace('\n', "\r\n"));
    let trusting = || world.builder().tls_ca(saved(&certificates.authority));
    assert_fails(trusting().connect().await, Unavailable, "client certificate");
    let known = trusting().tls_identity(saved(&certificates.client), saved(&certificates.client_key));
    exercise(&known.connect().await.unwrap()).await;
}

#[tokio::test]
async fn the_systems_roots_are_trusted_by_default() {
    if let Some(role) = rig::Role::of_this_process() {
        role.kit().await.values::<u32>("v").set(1, &7, secs(600)).await.unwrap();
        return role.say("stored");
    }
    let certificates = Certificates::generate();
    let world = World::with(Setup::standalone().tls(&certificates)).await;
    let roots = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&roots, &certificates.authority).unwrap();
    let environment = [("SSL_CERT_FILE", roots.path().to_str().unwrap())];
    assert_eq!(rig::Child::spawn_in(&world, "client", &environment).hear().await, "stored");
}

#[tokio::test]
async fn tls_on_one_side_only_is_an_error() {
    let certificates = Certificates::generate();
    let (plain, secure) =
        tokio::join!(World::with(Setup::standalone()), World::with(Setup::standalone().tls(&certificates)));
    let (too_much, too_little) =
        (plain.url().replace("redis", "rediss"), secure.url().replace("rediss", "redis"));
    let (too_much, too_little) = tokio::join!(
        Redkit::builder(&too_much, "shop").tls_ca(&*certificates.authority).connect(),
        Redkit::connect(&too_little, "shop"),
    );
    assert!(too_much.is_err());
    assert_fails(too_little, Unavailable, "rediss://");

    assert_fails(plain.builder().tls_ca(&*certificates.authority).connect().await, Invalid, "rediss");
    assert_fails(secure.builder().tls_ca("/a/path/and/not/pem").connect().await, Invalid, "PEM");
    let mismatched = secure.builder().tls_ca(&*certificates.authority);
    let mismatched = mismatched.tls_identity(certificates.client, Certificates::generate().client_key);
    assert_fails(mismatched.connect().await, Invalid, "TLS");
}
