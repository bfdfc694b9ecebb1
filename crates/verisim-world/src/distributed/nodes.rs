//! Sets of nodes.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

use serde::{Deserialize, Serialize};

use super::{NODES_MAX, Node};
use crate::Error;

/// A set of nodes. It is stored as a list of their numbers.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "Vec<Node>", into = "Vec<Node>")]
pub struct NodeSet(u64);

impl NodeSet {
    /// No node.
    pub const EMPTY: Self = Self(0);

    /// The given nodes.
    pub fn new(nodes: impl IntoIterator<Item = Node>) -> Result<Self, Error> {
        nodes.into_iter().try_fold(Self::EMPTY, |set, node| {
            Error::check_id("node", node, NODES_MAX)?;
            Ok(set | Self::only(node))
        })
    }

    /// The set of one node; empty for a number that no cluster has.
    pub fn only(node: Node) -> Self {
        Self(1u64.checked_shl(node.into()).unwrap_or(0))
    }

    /// The members for which `keep` holds.
    #[must_use]
    pub fn filter(self, mut keep: impl FnMut(Node) -> bool) -> Self {
        self.iter()
            .filter(|&node| keep(node))
            .fold(Self::EMPTY, |set, node| set | Self::only(node))
    }

    /// Whether `node` is a member.
    pub fn contains(self, node: Node) -> bool {
        !(self & Self::only(node)).is_empty()
    }

    /// The number of members.
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether there is no member.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The members, in rising order.
    pub fn iter(self) -> impl Iterator<Item = Node> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lowest = (rest != 0).then(|| rest.trailing_zeros() as Node)?;
            rest &= rest - 1;
            Some(lowest)
        })
    }

    pub(super) fn first(count: usize) -> Self {
        Self(
            1u64.checked_shl(count as u32)
                .map_or(u64::MAX, |next| next - 1),
        )
    }
}

impl BitOr for NodeSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for NodeSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for NodeSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Debug for NodeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

impl From<NodeSet> for Vec<Node> {
    fn from(set: NodeSet) -> Self {
        set.iter().collect()
    }
}

impl TryFrom<Vec<Node>> for NodeSet {
    type Error = Error;

    fn try_from(nodes: Vec<Node>) -> Result<Self, Error> {
        Self::new(nodes)
    }
}
