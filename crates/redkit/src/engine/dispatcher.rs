//! The one task that owns every queue, connection and deadline of a client.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::time::Sleep;

use super::entry::Entry;
use super::fates::Fates;
use super::inbox::{Arrival, Inbox, Phase, closed};
use super::router::Router;
use super::rules::Rules;
use crate::observe::Observer;
use crate::topology::{Topology, View};

/// A sweep looks at every waiting call, so sweeps are kept this far apart.
const SWEEP_GAP: Duration = Duration::from_millis(2);

pub(super) struct Dispatcher {
    inbox: Arc<Inbox>,
    /// Empty between rounds; kept for its capacity.
    arrivals: Vec<Arrival>,
    views: BoxStream<'static, View>,
    observer: Arc<Observer>,
    router: Router,
    fates: Fates,
    /// The only timer. It is set for the earliest deadline, so a healthy client sets it once a timeout.
    timer: Pin<Box<Sleep>>,
    timer_set_for: Option<Instant>,
    last_sweep: Instant,
}

impl Dispatcher {
    pub(super) fn new(
        inbox: Arc<Inbox>,
        topology: Arc<Topology>,
        observer: Arc<Observer>,
        rules: Rules,
    ) -> Self {
        let views = stream::unfold(topology.view(), |mut view| async move {
            view.changed().await.ok()?;
            let latest = view.borrow_and_update().clone();
            Some((latest, view))
        });
        Self {
            inbox,
            arrivals: Vec::new(),
            views: views.fuse().boxed(),
            observer,
            router: Router::new(topology, rules),
            fates: Fates::new(),
            timer: Box::pin(tokio::time::sleep(Duration::ZERO)),
            timer_set_for: None,
            last_sweep: Instant::now(),
        }
    }

    pub(super) async fn run(mut self) {
        // Tokio's budget could put off a flight's first poll, and so let a later flight overtake it.
        tokio::task::unconstrained(std::future::poll_fn(|cx| self.round(cx))).await;
    }

    /// Sends what has arrived, then lands at most one flight on each link. Before the next lands, the
    /// callers of this one get to run and their next calls get to leave, so the server is never left
    /// idle while the client works through a pile of replies.
    fn round(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let phase = self.inbox.collect(&mut self.arrivals, cx.waker());
        self.fates.now = Instant::now();
        while let Poll::Ready(Some(view)) = self.views.poll_next_unpin(cx) {
            self.router.follow(view, &mut self.fates);
        }
        self.router.reroute(&mut self.fates);
        self.take_in();

        let Self { router: Router { stations, rules, .. }, fates, .. } = self;
        let mut more_to_do = false;
        for (place, station) in stations.iter_mut().enumerate() {
            for link in &mut station.links {
                link.launch(place, rules, fates, cx);
                more_to_do |= link.land(rules, fates, cx) && !link.is_idle();
            }
        }
        if let Phase::Closing(limit) = phase {
            self.fates.wake_by(limit);
        }
        more_to_do |= self.keep_time(cx);
        self.fates.hand_back_room(&self.inbox);

        let is_late = matches!(phase, Phase::Closing(limit) if limit <= self.fates.now);
        if is_late || phase != Phase::Open && self.fates.unfinished == 0 && self.inbox.close_if_empty() {
            return Poll::Ready(());
        }
        if more_to_do || self.fates.has_news() {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    fn take_in(&mut self) {
        let deadline = self.fates.now + self.router.rules.settings.timeout;
        self.observer.saw_calls(&self.arrivals, |arrival| &arrival.call.request.key, self.fates.now);
        self.fates.unfinished += self.arrivals.len();
        for arrival in self.arrivals.drain(..) {
            self.router.route(Entry::new(arrival, deadline), &mut self.fates);
        }
    }

    /// Sweeps if the alarm is due, or else sees that the timer is set for it. True if it swept.
    fn keep_time(&mut self, cx: &mut Context<'_>) -> bool {
        let Some(alarm) = self.fates.alarm.map(|alarm| alarm.max(self.last_sweep + SWEEP_GAP)) else {
            return false;
        };
        if alarm > self.fates.now {
            if self.timer_set_for.replace(alarm) != Some(alarm) {
                self.timer.as_mut().reset(alarm.into());
            }
            if self.timer.poll_unpin(cx).is_pending() {
                return false;
            }
        }
        (self.fates.alarm, self.timer_set_for, self.last_sweep) = (None, None, self.fates.now);
        self.fates.resume_paused();
        self.router.sweep(&mut self.fates);
        true
    }
}

// Also runs when the runtime shuts down, so that callers on another runtime are not left waiting.
impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.arrivals = self.inbox.close();
        self.take_in();
        self.router.stop(&closed(), &mut self.fates);
        self.fates.give_up_all(&closed());
        self.inbox.ended.cancel();
    }
}
