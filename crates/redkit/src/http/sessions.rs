//! A store for tower-sessions.

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use tower_sessions_core::session::{Id, Record};
use tower_sessions_core::{SessionStore, session_store};

use crate::client::{Redkit, Scope};
use crate::codec;
use crate::engine::{Op, Reply, Request};
use crate::error::{Error, ErrorKind, Result};
use crate::key::{Key, Kind};
use crate::observe::Outcome;
use crate::span::{self, Span};

static LOAD: Op = Op::get();
/// Repeatable because its id is new: nobody else can have written there.
static CREATE: Op = Op::command("SET").repeatable().confirmed();
/// Confirmed, since taking the user out of a session is a logout too.
static SAVE: Op = Op::command("SET").confirmed();
/// Repeatable because an id is never used again.
static DELETE: Op = Op::command("UNLINK").repeatable().confirmed();

/// How long a logout that failed is tried again in the background.
const LOGOUT_PATIENCE: Duration = Duration::from_secs(600);

/// A store for [tower-sessions](https://docs.rs/tower-sessions) (feature `sessions`).
///
/// Redis holds only a SHA-256 of each session's id, so no cookie can be made from what is stored. Once a
/// session is deleted its id is dead for good, even if a slower request then saves it.
///
/// If a future is dropped, a logout goes ahead, and any other write may or may not have happened.
///
/// ```
/// use axum::{Router, routing::get};
/// use redkit::http::Sessions;
/// use tower_sessions::{Session, SessionManagerLayer};
///
/// async fn user(session: Session) -> String {
///     session.get("user").await.ok().flatten().unwrap_or_default()
/// }
///
/// fn app(kit: &redkit::Redkit) -> Router {
///     Router::new().route("/me", get(user)).layer(SessionManagerLayer::new(Sessions::new(kit, "session")))
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Sessions {
    scope: Scope,
}

/// A record without its id.
#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    #[serde(with = "time::serde::rfc3339")]
    expires: OffsetDateTime,
    data: Cow<'a, HashMap<String, serde_json::Value>>,
}

impl Sessions {
    /// The sessions called `name`, which are [values](Redkit::values) with hashed ids.
    pub fn new(kit: &Redkit, name: &str) -> Self {
        Self { scope: kit.scope(Kind::Value, name).hashed_ids() }
    }

    fn key(&self, id: &Id) -> Result<Key> {
        self.scope.key(&id.to_string())
    }

    fn storing(&self, op: &'static Op, record: &Record, ttl: Duration) -> Result<Request> {
        let key = self.key(&record.id)?;
        let stored = Stored { expires: record.expiry_date, data: Cow::Borrowed(&record.data) };
        let json = self.scope.encode(&key, &stored)?;
        Ok(Request::new(op, key).payload(json).arg("PX").arg(Span::positive("ttl", ttl)?))
    }
}

#[async_trait]
impl SessionStore for Sessions {
    async fn create(&self, record: &mut Record) -> session_store::Result<()> {
        // Always a new one: a handler that logs out and then leaves a message comes here with the old id.
        record.id = Id::default();
        let Some(ttl) = time_left(record) else { return Ok(()) };
        self.scope.write(|| self.storing(&CREATE, record, ttl)).await.map(drop).map_err(store_error)
    }

    async fn save(&self, record: &Record) -> session_store::Result<()> {
        let Some(ttl) = time_left(record) else { return self.delete(&record.id).await };
        let only_if_present = || Ok(self.storing(&SAVE, record, ttl)?.arg("XX"));
        self.scope.write(only_if_present).await.map(drop).map_err(store_error)
    }

    async fn load(&self, id: &Id) -> session_store::Result<Option<Record>> {
        let read = |reply: Reply, key: &Key| {
            let Some(json) = reply.bytes(key)? else { return Ok(None) };
            let Stored { expires, data } = codec::decode(key, &json)?;
            Ok(Some(Record { id: *id, data: data.into_owned(), expiry_date: expires }))
        };
        let (engine, began) = (self.scope.engine(), Instant::now());
        let loaded = async {
            let key = self.key(id)?;
            engine.mandate().check(&key, began, false).await?;
            engine.call(Request::new(&LOAD, key), read).await
        };
        self.scope.meter().timer_from(began).finish(loaded.await, Outcome::found).map_err(store_error)
    }

    async fn delete(&self, id: &Id) -> session_store::Result<()> {
        let timer = self.scope.meter().timer();
        let deleted = async {
            let request = Request::new(&DELETE, self.key(id)?);
            self.scope.engine().insist(request, Instant::now() + LOGOUT_PATIENCE).await?;
            self.scope.engine().mandate().handover().await;
            Ok(())
        };
        timer.finish(deleted.await, |()| Outcome::Done).map_err(store_error)
    }
}

/// `None` if the record has expired. Its date was made from this machine's clock, so it is read by it too.
fn time_left(record: &Record) -> Option<Duration> {
    let left = Duration::try_from(record.expiry_date - OffsetDateTime::now_utc()).ok()?;
    (!left.is_zero()).then(|| left.min(span::LONGEST))
}

fn store_error(error: Error) -> session_store::Error {
    match error.kind() {
        ErrorKind::Encode => session_store::Error::Encode(error.to_string()),
        ErrorKind::Decode => session_store::Error::Decode(error.to_string()),
        _ => session_store::Error::Backend(error.to_string()),
    }
}
