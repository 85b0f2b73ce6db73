//! What happens to one client process, or to its link.

use std::time::Duration;

use redkit_cli::sale::{Plan, Worker};
use rig::{Deployment, Match, Proxy};

use crate::schedule::Schedule;

/// Both shorter and longer than a lease, and than a timeout.
pub const OUTAGE_MS: std::ops::Range<u64> = 100..2_500;

/// What the keys of each pattern contain.
const PATTERNS: [&str; 8] =
    [":lock:", ":idempotency:", ":cache:", ":limit:", ":stock:", ":queue:", ":semaphore:", ":rwlock:"];

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    KillClient,
    PauseClient,
    CutLink,
    SilenceLink,
    DelayRequests,
    DelayReplies,
    DropReplies,
    DropRequests,
    CutSubscription,
}

pub struct Client {
    plan: Plan,
    proxy: Proxy,
    worker: Worker,
}

impl Client {
    pub async fn start(servers: &Deployment, plan: Plan) -> anyhow::Result<Self> {
        let proxy = Proxy::new(servers);
        let plan = Plan { url: proxy.url(), ..plan };
        Ok(Self { worker: Worker::start(&plan).await?, plan, proxy })
    }

    pub fn into_parts(self) -> (Worker, Proxy) {
        (self.worker, self.proxy)
    }
}

pub async fn run(schedule: &mut Schedule<Fault>, clients: &mut [Client]) -> anyhow::Result<()> {
    use Fault::*;
    let faults = [
        KillClient,
        PauseClient,
        CutLink,
        SilenceLink,
        DelayRequests,
        DelayReplies,
        DropReplies,
        DropRequests,
        CutSubscription,
    ];
    while let Some(fault) = schedule.next(&faults, 50..500).await {
        let Client { plan, proxy, worker } = &mut clients[schedule.dice.usize(..clients.len())];
        let delay = Duration::from_millis(schedule.dice.u64(10..700));
        let mut rules = Vec::new();
        match fault {
            KillClient => *worker = Worker::start(plan).await?,
            PauseClient => worker.pause()?,
            CutLink => proxy.cut(),
            SilenceLink => proxy.swallow(),
            DelayRequests => rules.push(proxy.delay_requests(Match::any(), delay)),
            DelayReplies => rules.push(proxy.delay_replies(Match::any(), delay)),
            DropReplies => rules.extend(PATTERNS.map(|pattern| proxy.drop_reply(pattern))),
            DropRequests => rules.extend(PATTERNS.map(|pattern| proxy.drop_request(pattern))),
            CutSubscription => rules.push(proxy.cut_subscribers()),
        }
        schedule.wait(OUTAGE_MS).await;
        rules.iter().for_each(|rule| rule.release());
        proxy.restore();
        worker.resume()?;
    }
    Ok(())
}
