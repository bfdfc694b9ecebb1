//! The distributed world: a key-value store, replicated on nodes that crash and are partitioned.

mod nodes;
mod state;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use self::nodes::NodeSet;
pub use self::state::State;
use crate::{Error, World};

/// The most nodes in a cluster.
const NODES_MAX: usize = 64;
/// The most keys in a cluster.
const KEYS_MAX: usize = 4096;

/// A node's number, from 0.
pub type Node = u8;
/// A key's number, from 0.
pub type Key = u16;
/// What a key holds.
pub type Value = u32;
/// What an action on a cluster did.
pub type Delta = crate::Delta<Reply, Edit>;

/// Marks the distributed world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Distributed;

/// How a cluster replicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// One node acknowledges a write, and queues it for the others. The latest write wins. Nodes keep
    /// their data and queues in memory, so a crash loses both.
    Eventual,
    /// As in etcd: a write needs a majority, whose members all catch up and store it durably. A restarted
    /// node serves nothing until it has caught up with a majority.
    Quorum,
}

/// A client's request, or an event in the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(
    missing_docs,
    reason = "`node` is the node addressed; the variants explain the other fields"
)]
pub enum Action {
    /// Writes `value`.
    Put { node: Node, key: Key, value: Value },
    /// Reads a key. A `local` read is etcd's serializable one; in eventual mode every read is local.
    Get { node: Node, key: Key, local: bool },
    /// Writes `value` if the key holds `expected`, where `None` means that it is absent.
    CompareAndSwap {
        node: Node,
        key: Key,
        expected: Option<Value>,
        value: Value,
    },
    /// Removes a key.
    Delete { node: Node, key: Key },
    /// Delivers what one node has for another. Between members of a majority, all its members catch up.
    Deliver { from: Node, to: Node },
    /// Delivers everything that can be delivered.
    Advance,
    /// Cuts these nodes off from the rest, in place of any earlier partition.
    Partition(NodeSet),
    /// Ends the partition.
    Heal,
    /// Stops a node.
    Crash(Node),
    /// Starts a stopped node.
    Restart(Node),
}

/// What the client is told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// The write is acknowledged, or the event happened.
    #[default]
    Done,
    /// What a read found.
    Value(Option<Value>),
    /// The key did not hold the expected value.
    Mismatch,
    /// The node is down or has yet to rejoin, or needs a majority and has none.
    Unavailable,
}

/// One write of a key. The default stands for a key never written.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Entry {
    /// The write's place among all writes to the cluster, from 1.
    pub revision: u32,
    /// The value, or `None` after a delete.
    pub value: Option<Value>,
}

/// A queue that holds at most one write: a newer one replaces it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Channel {
    /// The sender.
    pub from: Node,
    /// The receiver.
    pub to: Node,
    /// The key written.
    pub key: Key,
}

/// One change to a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// A node's replica becomes all that was acknowledged before this action, and it has rejoined.
    CatchUp(Node),
    /// A write is acknowledged.
    Acknowledge(Key, Entry),
    /// A node's replica takes a write.
    Store(Node, Key, Entry),
    /// A message is queued.
    Queue(Channel, Entry),
    /// A message is delivered, and its receiver takes the write. The newest write applies last.
    Receive(Entry, Channel),
    /// A message is lost, or delivered and ignored.
    Dequeue(Channel),
    /// The first node queues all that it holds for the second.
    Resend(Node, Node),
    /// A node's replica is emptied.
    Wipe(Node),
    /// A node starts or stops. In quorum mode, one that starts has yet to rejoin.
    SetUp(Node, bool),
    /// These nodes are now the ones cut off.
    SetApart(NodeSet),
}

/// One statement about a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// A key's latest acknowledged write.
    Acknowledged(Key, Entry),
    /// What a node holds for a key.
    Replica(Node, Key, Entry),
    /// A message waits.
    Queued(Channel, Entry),
    /// A node is stopped.
    Down(Node),
    /// A node is among those cut off.
    Apart(Node),
    /// A node of a quorum cluster has restarted, and has not caught up with a majority since.
    Rejoining(Node),
}

impl World for Distributed {
    type State = State;
    type Action = Action;
    type Delta = Delta;
    type Fact = Fact;

    fn apply(state: &mut State, delta: &Delta) -> Result<(), Error> {
        delta.edits().iter().try_for_each(|edit| state.edit(*edit))
    }

    fn facts(state: &State) -> BTreeSet<Fact> {
        state.facts()
    }
}

impl Action {
    /// The node addressed, or the sender of a delivery.
    pub fn node(self) -> Option<Node> {
        match self {
            Self::Put { node, .. }
            | Self::Get { node, .. }
            | Self::CompareAndSwap { node, .. }
            | Self::Delete { node, .. }
            | Self::Deliver { from: node, .. }
            | Self::Crash(node)
            | Self::Restart(node) => Some(node),
            Self::Advance | Self::Partition(_) | Self::Heal => None,
        }
    }

    /// The key of a client's request.
    pub fn key(self) -> Option<Key> {
        match self {
            Self::Put { key, .. }
            | Self::Get { key, .. }
            | Self::CompareAndSwap { key, .. }
            | Self::Delete { key, .. } => Some(key),
            _ => None,
        }
    }
}
