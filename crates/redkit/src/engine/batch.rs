//! Calls that travel as one command, and how they are written.

use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet, fast::FixedState};
use redis::{Cmd, Pipeline, RedisWrite};
use smallvec::SmallVec;

use super::entry::Entry;
use super::grouping::Groups;
use super::op::{Form, Op};
use super::request::{Request, Role};
use super::shortcut::Shortcut;
use crate::key::Key;
use crate::token::Tokens;
use crate::topology::tag_for;

/// Enough to spread the cost of starting a script, and too few to hold the server up.
pub(super) const MOST_CALLS: usize = 256;
/// Managed services take 3,999 arguments in a request, and Redis 6.2 can crash on an `unpack` of more.
pub(super) const MOST_ARGS: usize = 3_900;

pub(super) struct Batch {
    pub(super) op: &'static Op,
    pub(super) entries: SmallVec<[Entry; 1]>,
    pub(super) shortcut: Option<Shortcut>,
    pub(super) bytes: usize,
    args: usize,
    /// The hashes of its item keys, if its op is signed.
    item_keys: HashSet<u64>,
}

/// What writing a batch needs to know of the client and the connection.
pub(super) struct Stationery<'a> {
    pub(super) is_cluster: bool,
    /// The digests of the scripts that this connection has sent in full.
    pub(super) scripts: &'a mut HashMap<usize, String>,
    pub(super) tokens: &'a Tokens,
}

impl Stationery<'_> {
    /// `prefix:aux:role` for the prefix of `key`; in a Cluster, with a tag that puts it into `slot`.
    pub(super) fn slot_key(&self, key: &Key, role: &str, slot: u16) -> Key {
        if self.is_cluster { key.auxiliary(role).and(tag_for(slot)) } else { key.auxiliary(role) }
    }
}

/// Sorts calls into batches, which keep the order in which each one's first call came.
#[derive(Default)]
pub(super) struct Sorter {
    pub(super) batches: Vec<Batch>,
    /// The latest batch of each sort. Filled only once there is more than one batch.
    latest: HashMap<u64, usize>,
}

impl Sorter {
    pub(super) fn add(&mut self, entry: Entry, expected: usize) {
        let last = self.batches.len().checked_sub(1);
        let admits = |place: &usize| self.batches[*place].admits(&entry);
        let earlier = || self.latest.get(&sort_of(&entry)).copied().filter(admits);
        match last.and_then(|last| Some(last).filter(admits).or_else(earlier)) {
            Some(place) => self.batches[place].push(entry, if place == 0 { expected } else { 1 }),
            None => {
                if last == Some(0) {
                    self.latest.insert(sort_of(self.batches[0].first()), 0);
                }
                if let Some(last) = last {
                    self.latest.insert(sort_of(&entry), last + 1);
                }
                let (op, args) = (entry.op(), entry.request().batch.count);
                let (entries, item_keys) = Default::default();
                let mut batch = Batch { op, entries, shortcut: None, bytes: 0, args, item_keys };
                batch.push(entry, 1);
                self.batches.push(batch);
            }
        }
    }
}

fn sort_of(entry: &Entry) -> u64 {
    let request = entry.request();
    let key = request.op.shared_key.then_some(&request.key);
    let receipt = entry.receipt.map(|(batch, _)| batch);
    FixedState::default().hash_one((address_of(request.op), entry.slot, key, &request.batch.bytes, receipt))
}

fn hash_of_item_key(request: &Request) -> u64 {
    FixedState::default().hash_one(request.item.of(Role::Key).next())
}

pub(super) fn address_of(op: &'static Op) -> usize {
    std::ptr::from_ref(op).addr()
}

impl Batch {
    /// A batch is made with its first call, and never loses it.
    pub(super) fn first(&self) -> &Entry {
        &self.entries[0]
    }

    fn admits(&self, entry: &Entry) -> bool {
        let (first, request) = (self.first(), entry.request());
        let fits = || self.entries.len() < MOST_CALLS && self.args + request.size().1 <= MOST_ARGS;
        let alike = || {
            first.slot == entry.slot
                && first.request().batch.bytes[..] == request.batch.bytes[..]
                && (!self.op.shared_key || first.request().key == request.key)
                && first.receipt.map(|(batch, _)| batch) == entry.receipt.map(|(batch, _)| batch)
                && !(self.op.signed && self.item_keys.contains(&hash_of_item_key(request)))
        };
        std::ptr::eq(self.op, request.op)
            && !(first.alone || entry.alone)
            && (matches!(self.op.form, Form::Command(_)) || fits() && alike())
    }

    fn push(&mut self, entry: Entry, expected: usize) {
        let (bytes, args) = entry.request().size();
        self.bytes += bytes;
        self.args += args;
        if self.entries.len() == self.entries.capacity() {
            self.entries.reserve(expected);
            self.item_keys.reserve(if self.op.signed { expected } else { 0 });
        }
        if self.op.signed {
            self.item_keys.insert(hash_of_item_key(entry.request()));
        }
        self.entries.push(entry);
    }

    /// Adds this batch's commands to `flight`.
    pub(super) fn write(&mut self, flight: &mut Pipeline, stationery: &mut Stationery<'_>) {
        if self.first().asking {
            flight.cmd("ASKING");
        }
        match self.shortcut {
            Some(Shortcut::Take(native)) => return self.write_native(native, flight, stationery),
            Some(Shortcut::InsertAll) => return self.write_insert_all(flight),
            Some(Shortcut::Try(_)) | None => {}
        }
        match self.op.form {
            Form::Command(name) => {
                for request in self.requests() {
                    let (bytes, args) = request.size();
                    let mut command = Cmd::with_capacity(args + 2, bytes + name.len());
                    name.split(' ').for_each(|word| command.write_arg(word.as_bytes()));
                    command.write_arg(request.key.as_bytes());
                    request.item.of(Role::Key).for_each(|key| command.write_arg(key));
                    request.item_args().for_each(|arg| command.write_arg(arg));
                    flight.add_command(command);
                }
            }
            Form::Merged(name) => _ = flight.add_command(self.merged(name, stationery)),
            Form::Get if self.entries.len() == 1 => _ = flight.add_command(self.merged("GET", stationery)),
            Form::Get => {
                // `MGET` shows a key of another type as absent; the count gives it away.
                flight.add_command(self.merged("MGET", stationery));
                flight.add_command(self.merged("EXISTS", stationery));
            }
            Form::Script(source) => _ = flight.add_command(self.script(source, stationery)),
        }
        if let Some(Shortcut::Try(native)) = self.shortcut {
            self.write_trial(native, flight);
        }
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = &Request> {
        self.entries.iter().map(Entry::request)
    }

    pub(super) fn blank(&self) -> Cmd {
        Cmd::with_capacity(self.args + 8, self.bytes + 256)
    }

    fn merged(&self, name: &str, stationery: &Stationery<'_>) -> Cmd {
        let mut command = self.blank();
        command.write_arg(name.as_bytes());
        self.write_keys(&mut command, stationery, None);
        self.write_args(&mut command);
        command
    }

    /// A script goes in full the first time on each connection, so no call waits on `NOSCRIPT` or is
    /// overtaken meanwhile, and no keyless `SCRIPT LOAD` is needed.
    fn script(&mut self, source: &str, stationery: &mut Stationery<'_>) -> Cmd {
        let mut command = self.blank();
        match stationery.scripts.get(&address_of(self.op)) {
            Some(digest) => _ = command.arg("EVALSHA").arg(digest),
            None => {
                command.arg("EVAL").arg(source);
                stationery
                    .scripts
                    .insert(address_of(self.op), sha1_smol::Sha1::from(source).digest().to_string());
            }
        }
        let groups = self.op.grouped.then(|| Groups::form(&mut self.entries));
        let receipt = self.op.receipted.then(|| self.receipt(stationery.tokens));
        let signature = self.op.signed.then(|| stationery.tokens.numbered(self.number(stationery.tokens)));
        let main_keys = match &groups {
            Some(groups) => groups.keys(self.first()),
            None if self.op.shared_key => 1,
            None => self.entries.len(),
        };
        let item_keys: usize = self.requests().map(|request| request.item.keys).sum();
        let batch_keys = self.op.slot_keys.len() + self.first().request().batch.keys;
        command.arg(batch_keys + main_keys + item_keys + usize::from(receipt.is_some()));
        self.write_keys(&mut command, stationery, groups.as_ref());
        receipt.iter().for_each(|(key, _)| command.write_arg(key.as_bytes()));
        self.write_args(&mut command);
        receipt.iter().for_each(|(_, places)| command.write_arg(places.as_bytes()));
        signature.iter().for_each(|token| command.write_arg(token.as_bytes()));
        groups.iter().for_each(|groups| command.write_arg(groups.sizes()));
        command
    }

    /// The number of the batch in which these calls first left. A first try gets it here.
    fn number(&mut self, tokens: &Tokens) -> u64 {
        self.first().receipt.map(|(batch, _)| batch).unwrap_or_else(|| {
            let batch = tokens.unrepeated();
            self.entries.iter_mut().zip(1..).for_each(|(entry, place)| entry.receipt = Some((batch, place)));
            batch
        })
    }

    /// The receipt's key and the list of places, which in a first try is empty.
    pub(super) fn receipt(&mut self, tokens: &Tokens) -> (Key, String) {
        let places = self.entries.iter().filter_map(|entry| Some(entry.receipt?.1.to_string()));
        let places = places.collect::<Vec<_>>().join(",");
        let name = tokens.numbered(self.number(tokens));
        (self.first().request().key.helper("receipt").and(name.as_bytes()), places)
    }

    fn write_keys(&self, command: &mut Cmd, stationery: &Stationery<'_>, groups: Option<&Groups>) {
        let first = self.first().request();
        for role in self.op.slot_keys {
            command.write_arg(stationery.slot_key(&first.key, role, self.first().slot).as_bytes());
        }
        if self.op.shared_key {
            command.write_arg(first.key.as_bytes());
        }
        first.batch.of(Role::Key).for_each(|key| command.write_arg(key));
        groups.iter().for_each(|groups| groups.write_keys(command, &self.entries));
        for request in self.requests() {
            if !self.op.shared_key && !self.op.grouped {
                command.write_arg(request.key.as_bytes());
            }
            if request.item.keys > 0 {
                request.item.of(Role::Key).for_each(|key| command.write_arg(key));
            }
        }
    }

    fn write_args(&self, command: &mut Cmd) {
        self.first().request().batch.of(Role::Arg).for_each(|arg| command.write_arg(arg));
        self.requests().for_each(|request| request.item_args().for_each(|arg| command.write_arg(arg)));
    }
}
