//! The shape that the built-in worlds give their deltas.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// What the agent was told, and the edits that the state underwent.
///
/// Edits are a sorted set, so equal effects compare equal. They apply in that order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    from = "Unsorted<R, E>",
    bound(deserialize = "R: Deserialize<'de>, E: Deserialize<'de> + Ord")
)]
pub struct Delta<R, E> {
    reply: R,
    edits: SmallVec<[E; 4]>,
}

impl<R, E: Ord> Delta<R, E> {
    /// A reply with no change.
    #[inline]
    pub fn new(reply: R) -> Self {
        Self {
            reply,
            edits: SmallVec::new(),
        }
    }

    /// Adds an edit.
    #[inline]
    #[must_use]
    pub fn with(mut self, edit: E) -> Self {
        self.push(edit);
        self
    }

    /// Adds an edit in place.
    #[inline]
    pub fn push(&mut self, edit: E) {
        if self.edits.last().is_none_or(|last| *last < edit) {
            self.edits.push(edit);
        } else if let Err(place) = self.edits.binary_search(&edit) {
            self.edits.insert(place, edit);
        }
    }

    /// What the agent was told.
    pub fn reply(&self) -> &R {
        &self.reply
    }

    /// What changed.
    pub fn edits(&self) -> &[E] {
        &self.edits
    }
}

impl<R, E: Ord> Extend<E> for Delta<R, E> {
    fn extend<I: IntoIterator<Item = E>>(&mut self, edits: I) {
        edits.into_iter().for_each(|edit| self.push(edit));
    }
}

impl<R: Default, E: Ord> Default for Delta<R, E> {
    fn default() -> Self {
        Self::new(R::default())
    }
}

#[derive(Deserialize)]
struct Unsorted<R, E> {
    reply: R,
    edits: Vec<E>,
}

impl<R, E: Ord> From<Unsorted<R, E>> for Delta<R, E> {
    fn from(Unsorted { reply, mut edits }: Unsorted<R, E>) -> Self {
        edits.sort_unstable();
        edits.dedup();
        Self {
            reply,
            edits: edits.into(),
        }
    }
}
