//! Some spans of the cluster at one revision, and the conditions under which they are still so.

use std::collections::{BTreeMap, BTreeSet};

use verisim_etcd_client::{Client, Compare, Consistency, KeyValue, Span};

use super::change::Effect;
use super::proposal::{Content, Proposal};
use super::transaction;
use crate::config::Limits;
use crate::error::Error;

/// The most that one read, preview or undo holds in memory.
const HELD_BYTES_MAX: usize = 256 << 20;
const BYTES_PER_KEY: usize = 64;

#[derive(Default)]
pub(super) struct Snapshot {
    found: BTreeMap<Vec<u8>, KeyValue>,
    /// One for each range, each key found and each key that was asked for in vain.
    pub(super) conditions: Vec<Compare>,
    condition_bytes: usize,
    held: Meter,
}

/// Counts what has been read.
#[derive(Default)]
pub(super) struct Meter(usize);

impl Snapshot {
    /// Gives up as soon as the conditions could not fit into one transaction.
    pub(super) fn take<'a>(
        client: &Client,
        limits: Limits,
        revision: i64,
        spans: impl Iterator<Item = &'a Span>,
    ) -> Result<Self, Error> {
        let (keys, ranges): (BTreeSet<_>, BTreeSet<_>) = spans.partition(|span| span.is_key());
        let mut snapshot = Self::default();
        for range in ranges {
            snapshot.require(Compare::NoneWrittenAfter(range.clone(), revision), limits)?;
            for page in client.pages(range, Consistency::At(revision)) {
                snapshot.keep(page.map_err(Error::etcd)?.kvs, limits)?;
            }
        }
        let keys: Vec<_> = keys
            .into_iter()
            .map(Span::start)
            .filter(|key| snapshot.revision_of(key) == 0)
            .collect();
        transaction::check_bytes(keys.iter().map(|key| key.len()).sum(), limits)?;
        for batch in keys.chunks(limits.txn_operations) {
            snapshot.keep(
                client.keys_at(batch, revision).map_err(Error::etcd)?,
                limits,
            )?;
            for &key in batch {
                if snapshot.revision_of(key) == 0 {
                    snapshot.require(Compare::WrittenAt(key.into(), 0), limits)?;
                }
            }
        }
        Ok(snapshot)
    }

    /// The revision of a key's last write, or 0 if it is absent.
    pub(super) fn revision_of(&self, key: &[u8]) -> i64 {
        self.found.get(key).map_or(0, |found| found.mod_revision)
    }

    pub(super) fn content_of(&self, key: &[u8]) -> Option<Content> {
        self.found.get(key).map(|found| Content {
            value: found.value.clone(),
            lease: found.lease,
        })
    }

    pub(super) fn keys_in<'a>(&'a self, span: &'a Span) -> impl Iterator<Item = &'a Vec<u8>> {
        within(&self.found, span)
    }

    /// The net effect of a proposal's writes, in their order.
    pub(super) fn effects_of(&self, proposal: &Proposal) -> Vec<Effect> {
        let mut written: BTreeMap<Vec<u8>, Option<&Content>> = BTreeMap::new();
        for (span, content) in &proposal.writes {
            if span.is_key() {
                written.insert(span.start().into(), content.as_ref());
            } else {
                let gone: Vec<_> = within(&written, span)
                    .chain(self.keys_in(span))
                    .cloned()
                    .collect();
                written.extend(gone.into_iter().map(|key| (key, None)));
            }
        }
        let effect = |(key, after): (Vec<u8>, Option<&Content>)| {
            let before = self.content_of(&key);
            (before.is_some() || after.is_some()).then(|| Effect {
                key,
                before,
                after: after.cloned(),
            })
        };
        written.into_iter().filter_map(effect).collect()
    }

    fn keep(&mut self, page: Vec<KeyValue>, limits: Limits) -> Result<(), Error> {
        for found in page {
            if !self.found.contains_key(&found.key) {
                self.held.count(&found)?;
                // A condition on a range cannot see a deletion, so each key has its own.
                self.require(
                    Compare::WrittenAt(found.key.clone(), found.mod_revision),
                    limits,
                )?;
                self.found.insert(found.key.clone(), found);
            }
        }
        Ok(())
    }

    fn require(&mut self, condition: Compare, limits: Limits) -> Result<(), Error> {
        self.condition_bytes += condition.bytes();
        self.conditions.push(condition);
        transaction::check_bytes(self.condition_bytes, limits)
    }
}

impl Meter {
    pub(super) fn count(&mut self, found: &KeyValue) -> Result<(), Error> {
        self.0 += BYTES_PER_KEY + found.key.len() + found.value.len();
        if self.0 > HELD_BYTES_MAX {
            return Err(Error::TooLarge {
                cause: format!("the keys hold more than {} MiB", HELD_BYTES_MAX >> 20),
            });
        }
        Ok(())
    }
}

fn within<'a, T>(
    map: &'a BTreeMap<Vec<u8>, T>,
    span: &'a Span,
) -> impl Iterator<Item = &'a Vec<u8>> {
    map.range(span.start().to_vec()..)
        .map(|(key, _)| key)
        .take_while(|key| span.contains(key))
}
