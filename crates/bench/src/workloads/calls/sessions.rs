//! The store for tower-sessions.

use anyhow::Result;
use redis::Cmd;
use redkit::http::Sessions;
use sha2::{Digest, Sha256};
use time::OffsetDateTime;
use tower_sessions_core::SessionStore;
use tower_sessions_core::session::{Id, Record};

use super::{Call, TTL_MS, fresh, item};
use crate::link::{Link, set_if_absent};
use crate::trial::{Connect, Trial};
use crate::workloads::store::TTL;

impl Connect for Sessions {
    async fn connect(trial: &Trial) -> Result<Self> {
        Ok(Self::new(&trial.kit().await?, "session"))
    }
}

fn record(id: u64) -> Result<Record> {
    let data = [("user".to_owned(), serde_json::to_value(item(id))?)].into();
    Ok(Record { id: Id::default(), data, expiry_date: OffsetDateTime::now_utc() + TTL })
}

fn key(id: &Id) -> String {
    format!("bench:session:{:x}", Sha256::digest(id.0.to_le_bytes()))
}

async fn load(link: &Link, id: &Id) -> Result<Option<Record>> {
    let json: Option<Vec<u8>> = link.query(&Cmd::get(key(id))).await?;
    Ok(json.as_deref().map(serde_json::from_slice).transpose()?)
}

/// The store picks a session's id, so one step is its whole life.
pub fn calls() -> Vec<Call> {
    type Step = super::Step<Sessions, Link>;
    let life = step!(
        |store, id| {
            let mut record = record(id)?;
            store.create(&mut record).await?;
            record.data.insert("seen".to_owned(), true.into());
            store.save(&record).await?;
            let kept = store.load(&record.id).await?.is_some_and(|loaded| loaded.data == record.data);
            store.delete(&record.id).await?;
            kept && store.load(&record.id).await?.is_none()
        },
        |link, id| {
            let mut record = record(id)?;
            link.query::<()>(&set_if_absent(&key(&record.id), serde_json::to_vec(&record)?, TTL)).await?;
            record.data.insert("seen".to_owned(), true.into());
            let mut save = Cmd::set(key(&record.id), serde_json::to_vec(&record)?);
            link.query::<()>(save.arg("XX").arg("PX").arg(TTL_MS)).await?;
            let kept = load(link, &record.id).await?.is_some_and(|loaded| loaded.data == record.data);
            link.query::<()>(&Cmd::del(key(&record.id))).await?;
            kept && load(link, &record.id).await?.is_none()
        },
    );
    vec![fresh([&life]).call("session create, save, load, delete and miss")]
}
