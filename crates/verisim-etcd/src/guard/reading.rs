//! What an agent reads, and what the guard remembers of it.

use std::collections::{BTreeMap, BTreeSet};

use verisim_etcd_client::{Consistency, KeyValue, Span};

/// What to read.
#[derive(Clone, Debug)]
#[must_use]
pub struct Query {
    pub(super) span: Span,
    pub(super) consistency: Consistency,
}

/// Keys as they were at one revision.
#[derive(Clone, Debug)]
pub struct Reading {
    pub(super) span: Span,
    pub(super) revision: i64,
    pub(super) found: Vec<KeyValue>,
}

/// The keys that a span had, each with the revision of its last write.
#[derive(Clone, Debug)]
pub(super) struct Basis {
    pub(super) span: Span,
    pub(super) revisions: BTreeMap<Vec<u8>, i64>,
}

/// What the agent last saw of each key.
#[derive(Debug, Default)]
pub(super) struct Memory {
    /// 0 for a key that was absent.
    revisions: BTreeMap<Vec<u8>, i64>,
    ranges: BTreeSet<Span>,
}

impl Query {
    /// One key.
    pub fn key(key: impl Into<Vec<u8>>) -> Self {
        Self {
            span: Span::key(key),
            consistency: Consistency::Linearizable,
        }
    }

    /// Every key that begins with `prefix`.
    pub fn prefix(prefix: impl Into<Vec<u8>>) -> Self {
        Self {
            span: Span::prefix(prefix),
            consistency: Consistency::Linearizable,
        }
    }

    /// Takes one member's word without a quorum. The answer may be stale.
    pub fn serializable(self) -> Self {
        Self {
            consistency: Consistency::Serializable,
            ..self
        }
    }
}

impl Reading {
    /// The revision that was read.
    pub fn revision(&self) -> i64 {
        self.revision
    }

    /// The value of a key.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&[u8]> {
        let index = self
            .found
            .binary_search_by(|found| found.key.as_slice().cmp(key.as_ref()))
            .ok()?;
        Some(&self.found[index].value)
    }

    /// The keys and their values, in order.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&[u8], &[u8])> {
        self.found
            .iter()
            .map(|found| (found.key.as_slice(), found.value.as_slice()))
    }

    pub(super) fn basis(&self) -> Basis {
        let revisions = self
            .found
            .iter()
            .map(|found| (found.key.clone(), found.mod_revision))
            .collect();
        Basis {
            span: self.span.clone(),
            revisions,
        }
    }
}

impl Memory {
    pub(super) fn note_reading(&mut self, reading: &Reading) {
        let Basis { span, revisions } = reading.basis();
        if span.is_key() {
            self.revisions.insert(span.start().into(), 0);
        } else {
            self.revisions.retain(|key, _| !span.contains(key));
            self.ranges.insert(span);
        }
        self.revisions.extend(revisions);
    }

    /// The agent knows what it has written itself.
    pub(super) fn note_write(&mut self, key: &[u8], revision: i64) {
        if self.seen(key).is_some() {
            self.revisions.insert(key.into(), revision);
        }
    }

    /// `None` if the agent never looked.
    pub(super) fn seen(&self, key: &[u8]) -> Option<i64> {
        let was_listed = || self.ranges.iter().any(|span| span.contains(key));
        self.revisions
            .get(key)
            .copied()
            .or_else(|| was_listed().then_some(0))
    }
}
