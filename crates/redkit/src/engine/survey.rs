//! Questions put to every primary, outside the batches.

use std::sync::Arc;

use futures_util::future::try_join_all;
use futures_util::stream::{self, Stream, TryStreamExt};

use super::Engine;
use super::reply::Reply;
use super::verdict::judge;
use crate::error::{Error, ErrorKind, Result};
use crate::key::Key;
use crate::topology::Node;

/// Keys that the server looks at in one step, which takes it about a millisecond.
const SCAN_STEP: &str = "1000";

impl Engine {
    /// Sends a keyless command to every primary, and gives each one's address and reply.
    pub(crate) async fn ask_primaries(&self, command: &[&str]) -> Result<Vec<(String, Reply)>> {
        let primaries = self.primaries().await?;
        let answers = primaries
            .iter()
            .map(|node| async { Ok((node.address().to_string(), ask(node, command).await?)) });
        try_join_all(answers).await
    }

    /// Pages of the keys that start with `stem:`, from every primary, in short steps. As with `SCAN`, a
    /// key can come twice, and one that is written or migrated meanwhile may not come.
    pub(crate) fn scan(&self, stem: &Key) -> impl Stream<Item = Result<Vec<Key>>> + Send + use<'_> {
        let literal = |c: char| ["\\", ""][usize::from(!"*?[]\\".contains(c))].chars().chain([c]);
        let pattern: Arc<str> =
            stem.to_string().chars().flat_map(literal).chain(":*".chars()).collect::<String>().into();
        stream::once(self.primaries())
            .map_ok(|primaries| stream::iter(primaries.into_iter().map(Ok::<_, Error>)))
            .try_flatten()
            .map_ok(move |node| scan_node(node, pattern.clone()))
            .try_flatten()
    }

    async fn primaries(&self) -> Result<Vec<Arc<Node>>> {
        self.inbox.check_open()?;
        Ok(self.topology.routes().await?.primaries.clone())
    }
}

fn scan_node(node: Arc<Node>, pattern: Arc<str>) -> impl Stream<Item = Result<Vec<Key>>> {
    stream::try_unfold(Some("0".to_owned()), move |cursor| {
        let (node, pattern) = (node.clone(), pattern.clone());
        async move {
            let Some(cursor) = cursor else { return Ok(None) };
            let reply = ask(&node, &["SCAN", &cursor, "MATCH", &pattern, "COUNT", SCAN_STEP]).await?;
            let page = if let Reply::List(page) = &reply { page.as_slice() } else { &[] };
            let [Reply::Bytes(cursor), Reply::List(keys)] = page else {
                return Err(Error::refused(format_args!(
                    "{} did not answer SCAN with a page",
                    node.address()
                )));
            };
            let key =
                |key: &Reply| if let Reply::Bytes(key) = key { Some(Key::from(&key[..])) } else { None };
            let next = (cursor != b"0").then(|| String::from_utf8_lossy(cursor).into_owned());
            Ok(Some((keys.iter().filter_map(key).collect(), next)))
        }
    })
}

async fn ask(node: &Node, command: &[&str]) -> Result<Reply> {
    let mut commands = redis::pipe();
    commands.add_command(redis::Cmd::new().arg(command).take());
    Reply::read(node.ask(commands).await?.pop().unwrap_or_default()).map_err(|error| {
        let (verdict, words) = judge(&error, node.address());
        let kind = if verdict.is_passing() { ErrorKind::Unavailable } else { ErrorKind::Refused };
        Error::new(kind, format_args!("{} says: {words}", node.address()))
    })
}
