//! Adding the clients' reports up into what the page shows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::{Instant, SystemTime};

use futures_util::future::join_all;
use parking_lot::Mutex;
use redkit::{CallStats, Latency, Redkit, Report};
use serde::Serialize;

const SECONDS_CHARTED: usize = 180;
const LISTED: usize = 8;

#[derive(Default, Serialize)]
pub struct Overview {
    prefix: String,
    /// Why some or all of the figures are not fresh.
    trouble: Option<String>,
    clients: usize,
    history: VecDeque<Point>,
    names: Vec<Name>,
    hot_keys: Vec<(String, u64)>,
    big_values: Vec<(String, u64)>,
    /// Jobs ready, delayed, running and dead.
    queues: Vec<(String, [u64; 4])>,
}

#[derive(Serialize)]
struct Point {
    at: f64,
    #[serde(flatten)]
    pace: Pace,
}

#[derive(Serialize)]
struct Name {
    pattern: String,
    name: String,
    /// Calls by outcome, since each live client started.
    totals: BTreeMap<String, u64>,
    errors: BTreeMap<String, u64>,
    #[serde(flatten)]
    pace: Pace,
}

/// Rates are a second, and latencies in microseconds.
#[derive(Serialize)]
struct Pace {
    call_rate: f64,
    error_rate: f64,
    p50: Option<u128>,
    p99: Option<u128>,
}

impl Pace {
    fn of<'a>(rows: impl Iterator<Item = &'a Row>) -> Self {
        let (mut call_rate, mut error_rate, mut latency) = (0.0, 0.0, Latency::default());
        for row in rows {
            call_rate += row.rate;
            error_rate += if row.stats.is_error { row.rate } else { 0.0 };
            latency.add(&row.recent);
        }
        let quantile = |share| latency.quantile(share).map(|time| time.as_micros());
        Self { call_rate, error_rate, p50: quantile(0.5), p99: quantile(0.99) }
    }
}

impl Overview {
    pub fn new(prefix: &str) -> Self {
        Self { prefix: prefix.to_owned(), ..Self::default() }
    }
}

/// One client's calls of one name and outcome, with what changed between its last two reports.
struct Row {
    stats: CallStats,
    rate: f64,
    recent: Latency,
}

struct Client {
    report: Report,
    rows: Vec<Row>,
    heard: Instant,
}

impl Client {
    fn new(report: Report, earlier: Option<&Report>) -> Self {
        let id = |row: &CallStats| (row.pattern.clone(), row.name.clone(), row.outcome.clone());
        let before: HashMap<_, _> =
            earlier.iter().flat_map(|earlier| &earlier.stats.calls).map(|row| (id(row), row)).collect();
        let seconds = report.uptime.saturating_sub(earlier.map(|earlier| earlier.uptime).unwrap_or_default());
        let row = |stats: &CallStats| {
            let before = before.get(&id(stats));
            let calls = stats.count.saturating_sub(before.map_or(0, |before| before.count));
            let recent =
                before.map_or_else(|| stats.latency.clone(), |before| stats.latency.since(&before.latency));
            Row { stats: stats.clone(), rate: calls as f64 / seconds.as_secs_f64().max(1.0), recent }
        };
        Self { rows: report.stats.calls.iter().map(row).collect(), report, heard: Instant::now() }
    }
}

pub struct Observatory<'a> {
    kit: &'a Redkit,
    clients: HashMap<String, Client>,
}

impl<'a> Observatory<'a> {
    pub fn new(kit: &'a Redkit) -> Self {
        Self { kit, clients: HashMap::new() }
    }

    pub async fn update(&mut self, overview: &Mutex<Overview>) {
        let trouble = self.look(overview).await.err().map(|error| error.to_string());
        overview.lock().trouble = trouble;
    }

    async fn look(&mut self, overview: &Mutex<Overview>) -> redkit::Result<()> {
        let reports = self.kit.fleet().await?;
        let mut known = std::mem::take(&mut self.clients);
        for report in reports {
            let client = match known.remove(&report.client) {
                Some(client) if client.report.uptime == report.uptime => client,
                earlier => Client::new(report, earlier.as_ref().map(|client| &client.report)),
            };
            self.clients.insert(client.report.client.clone(), client);
        }
        // A client that has missed two reports has stopped, and so have its calls.
        for client in self.clients.values_mut().filter(|client| client.heard.elapsed().as_secs() >= 2) {
            client.rows.iter_mut().for_each(|row| (row.rate, row.recent) = Default::default());
        }
        let names = self.names();
        let queues = names.iter().filter(|name| name.pattern == "queue").map(async |name| {
            let depth = self.kit.queue::<()>(&name.name).depth().await?;
            redkit::Result::Ok((name.name.clone(), [depth.ready, depth.delayed, depth.running, depth.dead]))
        });
        let depths = join_all(queues).await;
        // A queue that cannot be read is told of, and does not hold up the other figures.
        let queues = depths.iter().flatten().cloned().collect();
        let stats = || self.clients.values().map(|client| &client.report.stats);
        let hot_keys = stats().flat_map(|stats| &stats.hot_keys).map(|hot| (&hot.key, hot.calls));
        let big_values = stats().flat_map(|stats| &stats.big_values).map(|big| (&big.key, big.bytes));

        let mut overview = overview.lock();
        let at = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        overview.history.push_back(Point { at, pace: Pace::of(self.rows()) });
        if overview.history.len() > SECONDS_CHARTED {
            overview.history.pop_front();
        }
        (overview.clients, overview.names, overview.queues) = (self.clients.len(), names, queues);
        (overview.hot_keys, overview.big_values) =
            (top(hot_keys, u64::saturating_add), top(big_values, u64::max));
        depths.into_iter().try_for_each(|depth| depth.map(drop))
    }

    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.clients.values().flat_map(|client| &client.rows)
    }

    fn names(&self) -> Vec<Name> {
        let mut names = BTreeMap::<_, Vec<_>>::new();
        self.rows().for_each(|row| names.entry((&row.stats.pattern, &row.stats.name)).or_default().push(row));
        let name = |((pattern, name), rows): ((&String, &String), Vec<&Row>)| {
            let [mut totals, mut errors] = [BTreeMap::<_, u64>::new(), BTreeMap::new()];
            for Row { stats, .. } in &rows {
                let sum = if stats.is_error { &mut errors } else { &mut totals }
                    .entry(stats.outcome.clone())
                    .or_default();
                *sum = sum.saturating_add(stats.count);
            }
            Name {
                pattern: pattern.clone(),
                name: name.clone(),
                totals,
                errors,
                pace: Pace::of(rows.into_iter()),
            }
        };
        names.into_iter().map(name).collect()
    }
}

fn top<'a>(
    figures: impl Iterator<Item = (&'a String, u64)>,
    combine: fn(u64, u64) -> u64,
) -> Vec<(String, u64)> {
    let mut keys = BTreeMap::<_, u64>::new();
    figures.for_each(|(key, figure)| {
        _ = keys.entry(key).and_modify(|all| *all = combine(*all, figure)).or_insert(figure)
    });
    let mut keys: Vec<_> = keys.into_iter().map(|(key, figure)| (key.clone(), figure)).collect();
    keys.sort_by_key(|(_, figure)| Reverse(*figure));
    keys.truncate(LISTED);
    keys
}
