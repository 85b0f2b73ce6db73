//! Idempotency: replays, waiting, crashes, lost replies, bad input and the stored format.

mod crashes;
mod faults;
mod input;
mod replay;
mod stored;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use redkit::{Begin, Claim, Error, ErrorKind, Idempotency, Redkit, WorkState};

/// A lease that a test can sit out. It is still renewed in time after a stall of 1.3 s.
const SHORT: Duration = rig::millis(2400);
/// A timeout within which no call fails or is sent again just because a server or replica is slow.
const PATIENT: Duration = rig::secs(30);

fn payments(kit: &Redkit) -> Idempotency<u32> {
    kit.idempotency("payment")
}

/// Work whose result is the number of times that it has run.
#[derive(Clone, Default)]
struct Ledger(Arc<AtomicU32>);

impl Ledger {
    async fn book(&self) -> Result<u32, Error> {
        Ok(self.0.fetch_add(1, SeqCst) + 1)
    }

    fn bookings(&self) -> u32 {
        self.0.load(SeqCst)
    }
}

async fn must_not_run<T>() -> Result<T, Error> {
    panic!("the work ran again")
}

#[track_caller]
fn first<T>(begin: Result<Begin<T>, Error>) -> Claim<T> {
    match begin {
        Ok(Begin::First(claim)) => claim,
        other => panic!("not the first: {other:?}"),
    }
}

#[track_caller]
fn kind<T: std::fmt::Debug>(result: Result<T, Error>) -> ErrorKind {
    result.unwrap_err().kind()
}

async fn state(payments: &Idempotency<u32>, id: &str) -> Option<WorkState<u32>> {
    payments.status(id).await.unwrap().map(|status| status.state)
}

/// Runs a call that finds someone else at work, and returns once it waits in line.
async fn waiting(
    world: &rig::World,
    id: &'static str,
    result: u32,
) -> tokio::task::JoinHandle<Result<u32, Error>> {
    let (kit, proxy) = world.proxied_with(|client| client.timeout(PATIENT)).await;
    let queued = proxy.record(rig::Match::text(":wake:").and(id));
    let waiter = tokio::spawn(async move { payments(&kit).run(id, || async { Ok(result) }).await });
    queued.hit().await;
    waiter
}
