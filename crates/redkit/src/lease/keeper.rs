//! The one task that renews all of a client's leases.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::stream::{FuturesUnordered, StreamExt};
use parking_lot::Mutex;
use slab::Slab;
use tokio::sync::Notify;

use super::held::Tenure;
use super::{Runtime, Terms};
use crate::engine::{Answer, Request};
use crate::error::Result;

/// Renewals under way at once, so that a great many leases do not run into their own timeout.
const MOST_RENEWING: usize = 8192;

type AnyTenure = Arc<Tenure<dyn Terms>>;

#[derive(Default)]
pub(super) struct Keeper {
    book: Mutex<Book>,
    /// Rung when a lease falls due before `Book::alarm`.
    bell: Notify,
}

#[derive(Default)]
struct Book {
    leases: Slab<Kept>,
    alarm: Option<Instant>,
}

struct Kept {
    tenure: AnyTenure,
    /// `None` while a renewal is under way, and once the lease is lost.
    window: Option<Window>,
}

/// When a lease is renewed. The span lets leases that were taken at nearly the same time go together.
#[derive(Clone, Copy)]
struct Window {
    earliest: Instant,
    latest: Instant,
}

impl Window {
    /// Ends at a third of the lease.
    fn after(sent: Instant, tenure: &AnyTenure) -> Self {
        let millis = tenure.terms.length().millis();
        Self {
            earliest: sent + Duration::from_micros(millis * 300),
            latest: sent + Duration::from_micros(millis * 333),
        }
    }

    fn soon(tenure: &AnyTenure) -> Self {
        let soon = Instant::now() + (tenure.terms.length().duration() / 20).min(Duration::from_millis(100));
        Self { earliest: soon, latest: soon + Duration::from_millis(10) }
    }
}

impl Book {
    /// Places are used again, so the one there now may be another lease.
    fn kept(&mut self, place: usize, tenure: &AnyTenure) -> Option<&mut Kept> {
        self.leases.get_mut(place).filter(|kept| Arc::ptr_eq(&kept.tenure, tenure))
    }

    /// True if that brings the alarm forward.
    fn wake_by(&mut self, moment: Instant) -> bool {
        let sooner = self.alarm.is_none_or(|alarm| moment < alarm);
        if sooner {
            self.alarm = Some(moment);
        }
        sooner
    }
}

impl Keeper {
    pub(super) fn keep(&self, tenure: AnyTenure) -> usize {
        let window = Window::after(tenure.trust.origin(), &tenure);
        let mut book = self.book.lock();
        if book.wake_by(window.latest) {
            self.bell.notify_one();
        }
        book.leases.insert(Kept { tenure, window: Some(window) })
    }

    pub(super) fn forget(&self, place: usize) {
        self.book.lock().leases.try_remove(place);
    }

    pub(super) async fn run(self: Arc<Self>, runtime: Weak<Runtime>) {
        let mut due = VecDeque::new();
        let mut renewing = FuturesUnordered::new();
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        loop {
            while renewing.len() < MOST_RENEWING
                && let Some((place, tenure)) = due.pop_front()
                && let Some(runtime) = runtime.upgrade()
            {
                if let Some(request) = self.renewal(place, &tenure) {
                    let ticket = runtime.engine.send(request);
                    renewing.push(async move { (place, tenure, ticket.await) });
                }
            }
            let alarm = self.book.lock().alarm.map(tokio::time::Instant::from);
            if let Some(alarm) = alarm.filter(|&alarm| alarm != timer.deadline()) {
                timer.as_mut().reset(alarm);
            }
            tokio::select! {
                () = self.bell.notified() => {}
                () = &mut timer, if alarm.is_some() => due.extend(self.take_due()),
                Some((place, tenure, answer)) = renewing.next() => self.note(place, &tenure, answer),
            }
        }
    }

    fn take_due(&self) -> Vec<(usize, AnyTenure)> {
        let (mut due, now) = (Vec::new(), Instant::now());
        let mut book = self.book.lock();
        for (place, kept) in &mut book.leases {
            if kept.window.take_if(|window| window.earliest <= now).is_some() {
                due.push((place, kept.tenure.clone()));
            }
        }
        book.alarm = book.leases.iter().filter_map(|(_, kept)| Some(kept.window?.latest)).min();
        due
    }

    /// The call that renews a lease, unless it has ended or is lost.
    fn renewal(&self, place: usize, tenure: &AnyTenure) -> Option<Request> {
        self.book.lock().kept(place, tenure)?;
        if !tenure.trust.holds_at(Instant::now()) {
            lose(tenure, "it could not be renewed in time");
            return None;
        }
        if tenure.is_parked.load(Relaxed) {
            self.plan(place, tenure, Window::soon(tenure));
            return None;
        }
        Some(tenure.terms.renew())
    }

    fn note(&self, place: usize, tenure: &AnyTenure, answer: Result<Answer>) {
        let length = tenure.terms.length();
        let window = match answer {
            Ok(answer) if !answer.reply.is_yes() => Err("its key is gone, or is someone else's"),
            Ok(answer) if tenure.trust.extend(answer.sent, length) => Ok(Window::after(answer.sent, tenure)),
            Ok(_) => Err("its renewal was confirmed too late"),
            Err(error) => {
                tracing::debug!(%error, "a renewal failed");
                Ok(Window::soon(tenure))
            }
        };
        match window {
            Ok(window) => self.plan(place, tenure, window),
            Err(why) if self.book.lock().kept(place, tenure).is_some() => lose(tenure, why),
            Err(_) => {}
        }
    }

    fn plan(&self, place: usize, tenure: &AnyTenure, window: Window) {
        let mut book = self.book.lock();
        if let Some(kept) = book.kept(place, tenure) {
            kept.window = Some(window);
            book.wake_by(window.latest);
        }
    }
}

fn lose(tenure: &AnyTenure, why: &str) {
    tenure.trust.end();
    tracing::warn!(key = %tenure.terms.key(), "a lease was lost: {why}");
}
