//! A subscription that outlives connections and failovers.

use std::sync::Arc;

use redis::{PushInfo, PushKind, Value};

use super::{AFTER_REFUSAL, POLL, POLL_GAP, Topology, server_words};
use crate::error::{Error, ErrorKind, Result};

/// Passes each message on `channel` to `hear`, and `None` each time the subscription starts, since
/// messages may have been missed before. Never returns. Any node will do: a Cluster relays messages.
pub(crate) async fn subscribe(
    topology: Arc<Topology>,
    channel: Vec<u8>,
    hear: impl Fn(Option<&[u8]>) + Clone + Send + Sync + 'static,
) {
    let mut warned = false;
    loop {
        let mut pause = POLL_GAP;
        if let Err(error) = listen(&topology, &channel, hear.clone()).await
            && error.kind() == ErrorKind::Refused
        {
            if !std::mem::replace(&mut warned, true) {
                tracing::warn!(%error, "cannot subscribe to wake-ups, so waiters look twice a second instead");
            }
            pause = AFTER_REFUSAL;
        }
        tokio::time::sleep(pause).await;
    }
}

async fn listen(
    topology: &Topology,
    channel: &[u8],
    hear: impl Fn(Option<&[u8]>) + Send + Sync + 'static,
) -> Result<()> {
    let routes = topology.routes().await?;
    let Some(node) = fastrand::choice(&routes.primaries) else { return Ok(()) };
    let pushes = move |push: PushInfo| match (push.kind, push.data.as_slice()) {
        (PushKind::Message, [_, Value::BulkString(message)]) => hear(Some(message)),
        (PushKind::Subscribe, _) => hear(None),
        _ => {}
    };
    let connection = node.connect(Some(Box::new(pushes))).await?;
    let mut commands = redis::pipe();
    commands.cmd("SUBSCRIBE").arg(channel);
    while !node.health().deposed {
        let replies = topology.connector.in_time(node.address(), connection.send(commands)).await?;
        if let [Value::ServerError(error)] = replies.as_slice() {
            let kind = if error.code() == "BUSY" { ErrorKind::Unavailable } else { ErrorKind::Refused };
            return Err(Error::new(kind, server_words(error)));
        }
        if tokio::time::timeout(POLL, connection.closed()).await.is_ok() {
            break;
        }
        // A link can die without closing, and only a question shows it.
        commands = redis::pipe();
        commands.cmd("PING");
    }
    Ok(())
}
