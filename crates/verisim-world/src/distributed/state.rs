//! A cluster at one moment.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Action, Channel, Edit, Entry, Fact, KEYS_MAX, Key, Mode, NODES_MAX, Node, NodeSet};
use crate::{Error, Version};

/// A cluster at one moment, with the record of what its clients were promised.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct State {
    mode: Mode,
    nodes: NodeSet,
    down: NodeSet,
    apart: NodeSet,
    rejoining: NodeSet,
    revision: u32,
    acknowledged: Vec<Entry>,
    /// One run of entries for each node.
    replicas: Vec<Entry>,
    queued: BTreeMap<Channel, Entry>,
}

impl State {
    /// A healthy, empty cluster.
    pub fn new(mode: Mode, nodes: usize, keys: usize) -> Result<Self, Error> {
        Error::check_size("nodes", nodes, NODES_MAX)?;
        Error::check_size("keys", keys, KEYS_MAX)?;
        Ok(Self {
            mode,
            nodes: NodeSet::first(nodes),
            down: NodeSet::EMPTY,
            apart: NodeSet::EMPTY,
            rejoining: NodeSet::EMPTY,
            revision: 0,
            acknowledged: vec![Entry::default(); keys],
            replicas: vec![Entry::default(); nodes * keys],
            queued: BTreeMap::new(),
        })
    }

    /// How the cluster replicates.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Every node.
    pub fn nodes(&self) -> NodeSet {
        self.nodes
    }

    /// The number of keys.
    pub fn keys(&self) -> usize {
        self.acknowledged.len()
    }

    /// The nodes that run.
    pub fn up(&self) -> NodeSet {
        self.nodes - self.down
    }

    /// The nodes that the partition cuts off from the rest.
    pub fn apart(&self) -> NodeSet {
        self.apart
    }

    /// The nodes that run, but serve nothing until they have caught up with a majority.
    pub fn rejoining(&self) -> NodeSet {
        self.rejoining
    }

    /// The revision that the next write gets.
    pub fn next_revision(&self) -> Result<u32, Error> {
        Error::check_size("writes", self.revision as usize, u32::MAX as usize - 1)?;
        Ok(self.revision + 1)
    }

    /// The latest acknowledged write of each key.
    pub fn acknowledged(&self) -> &[Entry] {
        &self.acknowledged
    }

    /// What `node` holds for each key; empty if there is no such node.
    pub fn replica(&self, node: Node) -> &[Entry] {
        let start = usize::from(node) * self.keys();
        self.replicas
            .get(start..start + self.keys())
            .unwrap_or_default()
    }

    /// The messages that wait.
    pub fn queued(&self) -> impl ExactSizeIterator<Item = (Channel, Entry)> {
        self.queued
            .iter()
            .map(|(channel, entry)| (*channel, *entry))
    }

    /// Refuses a key that the cluster does not have.
    pub fn check_key(&self, key: Key) -> Result<(), Error> {
        Error::check_id("key", key, self.keys())
    }

    /// Refuses an action that names a node or key that the cluster does not have.
    pub fn check(&self, action: &Action) -> Result<(), Error> {
        action.node().map_or(Ok(()), |node| self.check_node(node))?;
        match *action {
            Action::Deliver { to, .. } => self.check_node(to),
            Action::Partition(nodes) => self.check_nodes(nodes),
            _ => action.key().map_or(Ok(()), |key| self.check_key(key)),
        }
    }

    /// Makes one change.
    pub fn edit(&mut self, edit: Edit) -> Result<(), Error> {
        match edit {
            Edit::CatchUp(node) => {
                let run = self.run_of(node)?;
                self.replicas[run].copy_from_slice(&self.acknowledged);
                self.rejoining = self.rejoining - NodeSet::only(node);
            }
            Edit::Acknowledge(key, entry) => {
                self.admit(key, entry)?;
                self.acknowledged[usize::from(key)] = entry;
            }
            Edit::Store(node, key, entry) => {
                let run = self.run_of(node)?;
                self.admit(key, entry)?;
                self.replicas[run][usize::from(key)] = entry;
            }
            Edit::Queue(channel, entry) => {
                self.check_node(channel.from.max(channel.to))?;
                self.admit(channel.key, entry)?;
                self.queued.insert(channel, entry);
            }
            Edit::Receive(entry, channel) => {
                self.edit(Edit::Store(channel.to, channel.key, entry))?;
                self.queued.remove(&channel);
            }
            Edit::Dequeue(channel) => drop(self.queued.remove(&channel)),
            Edit::Resend(from, to) => self.resend(from, to)?,
            Edit::Wipe(node) => {
                let run = self.run_of(node)?;
                self.replicas[run].fill(Entry::default());
            }
            Edit::SetUp(node, up) => self.set_up(node, up)?,
            Edit::SetApart(nodes) => {
                self.check_nodes(nodes)?;
                self.apart = nodes;
            }
        }
        Ok(())
    }

    pub(super) fn facts(&self) -> BTreeSet<Fact> {
        let mut facts: BTreeSet<_> = written(&self.acknowledged)
            .map(|(key, entry)| Fact::Acknowledged(key, entry))
            .collect();
        for node in self.nodes.iter() {
            facts.extend(
                written(self.replica(node)).map(|(key, entry)| Fact::Replica(node, key, entry)),
            );
        }
        facts.extend(
            self.queued()
                .map(|(channel, entry)| Fact::Queued(channel, entry)),
        );
        facts.extend(
            self.down
                .iter()
                .map(Fact::Down)
                .chain(self.apart.iter().map(Fact::Apart)),
        );
        facts.extend(self.rejoining.iter().map(Fact::Rejoining));
        facts
    }

    fn set_up(&mut self, node: Node, up: bool) -> Result<(), Error> {
        self.check_node(node)?;
        let only = NodeSet::only(node);
        self.down = if up {
            self.down - only
        } else {
            self.down | only
        };
        self.rejoining = if up && self.mode == Mode::Quorum {
            self.rejoining | only
        } else {
            self.rejoining - only
        };
        Ok(())
    }

    fn resend(&mut self, from: Node, to: Node) -> Result<(), Error> {
        self.check_node(to)?;
        let held = written(&self.replicas[self.run_of(from)?]);
        self.queued
            .extend(held.map(|(key, entry)| (Channel { from, to, key }, entry)));
        Ok(())
    }

    /// Keeps the clock ahead of every entry, so that the next write is the newest.
    fn admit(&mut self, key: Key, entry: Entry) -> Result<(), Error> {
        self.check_key(key)?;
        self.revision = self.revision.max(entry.revision);
        Ok(())
    }

    fn run_of(&self, node: Node) -> Result<std::ops::Range<usize>, Error> {
        self.check_node(node)?;
        let start = usize::from(node) * self.keys();
        Ok(start..start + self.keys())
    }

    fn check_node(&self, node: Node) -> Result<(), Error> {
        if self.nodes.contains(node) {
            Ok(())
        } else {
            Err(Error::Unknown {
                what: "node",
                id: node.into(),
            })
        }
    }

    fn check_nodes(&self, nodes: NodeSet) -> Result<(), Error> {
        (nodes - self.nodes)
            .iter()
            .try_for_each(|node| self.check_node(node))
    }
}

fn written(entries: &[Entry]) -> impl Iterator<Item = (Key, Entry)> {
    (0..)
        .zip(entries.iter().copied())
        .filter(|(_, entry)| *entry != Entry::default())
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: Version<1>,
    mode: Mode,
    nodes: usize,
    keys: usize,
    facts: BTreeSet<Fact>,
}

impl From<State> for Stored {
    fn from(state: State) -> Self {
        let (nodes, keys) = (state.nodes.len(), state.keys());
        Self {
            version: Version,
            mode: state.mode,
            nodes,
            keys,
            facts: state.facts(),
        }
    }
}

impl TryFrom<Stored> for State {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self, Error> {
        let mut state = Self::new(stored.mode, stored.nodes, stored.keys)?;
        for fact in stored.facts {
            state.edit(match fact {
                Fact::Acknowledged(key, entry) => Edit::Acknowledge(key, entry),
                Fact::Replica(node, key, entry) => Edit::Store(node, key, entry),
                Fact::Queued(channel, entry) => Edit::Queue(channel, entry),
                Fact::Down(node) => Edit::SetUp(node, false),
                Fact::Rejoining(node)
                    if state.mode == Mode::Quorum && !state.down.contains(node) =>
                {
                    Edit::SetUp(node, true)
                }
                Fact::Rejoining(node) => {
                    let cause = "only a running node of a quorum cluster can; drop that fact";
                    return Err(Error::Invalid(format!(
                        "node {node} cannot be rejoining: {cause}"
                    )));
                }
                Fact::Apart(node) => Edit::SetApart(state.apart | NodeSet::new([node])?),
            })?;
        }
        Ok(state)
    }
}
