//! The statistics of every client that reports them to Redis, which is what the dashboard shows.

use std::collections::BTreeMap;
use std::sync::Weak;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::client::{Client, Redkit};
use crate::codec;
use crate::engine::{Op, Reply, Request, lua};
use crate::error::Result;
use crate::key::Key;
use crate::observe::Stats;

const EVERY: Duration = Duration::from_secs(1);
const LASTS_MS: u64 = 5_000;

static REPORT: Op = Op::script(lua!("../lua/clock.lua", "report.lua")).shared_key();
static NOW: Op = Op::script(lua!("../lua/clock.lua", "now.lua")).shared_key().reads();
static PAGE: Op = Op::command("HSCAN").reads();

/// What one client last said of itself. See [`Redkit::fleet`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// `host:pid:id`, which is also how the tokens of its locks begin.
    pub client: String,
    /// How long it had been running. Rates come from the difference between two reports.
    pub uptime: Duration,
    /// Its statistics.
    pub stats: Stats,
}

impl Redkit {
    /// The latest report of each live client of this prefix that was made with
    /// [`Builder::report`](crate::Builder::report). It changes nothing, so the future can be dropped.
    ///
    /// ```no_run
    /// # async fn example(kit: &redkit::Redkit) -> redkit::Result<()> {
    /// for report in kit.fleet().await? {
    ///     println!("{} lost {} locks", report.client, report.stats.count("lock", "order", "lost"));
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn fleet(&self) -> Result<Vec<Report>> {
        let (engine, key) = (self.engine(), self.reports_key());
        let now = engine.call(Request::new(&NOW, key.clone()), |reply, key| reply.int(key)).await?;
        let mut reports = BTreeMap::new();
        let mut cursor = b"0".to_vec();
        loop {
            let page = engine.call(Request::new(&PAGE, key.clone()).arg(&cursor), Reply::list).await?;
            let [Reply::Bytes(next), Reply::List(fields)] = &page[..] else {
                return Err(Reply::unexpected(&key));
            };
            let live = fields.iter().skip(1).step_by(2).filter_map(|field| read_live(&key, field, now));
            reports.extend(live.map(|report| (report.client.clone(), report)));
            if next == b"0" {
                return Ok(reports.into_values().collect());
            }
            cursor.clone_from(next);
        }
    }

    fn reports_key(&self) -> Key {
        self.root().auxiliary("reports")
    }
}

fn read_live(key: &Key, field: &Reply, now: i64) -> Option<Report> {
    let Reply::Bytes(field) = field else { return None };
    let (deadline, json) = str::from_utf8(field).ok()?.split_once(' ')?;
    (deadline.parse::<i64>().ok()? > now).then(|| codec::decode(key, json.as_bytes()).ok())?
}

/// Reports once a second, for as long as the client lives and is open.
pub(crate) async fn keep_reporting(client: Weak<Client>) {
    let started = Instant::now();
    while let Some(kit) = Redkit::upgrade(&client).filter(|kit| !kit.engine().is_closed()) {
        let key = kit.reports_key();
        let report = Report { client: kit.signature(), uptime: started.elapsed(), stats: kit.stats() };
        let Ok(json) = codec::encode(&key, &report) else { return };
        let request = Request::new(&REPORT, key).batch_arg(LASTS_MS).payload(json).arg(&report.client);
        let sent = kit.engine().send(request.impatient());
        drop(kit);
        if let Err(error) = sent.await {
            tracing::debug!(%error, "a report was not stored");
        }
        tokio::time::sleep(EVERY).await;
    }
}
