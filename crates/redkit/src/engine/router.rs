//! Which link a call joins.

use std::collections::VecDeque;
use std::sync::Arc;

use super::entry::Entry;
use super::fates::Fates;
use super::link::Link;
use super::op::Lane;
use super::rules::Rules;
use crate::error::{Error, ErrorKind};
use crate::topology::{Address, Node, Topology, View, slot_of};

/// A node with its links.
pub(super) struct Station {
    node: Arc<Node>,
    pub(super) links: [Link; Lane::ALL.len()],
}

impl Station {
    fn new(node: Arc<Node>) -> Self {
        Self { links: Lane::ALL.map(|lane| Link::new(node.clone(), lane)), node }
    }
}

pub(super) struct Router {
    topology: Arc<Topology>,
    /// The primaries in the order of the routes, then any that a redirect named or that still owe replies.
    pub(super) stations: Vec<Station>,
    pub(super) rules: Rules,
    /// Calls made before the layout was known.
    unrouted: VecDeque<Entry>,
    /// Why it is not known, once a look has failed.
    trouble: Option<Error>,
}

impl Router {
    pub(super) fn new(topology: Arc<Topology>, rules: Rules) -> Self {
        Self { topology, stations: Vec::new(), rules, unrouted: VecDeque::new(), trouble: None }
    }

    pub(super) fn links(&mut self) -> impl Iterator<Item = &mut Link> {
        self.stations.iter_mut().flat_map(|station| &mut station.links)
    }

    pub(super) fn follow(&mut self, view: View, fates: &mut Fates) {
        fates.again.extend(self.unrouted.drain(..));
        let routes = match view {
            Ok(routes) => routes,
            Err(trouble) => return self.trouble = Some(trouble),
        };
        let same_nodes = self.stations.len() == routes.primaries.len()
            && self
                .stations
                .iter()
                .zip(&routes.primaries)
                .all(|(known, node)| Arc::ptr_eq(&known.node, node));
        if same_nodes && self.rules.owners == routes.owners {
            return;
        }
        fates.again.extend(self.links().flat_map(Link::take_queued));
        let mut others = std::mem::take(&mut self.stations);
        for node in &routes.primaries {
            let known = others.iter().position(|station| Arc::ptr_eq(&station.node, node));
            self.stations
                .push(known.map_or_else(|| Station::new(node.clone()), |place| others.swap_remove(place)));
        }
        self.stations.extend(others.into_iter().filter(|station| !station.links.iter().all(Link::is_idle)));
        self.rules.owners.clone_from(&routes.owners);
        // A deposed primary's flights have less time left than the alarm allows for.
        fates.wake_by(fates.now);
    }

    #[inline]
    pub(super) fn route(&mut self, mut entry: Entry, fates: &mut Fates) {
        // A sweep resets the alarm, and does not see the calls that are between two links.
        fates.wake_by(entry.deadline);
        entry.asking = false;
        let place = self.rules.owners.as_ref().map_or(0, |owners| {
            entry.slot = slot_of(entry.request().key.as_bytes());
            owners.get(usize::from(entry.slot)).map_or(usize::MAX, |&owner| owner.into())
        });
        match (self.stations.get_mut(place), &self.trouble) {
            (Some(station), _) => station.links[entry.op().lane as usize].enqueue(entry, fates),
            (None, _) if self.rules.owners.is_some() => {
                fates.doubts_layout = true;
                let cause = Error::unavailable(format_args!("no node serves slot {}", entry.slot));
                fates.retry(entry, cause);
            }
            (None, Some(trouble)) if entry.request().impatient || trouble.kind() == ErrorKind::Refused => {
                fates.fail(entry, trouble.clone());
            }
            (None, _) => self.unrouted.push_back(entry),
        }
    }

    /// Follows the redirects that have come, and routes the calls that go round again.
    pub(super) fn reroute(&mut self, fates: &mut Fates) {
        for (slot, owner) in std::mem::take(&mut fates.moved) {
            if self.rules.owners.is_some() {
                let place = self.place_of(owner);
                let known = self.rules.owners.as_mut().and_then(|owners| owners.get_mut(usize::from(slot)));
                known.into_iter().for_each(|known| *known = u16::try_from(place).unwrap_or(u16::MAX));
            }
        }
        for (importer, mut entry) in std::mem::take(&mut fates.asked) {
            fates.wake_by(entry.deadline);
            entry.asking = true;
            let place = self.place_of(importer);
            self.stations[place].links[entry.op().lane as usize].enqueue(entry, fates);
        }
        std::mem::take(&mut fates.again).into_iter().for_each(|entry| self.route(entry, fates));
        if std::mem::take(&mut fates.doubts_layout) {
            self.topology.doubt();
        }
    }

    pub(super) fn sweep(&mut self, fates: &mut Fates) {
        if !self.unrouted.is_empty() {
            let view = self.topology.view().borrow().clone();
            fates.sweep(&mut self.unrouted, &view.err().unwrap_or_else(|| Error::unavailable("timed out")));
        }
        let timeout = self.rules.settings.timeout;
        self.links().for_each(|link| link.sweep(timeout, fates));
    }

    /// Closes every connection, and leaves each call with `fates`.
    pub(super) fn stop(&mut self, cause: &Error, fates: &mut Fates) {
        self.topology.stop();
        self.links().for_each(|link| link.retire(cause, fates));
        fates.again.extend(self.unrouted.drain(..));
    }

    fn place_of(&mut self, address: Address) -> usize {
        let serves = |station: &Station| *station.node.address() == address && !station.node.health().deposed;
        self.stations.iter().position(serves).unwrap_or_else(|| {
            self.stations.push(Station::new(self.topology.unlisted_node(address)));
            self.stations.len() - 1
        })
    }
}
