//! Putting the calls of a [grouped](super::Op::grouped) batch in order of their keys.

use foldhash::{HashMap, HashMapExt};
use redis::{Cmd, RedisWrite};
use smallvec::{SmallVec, smallvec};

use super::entry::Entry;
use super::request::Role;

/// For each key of a batch, the number of its calls less one.
pub(super) struct Groups(SmallVec<[u8; 16]>);

impl Groups {
    /// Moves the calls of each key together, in the order in which they came.
    pub(super) fn form(entries: &mut [Entry]) -> Self {
        if entries.len() == 1 {
            return Self(smallvec![0]);
        }
        let (mut sizes, mut known) = (SmallVec::new(), HashMap::with_capacity(entries.len()));
        for Entry { call, group, .. } in entries.iter_mut() {
            // A batch has at most 256 calls, so both numbers fit a byte.
            *group = *known.entry(call.request.key.as_bytes()).or_insert(sizes.len() as u8);
            match sizes.get_mut(usize::from(*group)) {
                Some(size) => *size += 1,
                None => sizes.push(0),
            }
        }
        entries.sort_by_key(|entry| entry.group);
        Self(sizes)
    }

    pub(super) fn sizes(&self) -> &[u8] {
        &self.0
    }

    /// How many keys [`write_keys`](Self::write_keys) writes.
    pub(super) fn keys(&self, first: &Entry) -> usize {
        self.0.len() * (1 + first.request().item.of(Role::GroupKey).count())
    }

    /// The key of each group, then the first group key of each, and so on.
    pub(super) fn write_keys(&self, command: &mut Cmd, entries: &[Entry]) {
        let firsts = || entries.chunk_by(|one, next| one.group == next.group).map(|group| group[0].request());
        firsts().for_each(|request| command.write_arg(request.key.as_bytes()));
        for column in 0..entries[0].request().item.of(Role::GroupKey).count() {
            firsts()
                .filter_map(|request| request.item.of(Role::GroupKey).nth(column))
                .for_each(|key| command.write_arg(key));
        }
    }
}
