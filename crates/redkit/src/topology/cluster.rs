//! Following a URL that names one node: a single server, or a Cluster recognised from it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::stream::{FuturesUnordered, StreamExt};
use redis::Value;

use super::{Address, Board, Node, SLOTS, next_look, server_words};
use crate::error::{Error, Result};

/// How long one node has to answer before the next is asked as well.
const HEAD_START: Duration = Duration::from_millis(150);

struct Layout {
    primaries: Vec<Address>,
    /// Each with its primary.
    replicas: Vec<(Address, Address)>,
    owners: Vec<u16>,
}

pub(super) async fn follow(seed: Address, mut board: Board) {
    let mut cluster: Option<Layout> = None;
    let mut single = None;
    let mut doubted = false;
    loop {
        let (asked, mut failed) = (Instant::now(), false);
        if single.is_none() || doubted {
            match ask_any(witnesses(&board, cluster.as_ref(), &seed)).await {
                Ok((node, None)) => (single, cluster) = (Some(node), None),
                Ok((_, Some(layout))) => {
                    let primaries: Vec<_> =
                        layout.primaries.iter().map(|address| board.node(address)).collect();
                    // Only a newcomer needs the hint: a running client has seen for itself.
                    for node in primaries.iter().filter(|_| cluster.is_none()) {
                        if layout.replicas.iter().any(|(_, primary)| primary == node.address()) {
                            node.health().expect_replica();
                        }
                    }
                    board.post(primaries, Some(layout.owners.clone()));
                    board.vouch(asked);
                    (single, cluster) = (None, Some(layout));
                }
                Err(error) => {
                    board.post_failure(error);
                    failed = true;
                }
            }
        }
        if let Some(node) = &single {
            board.post(vec![node.clone()], None);
            board.vouch(asked);
            board.mandate.waive();
        }
        doubted = next_look(&mut board.doubts, failed).await;
    }
}

/// Whom to ask, in order. Primaries come shuffled, so that one with a stale view is not the only voice.
fn witnesses(board: &Board, cluster: Option<&Layout>, seed: &Address) -> Vec<Arc<Node>> {
    let mut addresses: Vec<_> = cluster.iter().flat_map(|layout| &layout.primaries).collect();
    fastrand::shuffle(&mut addresses);
    addresses.extend(cluster.iter().flat_map(|layout| &layout.replicas).map(|(replica, _)| replica));
    addresses.push(seed);
    addresses.into_iter().map(|address| board.node(address)).collect()
}

async fn ask_any(witnesses: Vec<Arc<Node>>) -> Result<(Arc<Node>, Option<Layout>)> {
    let mut answers: FuturesUnordered<_> = (0..)
        .zip(witnesses)
        .map(|(place, node)| async move {
            tokio::time::sleep(HEAD_START * place).await;
            ask(&node).await.map(|layout| (node, layout))
        })
        .collect();
    let mut answer = Err(Error::unavailable("no node is known"));
    while answer.is_err()
        && let Some(next) = answers.next().await
    {
        answer = next;
    }
    answer
}

/// `None` if the node is no part of a Cluster.
async fn ask(node: &Node) -> Result<Option<Layout>> {
    let mut commands = redis::pipe();
    commands.cmd("CLUSTER").arg("SLOTS");
    let unready = |words: &str| Error::unavailable(format_args!("{} is not ready: {words}", node.address()));
    match node.ask(commands).await?.as_slice() {
        [Value::ServerError(error)] if matches!(error.code(), "ERR" | "NOPERM") => {
            check_is_single(node, &server_words(error)).await.map(|()| None)
        }
        [Value::ServerError(error)] => Err(unready(&server_words(error))),
        [Value::Array(ranges)] if !ranges.is_empty() => {
            read_slots(node.address(), ranges).map(Some).ok_or_else(|| unready("its slot map is malformed"))
        }
        _ => Err(unready("its Cluster serves no slots")),
    }
}

/// A node that will not show a slot map may yet be a sentinel, or part of a Cluster that hides it.
async fn check_is_single(node: &Node, words: &str) -> Result<()> {
    if words.contains("cluster support disabled") {
        return Ok(());
    }
    let mut commands = redis::pipe();
    commands.cmd("INFO").arg("server");
    let info = node.ask(commands).await?.pop().and_then(|info| redis::from_redis_value::<String>(info).ok());
    let is_in = |mode: &str| info.iter().flat_map(|info| info.lines()).any(|line| line.ends_with(mode));
    let cause = if is_in("_mode:sentinel") {
        "is a sentinel, so the URL must be redis+sentinel://host:port/service".to_owned()
    } else if is_in("_mode:cluster") {
        format!("is part of a Cluster, but refuses CLUSTER SLOTS: {words}")
    } else {
        return Ok(());
    };
    Err(Error::refused(format_args!("{} {cause}", node.address())))
}

fn read_slots(asked: &Address, ranges: &[Value]) -> Option<Layout> {
    let number = |value: &Value| redis::from_redis_value_ref::<u16>(value).ok();
    let address = |node: &Value| {
        let [host, port, ..] = node.as_sequence()? else { return None };
        let host = redis::from_redis_value_ref::<String>(host).unwrap_or_default();
        Some(asked.announced(&host, number(port)?))
    };
    let mut layout = Layout { primaries: Vec::new(), replicas: Vec::new(), owners: vec![u16::MAX; SLOTS] };
    for range in ranges {
        let [first, last, primary, replicas @ ..] = range.as_sequence()? else { return None };
        let primary = address(primary)?;
        let owner = layout.primaries.iter().position(|known| *known == primary).unwrap_or_else(|| {
            layout
                .replicas
                .extend(replicas.iter().filter_map(address).map(|replica| (replica, primary.clone())));
            layout.primaries.push(primary);
            layout.primaries.len() - 1
        });
        layout.owners.get_mut(number(first)?.into()..=number(last)?.into())?.fill(u16::try_from(owner).ok()?);
    }
    Some(layout)
}
