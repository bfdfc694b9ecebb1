//! Tells whether some tips lead to a commit, walking only the history that is newer than it.

use std::collections::{BinaryHeap, HashSet};

use gix_hash::ObjectId;

use super::graph::{Commit, Graph};

/// How much older than its parent a commit may claim to be.
const CLOCK_SKEW_SECONDS: i64 = 7 * 24 * 3600;

/// A walk that goes on from where the last question left it.
pub(super) struct Ancestry {
    /// The tips that have not been read yet. A question about a tip itself needs none of them.
    tips: HashSet<ObjectId>,
    reached: HashSet<ObjectId>,
    /// The parents of each reached commit that are still to be visited, the newest commit's first.
    frontier: BinaryHeap<(i64, Vec<ObjectId>)>,
}

impl Ancestry {
    pub(super) fn of(tips: HashSet<ObjectId>) -> Self {
        Self {
            tips,
            reached: HashSet::new(),
            frontier: BinaryHeap::new(),
        }
    }

    pub(super) fn reaches(&mut self, commit: &Commit, graph: &Graph<'_>) -> bool {
        if self.tips.contains(&commit.id) {
            return true;
        }
        for tip in std::mem::take(&mut self.tips) {
            self.visit(tip, graph);
        }
        while !self.reached.contains(&commit.id) {
            let Some(parents) = self.next_since(commit.seconds) else {
                return false;
            };
            for parent in parents {
                self.visit(parent, graph);
            }
        }
        true
    }

    fn next_since(&mut self, seconds: i64) -> Option<Vec<ObjectId>> {
        let (newest, _) = self.frontier.peek()?;
        if newest.saturating_add(CLOCK_SKEW_SECONDS) < seconds {
            return None;
        }
        let (_, parents) = self.frontier.pop()?;
        Some(parents)
    }

    fn visit(&mut self, id: ObjectId, graph: &Graph<'_>) {
        if !self.reached.contains(&id)
            && let Some(commit) = graph.commit(id)
            && self.reached.insert(commit.id)
        {
            self.frontier.push((commit.seconds, commit.parents));
        }
    }
}
