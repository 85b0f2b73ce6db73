//! Waiting for a list or a stream to fill, on a connection that nothing else uses.
//!
//! The reads consume nothing, so they can be dropped, repeated or cut off at any point. Their end is only a
//! hint: the waiter then looks for itself with an ordinary call, which also reports whatever is wrong.

use std::sync::Arc;
use std::time::Duration;

use redis::{Cmd, Value};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::Engine;
use crate::error::{Error, Result};
use crate::key::Key;
use crate::topology::{Connection, Node, Routes, Topology, server_words, slot_of};

/// How long the server holds one read.
const BLOCK: Duration = Duration::from_secs(1);
/// How long the connection is kept after the last read.
const LINGER: Duration = Duration::from_secs(10);
/// The pause after a failure. While reads keep failing, as during a slot migration, waiters poll at this pace.
const RESPITE: Duration = Duration::from_millis(100);

/// What a client's waiters for one key share. The one who holds the lock watches; the rest queue in order.
pub(crate) type Lookout = Mutex<Watch>;

/// What ends a wait.
pub(crate) enum Sign<'a> {
    /// The key is a list with an item.
    Item,
    /// One of these streams, which share the key's slot, has an entry after the given id.
    Entry(&'a [(&'a Key, &'a [u8])]),
}

type Order = (Cmd, oneshot::Sender<bool>);

#[derive(Default)]
pub(crate) struct Watch {
    reader: Option<mpsc::Sender<Order>>,
    /// A read outlives the wait that began it and serves the next, since only hanging up could end it.
    under_way: Option<oneshot::Receiver<bool>>,
}

impl Watch {
    /// Waits for about a second at most, and no longer than the client is open. True if the sign was seen.
    pub(crate) async fn wait(&mut self, engine: &Engine, key: &Key, sign: Sign<'_>) -> bool {
        // What a read saw while nobody waited may be long past.
        self.under_way.take_if(|read| read.try_recv() != Err(oneshot::error::TryRecvError::Empty));
        let reader = &mut self.reader;
        let read = self.under_way.get_or_insert_with(|| {
            let (tell, told) = oneshot::channel();
            reader.take_if(|reader| reader.is_closed());
            let reader = reader.get_or_insert_with(|| engine.start_reader(key));
            // A reader that has just retired drops the order, which ends this wait early.
            let _ = reader.try_send((sign.command(key), tell));
            told
        });
        let seen = read.await.unwrap_or(false);
        self.under_way = None;
        seen
    }
}

impl Sign<'_> {
    fn command(&self, key: &Key) -> Cmd {
        let mut command = Cmd::new();
        match self {
            Self::Item => {
                let key = key.as_bytes();
                command.arg("BLMOVE").arg(key).arg(key).arg("RIGHT").arg("RIGHT").arg(BLOCK.as_secs());
            }
            Self::Entry(streams) => {
                command.arg("XREAD").arg("COUNT").arg(1).arg("BLOCK").arg(BLOCK.as_secs() * 1000);
                command.arg("STREAMS");
                streams.iter().for_each(|(stream, _)| _ = command.arg(stream.as_bytes()));
                streams.iter().for_each(|(_, after)| _ = command.arg(after));
            }
        }
        command
    }
}

impl Engine {
    /// How a waiting consumer outlives an outage: after a failure that may pass this pauses and gives `None`.
    pub(crate) async fn ride_out<T>(&self, look: Result<T>) -> Result<Option<T>> {
        match look {
            Err(error) if error.is_outage() => {
                if self.is_closed() {
                    return Err(error);
                }
                tracing::debug!(%error, "a consumer is waiting for Redis");
                sleep(RESPITE).await;
                Ok(None)
            }
            look => look.map(Some),
        }
    }

    fn start_reader(&self, key: &Key) -> mpsc::Sender<Order> {
        let (orders, inbox) = mpsc::channel(1);
        let reader = Reader { topology: self.topology.clone(), slot: slot_of(key.as_bytes()), line: None };
        let ended = self.inbox.ended.clone();
        tokio::spawn(async move { ended.run_until_cancelled(reader.run(inbox)).await });
        orders
    }
}

struct Reader {
    topology: Arc<Topology>,
    slot: u16,
    line: Option<(Arc<Node>, Connection)>,
}

impl Reader {
    async fn run(mut self, mut orders: mpsc::Receiver<Order>) {
        while let Ok(Some((command, tell))) = timeout(LINGER, orders.recv()).await {
            let seen = self.read(command).await;
            if let Err(error) = &seen {
                tracing::debug!(%error, "a blocking read failed");
                sleep(RESPITE).await;
            }
            let _ = tell.send(seen.unwrap_or(false));
        }
    }

    async fn read(&mut self, command: Cmd) -> Result<bool> {
        let (slot, mut view) = (self.slot, self.topology.view());
        let node = owner(&*self.topology.routes().await?, slot)
            .ok_or_else(|| Error::unavailable(format_args!("no node serves slot {slot}")))?;
        let connection = match self.line.take() {
            Some((known, connection)) if Arc::ptr_eq(&known, &node) && connection.is_open() => connection,
            _ => node.connect(None).await?,
        };
        let mut commands = redis::pipe();
        commands.add_command(command);
        let moved = view.wait_for(|view| {
            let owner = view.as_ref().ok().and_then(|routes| owner(routes, slot));
            owner.is_none_or(|owner| !Arc::ptr_eq(&owner, &node))
        });
        let replies = tokio::select! {
            replies = timeout(BLOCK + self.topology.timeout(), connection.send(commands)) => replies,
            Ok(_) = moved => return Ok(false),
        };
        let silence = |_| Error::unavailable(format_args!("no answer from {}", node.address()));
        let replies = replies.map_err(silence).and_then(|replies| replies);
        let seen = match replies.inspect_err(|_| self.topology.doubt())?.as_slice() {
            [Value::ServerError(error)] => {
                let cause = Error::refused(format_args!("{} says: {}", node.address(), server_words(error)));
                if !matches!(error.code(), "ASK" | "TRYAGAIN" | "OOM" | "NOPERM" | "ERR") {
                    self.topology.doubt();
                    return Err(cause);
                }
                Err(cause)
            }
            replies => Ok(replies != [Value::Nil]),
        };
        self.line = Some((node, connection));
        seen
    }
}

fn owner(routes: &Routes, slot: u16) -> Option<Arc<Node>> {
    let place = routes.owners.as_ref().map_or(Some(&0), |owners| owners.get(usize::from(slot)))?;
    routes.primaries.get(usize::from(*place)).cloned()
}
