//! Hearing of every change to the keys under some prefixes, on every primary.
//!
//! This is client tracking in broadcast mode, on a connection of its own to each primary. The server then
//! remembers nothing for each key, and a key is covered on whichever node it is read or written.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{join_all, select_all, try_join_all};
use redis::{PushInfo, PushKind, Value};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{AFTER_REFUSAL, Connection, Node, POLL_GAP, Topology, View, server_words};
use crate::error::{Error, ErrorKind, Result};

/// A link can die without closing, and only a question shows it.
const PING_GAP: Duration = Duration::from_millis(250);
/// For how long after a ping left its answer vouches for the link.
const VOUCHES_FOR: Duration = Duration::from_millis(900);
/// How long the first reads wait for tracking to start.
const TIME_TO_START: Duration = Duration::from_millis(250);

/// Copies of keys. Both calls are made in a connection's task, so they must not block.
pub(crate) trait Tracked: Send + Sync {
    fn changed(&self, key: &[u8]);

    /// Any key may have changed.
    fn all_changed(&self);
}

/// The tracking of some prefixes, for as long as this lives.
pub(crate) struct Tracking {
    prefixes: Vec<Vec<u8>>,
    copies: Arc<dyn Tracked>,
    origin: Instant,
    /// Microseconds from `origin` to when the last ping stops vouching.
    current_until: AtomicU64,
    /// Cancelled when tracking has first started, or failed to.
    tried: CancellationToken,
}

impl Tracking {
    /// Whether every change up to a second before `now` has been heard.
    #[inline]
    pub(crate) fn is_current_at(&self, now: Instant) -> bool {
        now < self.origin + Duration::from_micros(self.current_until.load(SeqCst))
    }

    /// Waits briefly for the first attempt to track.
    pub(crate) async fn started(&self) {
        if self.current_until.load(SeqCst) == 0 && self.origin.elapsed() < TIME_TO_START {
            let _ =
                tokio::time::timeout_at((self.origin + TIME_TO_START).into(), self.tried.cancelled()).await;
        }
    }

    fn vouch(&self, pinged: Instant) {
        let until = (pinged + VOUCHES_FOR).saturating_duration_since(self.origin);
        self.current_until.store(until.as_micros().try_into().unwrap_or_default(), SeqCst);
        self.tried.cancel();
    }

    fn interrupt(&self) {
        self.current_until.store(0, SeqCst);
        self.copies.all_changed();
        self.tried.cancel();
    }
}

type Roll = Vec<Weak<Tracking>>;

/// All that one client tracks.
#[derive(Default)]
pub(crate) struct Tracker(watch::Sender<Roll>);

impl Tracker {
    /// No prefix may start with another that is being tracked. True for the first, when it is time to
    /// [`run`](Self::run).
    pub(crate) fn add(&self, prefixes: Vec<Vec<u8>>, copies: Arc<dyn Tracked>) -> (Arc<Tracking>, bool) {
        let (origin, tried) = (Instant::now(), CancellationToken::new());
        let tracking =
            Arc::new(Tracking { prefixes, copies, origin, current_until: AtomicU64::new(0), tried });
        let mut is_first = false;
        self.0.send_modify(|roll| {
            is_first = roll.is_empty();
            roll.retain(|known| known.strong_count() > 0);
            roll.push(Arc::downgrade(&tracking));
        });
        (tracking, is_first)
    }

    /// Tracks until the future is dropped, through reconnects and changes of layout.
    pub(crate) fn run(&self, topology: Arc<Topology>) -> impl Future<Output = ()> + Send + use<> {
        let roll = self.0.subscribe();
        async move {
            let mut warned = false;
            loop {
                let mut pause = POLL_GAP;
                match listen(&topology, roll.clone()).await {
                    Err(error) if error.kind() == ErrorKind::Refused => {
                        if !std::mem::replace(&mut warned, true) {
                            tracing::warn!(%error, "client tracking is not offered, so near caches are off");
                        }
                        pause = AFTER_REFUSAL;
                    }
                    Err(error) => tracing::debug!(%error, "near caches are off until tracking is back"),
                    Ok(()) => {}
                }
                tokio::time::sleep(pause).await;
            }
        }
    }
}

fn members(roll: &watch::Receiver<Roll>) -> Vec<Arc<Tracking>> {
    roll.borrow().iter().filter_map(Weak::upgrade).collect()
}

/// Tracks on the present primaries, until they change or a connection fails.
async fn listen(topology: &Topology, roll: watch::Receiver<Roll>) -> Result<()> {
    let _at_the_end =
        scopeguard::guard(&roll, |roll| members(roll).iter().for_each(|member| member.interrupt()));
    let routes = topology.routes().await?;
    let has_moved_on = |view: &View| {
        let is_known = |node: &Arc<Node>| routes.primaries.iter().any(|known| Arc::ptr_eq(known, node));
        view.as_ref().is_ok_and(|now| {
            now.primaries.len() != routes.primaries.len() || !now.primaries.iter().all(is_known)
        })
    };
    let mut view = topology.view();
    tokio::select! {
        () = view.wait_for(has_moved_on).map(drop) => Ok(()),
        ended = keep_asking(topology, &routes.primaries, roll.clone()) => ended,
    }
}

async fn keep_asking(
    topology: &Topology,
    nodes: &[Arc<Node>],
    mut roll: watch::Receiver<Roll>,
) -> Result<()> {
    let connections = try_join_all(nodes.iter().map(|node| {
        let roll = roll.clone();
        node.connect(Some(Box::new(move |push| hear(&roll, push))))
    }));
    let connections: Vec<Connection> = connections.await?;
    let mut told = foldhash::HashSet::default();
    while !connections.is_empty() {
        roll.mark_unchanged();
        let (members, mut commands) = (members(&roll), redis::pipe());
        for prefix in members.iter().flat_map(|member| &member.prefixes) {
            if told.insert(prefix.clone()) {
                commands.cmd("CLIENT").arg(&["TRACKING", "ON", "BCAST", "PREFIX"]).arg(prefix);
            }
        }
        commands.cmd("PING");
        let pinged = Instant::now();
        let asks = nodes.iter().zip(&connections);
        let asks = join_all(asks.map(|(node, connection)| {
            topology.connector.in_time(node.address(), connection.send(commands.clone()))
        }));
        for replies in asks.await {
            replies?.iter().try_for_each(check)?;
        }
        // A deposed primary answers pings too, and tells of no change made at its successor.
        if topology.mandate.soon_covers(pinged).await {
            members.into_iter().for_each(|member| member.vouch(pinged));
        }
        let any_closed = select_all(connections.iter().map(|connection| Box::pin(connection.closed())));
        tokio::select! {
            _ = any_closed => break,
            Ok(()) = roll.changed() => {}
            () = tokio::time::sleep(PING_GAP) => {}
        }
    }
    Ok(())
}

fn check(reply: &Value) -> Result<()> {
    let Value::ServerError(error) = reply else { return Ok(()) };
    let will_pass = matches!(error.code(), "BUSY" | "LOADING" | "MASTERDOWN" | "CLUSTERDOWN" | "NOAUTH");
    Err(Error::new(if will_pass { ErrorKind::Unavailable } else { ErrorKind::Refused }, server_words(error)))
}

fn hear(roll: &watch::Receiver<Roll>, push: PushInfo) {
    for member in members(roll) {
        match (&push.kind, push.data.first()) {
            (PushKind::Invalidate, Some(Value::Array(keys))) => {
                for key in keys {
                    if let Value::BulkString(key) = key
                        && member.prefixes.iter().any(|prefix| key.starts_with(prefix))
                    {
                        member.copies.changed(key);
                    }
                }
            }
            // A flush names no keys.
            (PushKind::Invalidate, _) => member.copies.all_changed(),
            _ => {}
        }
    }
}
