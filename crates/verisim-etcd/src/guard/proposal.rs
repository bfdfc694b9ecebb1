//! What an agent wants to write, and why.

use serde::{Deserialize, Serialize};
use verisim_etcd_client::Span;

use super::reading::{Basis, Reading};

/// Writes that commit together or not at all. A later one overrides an earlier one.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Proposal {
    pub(super) writes: Vec<(Span, Option<Content>)>,
    pub(super) bases: Vec<Basis>,
}

/// What a key holds.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Content {
    #[serde(with = "hex")]
    pub(super) value: Vec<u8>,
    /// 0 for none.
    pub(super) lease: i64,
}

impl Proposal {
    /// No writes yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a key. As in etcd, this takes it off any lease.
    pub fn put(self, key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Self {
        self.put_with_lease(key, value, 0)
    }

    /// Sets a key that goes when an existing lease ends.
    pub fn put_with_lease(
        mut self,
        key: impl Into<Vec<u8>>,
        value: impl Into<Vec<u8>>,
        lease: i64,
    ) -> Self {
        self.writes.push((
            Span::key(key),
            Some(Content {
                value: value.into(),
                lease,
            }),
        ));
        self
    }

    /// Removes a key.
    pub fn delete(mut self, key: impl Into<Vec<u8>>) -> Self {
        self.writes.push((Span::key(key), None));
        self
    }

    /// Removes every key that begins with `prefix`.
    pub fn delete_prefix(mut self, prefix: impl Into<Vec<u8>>) -> Self {
        self.writes.push((Span::prefix(prefix), None));
        self
    }

    /// Says that the writes are right only while `reading` is still true.
    pub fn based_on(mut self, reading: &Reading) -> Self {
        self.bases.push(reading.basis());
        self
    }

    /// Everything that the proposal writes or rests on.
    pub(super) fn spans(&self) -> impl Iterator<Item = &Span> {
        self.writes
            .iter()
            .map(|(span, _)| span)
            .chain(self.bases.iter().map(|basis| &basis.span))
    }
}

/// Values may be secrets.
impl std::fmt::Debug for Content {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Content")
            .field("bytes", &self.value.len())
            .field("lease", &self.lease)
            .finish()
    }
}
