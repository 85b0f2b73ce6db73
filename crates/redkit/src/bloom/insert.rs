//! Sending many ids in pieces that do not hold the server up.

use super::ops;
use super::shape::{Hashed, Segment};
use crate::client::Scope;
use crate::engine::Request;
use crate::error::{Error, ErrorKind, Result};
use crate::key::Id;

/// Ids under way at once: a few milliseconds of the server's time.
const ROUND: usize = 2048;
/// Ids in one script call.
const PACK: usize = 256;

pub(super) fn hash_all(scope: &Scope, ids: &[impl Id]) -> Result<Vec<Hashed>> {
    ids.iter().map(|id| Hashed::new(scope, id)).collect()
}

/// Adds the prints of `ids` to the request of their segment, and sends them.
pub(super) async fn send(
    scope: &Scope,
    ids: &mut [Hashed],
    request: impl Fn(Segment) -> Request,
) -> Result<()> {
    for (round, ids) in ids.chunks_mut(ROUND).enumerate() {
        ids.sort_unstable_by_key(|id| id.segment);
        let mut requests = Vec::new();
        for pack in ids.chunk_by(|one, next| one.segment == next.segment).flat_map(|ids| ids.chunks(PACK)) {
            requests.extend(packed(pack, &request).map(Ok));
        }
        let sent =
            scope.engine().call_all(requests.into_iter(), |reply, key| match ops::is_yes(reply, key)? {
                true => Ok(()),
                false => Err(draft_lost().about(key)),
            });
        sent.await.map_err(|error| if round > 0 { error.after_other_writes() } else { error })?;
    }
    Ok(())
}

fn packed(pack: &[Hashed], request: impl Fn(Segment) -> Request) -> Option<Request> {
    let request = request(pack.first()?.segment);
    Some(match pack {
        [lone] => request.arg(&lone.print[..]),
        // As a batch argument, so that packs are not merged into one long script call.
        _ => request.batch_arg(pack.iter().flat_map(|id| id.print).collect::<Vec<u8>>()),
    })
}

pub(super) fn draft_lost() -> Error {
    Error::new(ErrorKind::LeaseLost, "the rebuild was lost: its key expired or was removed; start it again")
}
