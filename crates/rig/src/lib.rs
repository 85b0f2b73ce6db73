//! Real servers, faults and checks for redkit's own tests and benchmarks.
//!
//! Everything here panics, with the cause, instead of returning an error.
//!
//! # A test
//!
//! Each test makes one [`World`]: servers, and a key prefix of its own. `REDKIT_TOPOLOGY` (`standalone`,
//! `sentinel` or `cluster`) picks the topology and `REDKIT_SERVER` the server, so a test written once runs
//! on all of them. When the world is dropped, it fails the test if a key of its prefix has no expiry.
//!
//! ```no_run
//! # async fn test() {
//! let world = rig::World::shared().await;
//! let kit = world.kit().await;
//! world.permanent("stock:");                   // these keys need no expiry
//!
//! let key = world.key("lock:order:7");         // with the prefix in front
//! world.run(("SET", &key, "someone", "PX", 500)).await;
//! let left: i64 = world.query(("PTTL", &key)).await;
//! rig::eventually(rig::secs(2), "the lock expires", async || world.keys().await.is_empty()).await;
//! # }
//! ```
//!
//! | To | Use |
//! | --- | --- |
//! | test behaviour, or break one client's link | [`World::shared`] |
//! | stop, freeze or restart servers, flush scripts, count commands | [`World::private`], then [`Deployment`] and [`Node`] |
//! | change server settings | [`World::private_with`] |
//! | stall a replica, fail over | [`World::replicated`] |
//! | pick the topology yourself | [`World::with`] and [`Setup`] |
//! | lose, hold, delay or count requests and replies | [`World::proxied`], then [`Proxy`] |
//! | cancel a call at every await | [`drop_points`] |
//! | kill or pause a client process | [`Child`] and [`Role`] |
//! | wait for a condition, bound a wait | [`eventually`], [`throughout`], [`within`] |
//! | hold something to a tight time | [`at_best`] |
//! | read the log, check an error | [`Logs`], [`assert_fails`] |
//!
//! # A fault
//!
//! A client opens several connections, sends a script by `EVAL` or `EVALSHA`, and probes in the background.
//! So pick requests by a text that one of their arguments contains, such as the end of a key.
//!
//! ```no_run
//! # async fn test(world: rig::World) {
//! let (kit, proxy) = world.proxied().await;
//! let lost = proxy.drop_reply("order:7");      // the server runs it; the client never hears
//! // ... a call through `kit` ...
//! assert_eq!(lost.hits(), 1);
//!
//! let held = proxy.hold_replies("order:8");
//! // ... spawn a call ...
//! held.hit().await;                            // the server has run it
//! held.release();
//! # }
//! ```
//!
//! # Where tests live
//!
//! `crates/redkit/tests/suite` is one binary with a folder for each area. A folder uses `rig` and `redkit`
//! but never `crate::`, so that a git-ignored `tests/dev_lock.rs` holding
//! `#[path = "suite/lock/mod.rs"] mod lock;` builds that area alone.

mod cancel;
mod child;
mod deployment;
mod logs;
mod outcome;
// Shared as source, so that the library need not make it public.
#[path = "../../redkit/src/testing/process.rs"]
mod process;
mod proxy;
mod tls;
mod wait;
mod world;

pub use cancel::{DropPoint, drop_points};
pub use child::{Child, Role};
pub use deployment::{Data, Deployment, Migration, Node, Setup, Topology, slot_of};
pub use logs::Logs;
pub use outcome::assert_fails;
pub use proxy::{Match, Proxy, Request, Rule};
pub use redis;
pub use tls::Certificates;
pub use wait::{at_best, eventually, millis, secs, throughout, within};
pub use world::World;
