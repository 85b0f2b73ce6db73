//! Following a service through its sentinels. All are heard, and the newest configuration wins, so that
//! one that is dead or cut off misleads nobody.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::Value;
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinSet;

use super::target::Sentinels;
use super::{Address, Board, Connection, Connector, Mandate, POLL_GAP, View, next_look, server_words};
use crate::error::{Error, ErrorKind, Result};

/// The leader announces a promotion some time before it announces the switch.
const EVENTS: [&str; 2] = ["+promoted-slave", "+switch-master"];

/// How soon before the mandate ends the replicas are asked. The sentinels renew it earlier if they can.
const LAST_CALL: Duration = Duration::from_millis(300);

type Fields = HashMap<String, String>;

#[derive(Clone)]
struct Opinion {
    epoch: u64,
    primary: Address,
    /// How many working replicas the sentinel takes that primary to have.
    replicas: usize,
    /// And how many it lists, working or not.
    listed_replicas: usize,
    /// Those that it has not given up on.
    hopefuls: Vec<Address>,
    /// For how long, at least, the sentinel has named it.
    age: Duration,
    asked: Instant,
}

pub(super) async fn follow(sentinels: Sentinels, prefix: String, mut board: Board) {
    let sentinels = Arc::new(sentinels);
    let (report, mut reports) = mpsc::channel(sentinels.addresses.len().max(1));
    let mut listeners = JoinSet::new();
    for address in sentinels.addresses.clone() {
        let listener = Listener {
            address,
            sentinels: sentinels.clone(),
            connector: board.connector.clone(),
            report: report.clone(),
        };
        listeners.spawn(listener.run(board.doubts.clone()));
    }
    listeners.spawn(ask_replicas(board.publish.subscribe(), board.mandate.clone(), prefix));
    let mut opinions: HashMap<_, Result<Opinion>> = HashMap::new();
    let mut followed: Option<Opinion> = None;
    while let Some((sentinel, opinion)) = reports.recv().await {
        // A sentinel that was late to hear of a successor has vouched for the old primary until then.
        if let Ok(new) = &opinion
            && !matches!(opinions.get(&sentinel), Some(Ok(old)) if old.primary == new.primary)
        {
            board.mandate.note_successor(new.age);
        }
        opinions.insert(sentinel, opinion);
        let newest = opinions.values().flatten().max_by_key(|opinion| opinion.epoch);
        let all_heard = opinions.len() >= sentinels.addresses.len();
        let Some(newest) = newest else {
            // A wrong password says more than a dead sentinel does.
            let errors = opinions.values().filter_map(|opinion| opinion.as_ref().err());
            let telling = errors.max_by_key(|error| error.kind() == ErrorKind::Refused).cloned();
            let hopeful = |error: Error| error.with_kind(ErrorKind::Unavailable);
            telling
                .into_iter()
                .for_each(|error| board.post_failure(if all_heard { error } else { hopeful(error) }));
            continue;
        };
        // An older epoch is believed only from all of them: then the sentinels were set up anew.
        let unanimous = all_heard && opinions.values().all(Result::is_ok);
        let is_news = |old: &Opinion| newest.epoch >= old.epoch || newest.primary == old.primary || unanimous;
        if followed.as_ref().is_none_or(is_news) {
            let node = board.node(&newest.primary);
            // Sentinels see a replica as away while they promote it, which a new client must not miss.
            if newest.replicas > 0 || followed.is_none() && node.has_heir_among(&newest.hopefuls).await {
                node.health().expect_replica();
            }
            board.post(vec![node.clone()], None);
            // A minority may be cut off together with a primary that the others have replaced.
            let agreeing = opinions.values().flatten().filter(|opinion| opinion.primary == newest.primary);
            let mut asked: Vec<_> = agreeing.map(|opinion| opinion.asked).collect();
            asked.sort_unstable();
            if let Some(&asked) = asked.iter().rev().nth(sentinels.addresses.len() / 2) {
                node.health().candidates = newest.replicas;
                board.vouch(asked);
            } else if node.health().candidates == 0 {
                // A replica that is away for the minority may be the one that the others have promoted.
                node.health().candidates = newest.listed_replicas;
            }
            followed = Some(newest.clone());
        }
    }
}

/// Keeps the mandate going while most sentinels are away: a replica that still follows the primary has
/// not been promoted.
async fn ask_replicas(view: watch::Receiver<View>, mandate: Arc<Mandate>, prefix: String) {
    let channel = format!("{prefix}:aux:confirm");
    tokio::time::sleep(POLL_GAP).await;
    loop {
        tokio::time::sleep(POLL_GAP).await;
        let asked = Instant::now();
        let primary = view.borrow().as_ref().ok().and_then(|routes| routes.primaries.first().cloned());
        if let Some(primary) = primary.filter(|_| !mandate.covers(asked + LAST_CALL))
            && primary.is_still_followed(&channel).await
        {
            mandate.renew(asked);
        }
    }
}

struct Listener {
    address: Address,
    sentinels: Arc<Sentinels>,
    connector: Arc<Connector>,
    report: mpsc::Sender<(Address, Result<Opinion>)>,
}

impl Listener {
    async fn run(self, mut doubts: watch::Receiver<()>) {
        let event = Arc::new(Notify::new());
        let mut connection = None;
        loop {
            let opinion = self.connector.in_time(&self.address, self.ask(&mut connection, &event)).await;
            let failed = opinion.is_err();
            if failed {
                connection = None;
            }
            if self.report.send((self.address.clone(), opinion)).await.is_err() {
                return;
            }
            tokio::select! {
                _ = next_look(&mut doubts, failed) => {}
                () = event.notified(), if !failed => {}
            }
        }
    }

    async fn ask(&self, connection: &mut Option<Connection>, event: &Arc<Notify>) -> Result<Opinion> {
        let (service, asked) = (&self.sentinels.service, Instant::now());
        let mut commands = redis::pipe();
        commands.cmd("SENTINEL").arg("MASTER").arg(service);
        // During a failover only this command names the new primary.
        commands.cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(service);
        commands.cmd("SENTINEL").arg("REPLICAS").arg(service);
        let connection = match connection {
            Some(connection) => connection,
            None => {
                let event = event.clone();
                let pushes = Box::new(move |_| event.notify_one());
                for channel in EVENTS {
                    commands.cmd("SUBSCRIBE").arg(channel);
                }
                let login = self.sentinels.login.clone();
                connection.insert(self.connector.open_as(login, &self.address, Some(pushes)).await?)
            }
        };
        let refusal =
            |words: &str| Error::refused(format_args!("sentinel {} on {service:?}: {words}", self.address));
        match connection.send(commands).await?.as_slice() {
            [Value::ServerError(error), ..] => Err(refusal(&server_words(error))),
            [details, primary, replicas, ..] => {
                self.read(details, primary, replicas, asked).ok_or_else(|| refusal("no primary is known"))
            }
            _ => Err(refusal("no reply")),
        }
    }

    fn read(&self, details: &Value, primary: &Value, replicas: &Value, asked: Instant) -> Option<Opinion> {
        let details: Fields = redis::from_redis_value_ref(details).ok()?;
        let (host, port): (String, u16) = redis::from_redis_value_ref(primary).ok()?;
        let epoch = details.get("config-epoch")?.parse().ok()?;
        // Between a promotion and the switch, the details and the replicas are still the old primary's.
        let is_current = *details.get("ip")? == host && details.get("port")?.parse() == Ok(port);
        let listed = replicas.as_sequence().filter(|_| is_current).unwrap_or_default().iter();
        let listed: Vec<Fields> = listed.filter_map(|one| redis::from_redis_value_ref(one).ok()).collect();
        let (listed_replicas, replicas) = (listed.len(), listed.iter().filter(|one| is_working(one)).count());
        let address =
            |one: &Fields| Some(self.address.announced(one.get("ip")?, one.get("port")?.parse().ok()?));
        let hopefuls = listed.iter().filter(|one| !has_flag(one, "s_down")).filter_map(address).collect();
        let age = match details.get("role-reported-time").and_then(|millis| millis.parse().ok()) {
            // No failover has ever happened.
            _ if is_current && epoch == 0 => Duration::MAX,
            Some(millis) if is_current => Duration::from_millis(millis),
            _ => Duration::ZERO,
        };
        Some(Opinion {
            epoch,
            primary: self.address.announced(&host, port),
            replicas,
            listed_replicas,
            hopefuls,
            age,
            asked,
        })
    }
}

fn is_working(replica: &Fields) -> bool {
    let is_away = has_flag(replica, "s_down") || has_flag(replica, "disconnected");
    replica.get("master-link-status").is_some_and(|status| status == "ok") && !is_away
}

fn has_flag(replica: &Fields, wanted: &str) -> bool {
    replica.get("flags").is_some_and(|flags| flags.split(',').any(|flag| flag == wanted))
}
