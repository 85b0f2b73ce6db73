//! Which requests a fault applies to, and the handle that keeps it in force.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::watch;

use crate::wait::PATIENCE;
use crate::{Node, within};

/// A command that a client sent through a [`Proxy`](super::Proxy).
#[derive(Clone)]
pub struct Request {
    /// The command's name, in capitals.
    pub command: String,
    /// What follows the name.
    pub args: Vec<Bytes>,
    /// The [`port`](Node::port) of the server it was for.
    pub port: u16,
    /// The same for all requests of one connection.
    pub connection: u64,
    /// When the proxy read it.
    pub at: Instant,
}

impl Request {
    /// Whether an argument, other than a script's source, contains `text`.
    pub fn contains(&self, text: &str) -> bool {
        let source = usize::from(matches!(self.command.as_str(), "EVAL" | "EVAL_RO"));
        self.args.iter().skip(source).any(|arg| String::from_utf8_lossy(arg).contains(text))
    }

    /// Whether it runs a script, by source or by hash.
    pub fn is_script(&self) -> bool {
        self.command.starts_with("EVAL")
    }

    /// The whole command, to send it again: `node.run(request.words())`.
    pub fn words(&self) -> Vec<Vec<u8>> {
        let args = self.args.iter().map(|arg| arg.to_vec());
        std::iter::once(self.command.clone().into_bytes()).chain(args).collect()
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.command)?;
        self.args.iter().take(12).try_for_each(|arg| write!(f, " {:.60}", arg.escape_ascii().to_string()))
    }
}

/// A choice of requests. A plain string converts to [`Match::text`].
#[derive(Clone)]
pub struct Match(Arc<dyn Fn(&Request) -> bool + Send + Sync>);

impl Match {
    /// The requests for which `test` holds.
    pub fn when(test: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Match {
        Match(Arc::new(test))
    }

    /// Every request, handshakes and probes included.
    pub fn any() -> Match {
        Match::when(|_| true)
    }

    /// The requests that [contain](Request::contains) `text`.
    pub fn text(text: impl Into<String>) -> Match {
        let text = text.into();
        Match::when(move |request| request.contains(&text))
    }

    /// The requests with this command name.
    pub fn command(name: &str) -> Match {
        let name = name.to_uppercase();
        Match::when(move |request| request.command == name)
    }

    /// The requests for one server.
    pub fn node(node: &Node) -> Match {
        let port = node.port();
        Match::when(move |request| request.port == port)
    }

    /// The requests that also match `other`.
    pub fn and(self, other: impl Into<Match>) -> Match {
        let other = other.into();
        Match::when(move |request| self.0(request) && other.0(request))
    }
}

impl From<&str> for Match {
    fn from(text: &str) -> Match {
        Match::text(text)
    }
}

impl From<&String> for Match {
    fn from(text: &String) -> Match {
        Match::text(text)
    }
}

impl From<String> for Match {
    fn from(text: String) -> Match {
        Match::text(text)
    }
}

impl fmt::Debug for Match {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Match")
    }
}

/// What a rule looks at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    Request,
    Reply,
    /// Matched as a request named `PUSH` whose one argument is the whole frame.
    Push,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    Record,
    Close,
    Hold,
    Delay(Duration),
    Discard,
}

#[derive(Debug)]
pub(super) struct Armed {
    stage: Stage,
    pub(super) action: Action,
    matching: Match,
    most_hits: usize,
    since: Instant,
    state: watch::Sender<State>,
}

#[derive(Debug, Default)]
struct State {
    hits: Vec<Request>,
    lifted: bool,
}

impl Armed {
    pub(super) fn new(stage: Stage, action: Action, matching: Match, most_hits: usize) -> Armed {
        Armed { stage, action, matching, most_hits, since: Instant::now(), state: watch::Sender::default() }
    }

    /// Counts a hit if the rule applies to `request`.
    pub(super) fn strikes(&self, stage: Stage, request: &Request) -> bool {
        let matches = stage == self.stage && request.at >= self.since && self.matching.0(request);
        matches
            && self.state.send_if_modified(|state| {
                let in_force = !state.lifted && state.hits.len() < self.most_hits;
                state.hits.extend(in_force.then(|| request.clone()));
                in_force
            })
    }

    pub(super) fn is_lifted(&self) -> bool {
        self.state.borrow().lifted
    }

    pub(super) async fn lifted(&self) {
        let _ = self.state.subscribe().wait_for(|state| state.lifted).await;
    }
}

/// A fault or a recording. It applies to requests sent from now on, until it is released or dropped.
#[derive(Debug)]
#[must_use = "a rule ends when it is dropped"]
pub struct Rule(pub(super) Arc<Armed>);

impl Rule {
    /// How many times it has applied.
    pub fn hits(&self) -> usize {
        self.0.state.borrow().hits.len()
    }

    /// The requests it has applied to, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.0.state.borrow().hits.clone()
    }

    /// Waits until it has applied at least once.
    pub async fn hit(&self) {
        let mut state = self.0.state.subscribe();
        let hit = async { drop(state.wait_for(|state| !state.hits.is_empty()).await) };
        within(PATIENCE, "a request matches the rule", hit).await;
    }

    /// Ends the rule, and lets through whatever it holds.
    pub fn release(&self) {
        self.0.state.send_modify(|state| state.lifted = true);
    }
}

impl Drop for Rule {
    fn drop(&mut self) {
        self.release();
    }
}
