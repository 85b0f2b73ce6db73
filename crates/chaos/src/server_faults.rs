//! What happens to the servers. None of it loses data that a replica or the disk had.

use std::time::Duration;

use redkit_cli::sale::{Event, Sale, now};
use rig::{Deployment, Topology};

use crate::PREFIX;
use crate::client_faults::OUTAGE_MS;
use crate::schedule::Schedule;

/// Time for every client, even a paused one, to see the new primary and its replica. A second failover
/// before that could lose writes that had no replica to wait for.
const SETTLING: Duration = Duration::from_millis(OUTAGE_MS.end + 1_500);

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    FlushScripts,
    CloseConnections,
    FreezePrimary,
    FreezeReplica,
    CrashAndRestart,
    FailOverLivePrimary,
    FailOverFrozenPrimary,
    FailOverKilledPrimary,
    MigrateSlot,
}

fn faults(topology: Topology) -> Vec<Fault> {
    use Fault::*;
    let failovers = [FreezeReplica, FailOverLivePrimary, FailOverFrozenPrimary, FailOverKilledPrimary];
    let own = match topology {
        Topology::Standalone => vec![CrashAndRestart],
        Topology::Sentinel => failovers.to_vec(),
        Topology::Cluster => [&failovers[..], &[MigrateSlot; 4]].concat(),
    };
    [vec![FlushScripts, FlushScripts, CloseConnections, CloseConnections, FreezePrimary], own].concat()
}

pub async fn run(schedule: &mut Schedule<Fault>, servers: &Deployment, sale: &Sale) -> anyhow::Result<()> {
    let (faults, run) = (faults(servers.topology()), sale.plan.run);
    // Keys that are in constant use, so that each fault meets calls under way.
    let busy_keys = [
        format!("lock:account:{run}:0"),
        format!("cache:product:{run}:0"),
        format!("cache:product-near:{run}:1"),
        format!("semaphore:printer:{run}"),
        format!("rwlock:catalogue:{run}"),
        format!("queue:email-{run:x}"),
    ];
    while let Some(fault) = schedule.next(&faults, 500..3_000).await {
        let key = format!("{PREFIX}:{}", busy_keys[schedule.dice.usize(..busy_keys.len())]);
        let primary = servers.primary(&key).await;
        match fault {
            Fault::FlushScripts => servers.flush_scripts().await,
            Fault::CloseConnections => servers.kill_connections().await,
            Fault::FreezePrimary | Fault::FreezeReplica => {
                let node =
                    if matches!(fault, Fault::FreezePrimary) { primary } else { servers.replica(&key).await };
                node.freeze();
                schedule.wait(OUTAGE_MS).await;
                node.thaw();
            }
            Fault::CrashAndRestart => {
                primary.stop();
                schedule.wait(OUTAGE_MS).await;
                servers.heal().await;
            }
            Fault::FailOverLivePrimary | Fault::FailOverFrozenPrimary | Fault::FailOverKilledPrimary => {
                let from = now();
                match fault {
                    Fault::FailOverFrozenPrimary => primary.freeze(),
                    Fault::FailOverKilledPrimary => primary.stop(),
                    _ => {}
                }
                servers.fail_over(&key).await;
                schedule.wait(OUTAGE_MS).await;
                servers.heal().await;
                tokio::time::sleep(SETTLING).await;
                sale.record(&Event::Failover { from, until: now() })?;
            }
            Fault::MigrateSlot => {
                let migration = servers.begin_migration(&key).await;
                schedule.wait(10..700).await;
                migration.finish().await;
            }
        }
    }
    Ok(())
}
