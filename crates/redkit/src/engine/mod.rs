//! Runs commands and scripts: batching, deadlines, the resend rule and replica confirmation.
//!
//! A pattern declares an [`Op`], fills in a [`Request`] and awaits its [`Ticket`]. One dispatcher task
//! routes each call to a link (a node and a lane), where the calls that are waiting leave together as a
//! flight: one write that holds a batch for each op. No timer is involved, so a lone call leaves at once.

mod batch;
mod blocking;
mod call;
mod confirmation;
mod dialer;
mod dispatcher;
mod entry;
mod fates;
mod flight;
mod grouping;
mod inbox;
mod landing;
mod link;
mod native;
mod op;
mod overdue;
mod pace;
mod reply;
mod request;
mod router;
mod rules;
mod shortcut;
mod survey;
mod verdict;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use blocking::{Lookout, Sign};
pub(crate) use call::Ticket;
use dispatcher::Dispatcher;
use inbox::{Inbox, Insistence, Phase};
pub(crate) use op::{Keys, Native, Op, lua};
pub(crate) use reply::{Answer, Reply};
pub(crate) use request::Request;
use rules::Rules;
pub(crate) use rules::Settings;

use crate::error::{Error, Result};
use crate::key::Key;
use crate::observe::Observer;
use crate::token::Tokens;
use crate::topology::{self, Mandate, Topology};
pub(crate) use crate::topology::{Tracked, Tracking};

/// How many calls of one long list are under way at once.
pub(crate) const WINDOW: usize = 2048;
/// How many keys one [page](Request::for_page) should have.
pub(crate) const PAGE: usize = batch::MOST_CALLS;

pub(crate) struct Engine {
    inbox: Arc<Inbox>,
    topology: Arc<Topology>,
    pub(crate) observer: Arc<Observer>,
    tracker: topology::Tracker,
    /// Where the dispatcher runs, which may outlive the runtime of a caller.
    runtime: tokio::runtime::Handle,
}

impl Engine {
    pub(crate) fn start(topology: Topology, settings: Settings, tokens: Arc<Tokens>) -> Self {
        let (inbox, topology) = (Arc::new(Inbox::new()), Arc::new(topology));
        let (observer, rules) = (Arc::new(Observer::new()), Rules::new(settings, tokens));
        tokio::spawn(Dispatcher::new(inbox.clone(), topology.clone(), observer.clone(), rules).run());
        Self {
            inbox,
            topology,
            observer,
            tracker: topology::Tracker::default(),
            runtime: tokio::runtime::Handle::current(),
        }
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.topology.timeout()
    }

    /// What keeps a read from a deposed primary from missing a write that its successor has taken.
    #[inline]
    pub(crate) fn mandate(&self) -> &Mandate {
        &self.topology.mandate
    }

    /// Makes a call now. It ends within the timeout.
    #[inline]
    pub(crate) fn send(&self, request: Request) -> Ticket {
        self.inbox.send(request, self.timeout())
    }

    /// Makes a call and reads its reply; `read` also gets the key, for its errors.
    #[inline]
    pub(crate) fn call<T>(
        &self,
        request: Request,
        read: impl FnOnce(Reply, &Key) -> Result<T>,
    ) -> impl Future<Output = Result<T>> {
        let mut ticket = self.send(request);
        async move { read((&mut ticket).await?.reply, ticket.key()) }
    }

    /// Makes any number of calls in bounded memory, and reads their replies in order. Stops at the first
    /// error, by when some later calls may have run; it is `Unavailable` only if none of them wrote.
    pub(crate) async fn call_all<T>(
        &self,
        requests: impl Iterator<Item = Result<Request>>,
        mut read: impl FnMut(Reply, &Key) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut requests = requests.fuse();
        let mut results = Vec::with_capacity(requests.size_hint().0);
        let mut tickets = VecDeque::with_capacity(requests.size_hint().0.min(WINDOW));
        loop {
            while tickets.len() < WINDOW
                && tickets.back().is_none_or(Ticket::is_admitted)
                && let Some(request) = requests.next()
            {
                tickets.push_back(self.send(request?));
            }
            let Some(mut ticket) = tickets.pop_front() else { return Ok(results) };
            match (&mut ticket).await {
                Ok(answer) => results.push(read(answer.reply, ticket.key())?),
                Err(error) => {
                    let wrote = ticket.is_write() && (!results.is_empty() || any_wrote(tickets).await);
                    return Err(if wrote { error.after_other_writes() } else { error });
                }
            }
        }
    }

    /// Makes a repeatable call that goes ahead even if its ticket is dropped, and is retried in the
    /// background until it lands or `until` passes. The ticket still answers within the timeout, and
    /// `close` waits for the call.
    #[inline]
    pub(crate) fn insist(&self, request: Request, until: Instant) -> Ticket {
        self.inbox.insist(request, Insistence { until, then: None })
    }

    /// As [`insist`](Self::insist), and `then` hears how it ended at last, before the ticket does. `then`
    /// runs in the dispatcher, so it must be brief; it may make new calls.
    pub(crate) fn insist_then(
        &self,
        request: Request,
        until: Instant,
        then: impl FnOnce(Result<Answer>) + Send + 'static,
    ) -> Ticket {
        self.inbox.insist(request, Insistence { until, then: Some(Box::new(then)) })
    }

    /// Waits for up to one timeout until the layout is known and the login has been accepted.
    pub(crate) async fn ready(&self) -> Result<()> {
        self.topology.ready().await
    }

    /// Asks every primary whether it is there, within one timeout.
    pub(crate) async fn ping(&self) -> Result<()> {
        self.inbox.check_open()?;
        self.topology.ping().await
    }

    /// Passes the messages of `channel` to `hear` until the client closes or the future is dropped, and
    /// `None` whenever some may have been missed.
    pub(crate) fn subscribe<H>(&self, channel: &Key, hear: H) -> impl Future<Output = ()> + Send + use<H>
    where
        H: Fn(Option<&[u8]>) + Clone + Send + Sync + 'static,
    {
        let subscription = topology::subscribe(self.topology.clone(), channel.as_bytes().to_vec(), hear);
        let ended = self.inbox.ended.clone();
        async move { _ = ended.run_until_cancelled(subscription).await }
    }

    /// Tells `copies` of every change to a key under one of `prefixes`, for as long as the result lives.
    pub(crate) fn track(&self, prefixes: Vec<Vec<u8>>, copies: Arc<dyn Tracked>) -> Arc<Tracking> {
        let (tracking, is_first) = self.tracker.add(prefixes, copies);
        if is_first {
            let ended = self.inbox.ended.clone();
            self.runtime.spawn(ended.run_until_cancelled_owned(self.tracker.run(self.topology.clone())));
        }
        tracking
    }

    /// True once it is known that this is no Cluster, so that one command may name any keys.
    pub(crate) fn is_one_server(&self) -> bool {
        self.topology.is_one_server()
    }

    /// How many keys one command should name: a [page](Request::for_page), or one where there may be slots.
    pub(crate) fn page_length(&self) -> usize {
        if self.is_one_server() { PAGE } else { 1 }
    }

    /// Whether `close` has been called, which is how a loop that outlives outages knows to stop.
    pub(crate) fn is_closed(&self) -> bool {
        self.inbox.check_open().is_err()
    }

    /// Resolves once the client has closed, with the error that any call would get.
    pub(crate) async fn closed(&self) -> Error {
        self.inbox.ended.cancelled().await;
        inbox::closed()
    }

    /// Refuses new calls, and gives those under way one timeout to finish.
    pub(crate) async fn close(&self) {
        self.inbox.wind_down(Phase::Closing(Instant::now() + self.timeout()));
        self.inbox.ended.cancelled().await;
    }
}

async fn any_wrote(tickets: VecDeque<Ticket>) -> bool {
    for ticket in tickets {
        if ticket.await.err().is_none_or(|error| error.may_have_written()) {
            return true;
        }
    }
    false
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.inbox.wind_down(Phase::Orphaned);
    }
}
