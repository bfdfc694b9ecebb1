//! Works out how to put back what a change displaced.

use std::collections::BTreeMap;

use verisim_etcd_client::{Client, Compare, Span};

use super::change::Effect;
use super::originals::{Original, Originals};
use super::proposal::Content;
use super::snapshot::Snapshot;
use super::transaction;
use crate::config::Config;
use crate::error::Error;

/// Keys to put back in one transaction, which surely fits.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) effects: Vec<Effect>,
    /// Each key must still be as it was found.
    pub(super) conditions: Vec<Compare>,
    cost: usize,
}

/// Asks the cluster about each lease once.
struct Leases<'a> {
    client: &'a Client,
    exists: BTreeMap<i64, bool>,
}

/// The transactions that reverse the change `id`, from the cluster as it is at `revision`.
pub(super) fn batches(
    client: &Client,
    config: &Config,
    revision: i64,
    id: &str,
    originals: Originals,
) -> Result<Vec<Batch>, Error> {
    let spans: Vec<_> = originals
        .keys
        .iter()
        .map(|original| Span::key(original.key.clone()))
        .collect();
    let snapshot = Snapshot::take(client, config.limits, revision, spans.iter())?;
    let mut leases = Leases {
        client,
        exists: BTreeMap::new(),
    };

    let mut batches = Vec::new();
    for Original { key, before, after } in originals.keys {
        let now = snapshot.content_of(&key);
        let wanted = leases.unless_expired(before)?;
        // An earlier undo may have got this far.
        if now == wanted {
            continue;
        }
        if now != after && now != leases.unless_expired(after)? {
            return Err(Error::ChangedSince {
                id: id.into(),
                key: key.escape_ascii().to_string(),
            });
        }
        let condition = Compare::WrittenAt(key.clone(), snapshot.revision_of(&key));
        let effect = Effect {
            key,
            before: now,
            after: wanted,
        };
        add(&mut batches, effect, condition, config);
    }
    Ok(batches)
}

fn add(batches: &mut Vec<Batch>, effect: Effect, condition: Compare, config: &Config) {
    let cost = transaction::cost(&effect.key, effect.after());
    let has_room = |last: &mut Batch| {
        transaction::surely_fits(last.effects.len() + 1, last.cost + cost, config)
    };
    let mut batch = batches.pop_if(has_room).unwrap_or_default();
    batch.effects.push(effect);
    batch.conditions.push(condition);
    batch.cost += cost;
    batches.push(batch);
}

impl Leases<'_> {
    /// A key is gone once its lease has ended.
    fn unless_expired(&mut self, content: Option<Content>) -> Result<Option<Content>, Error> {
        match content {
            Some(Content { lease, .. }) if lease != 0 && !self.exists(lease)? => Ok(None),
            content => Ok(content),
        }
    }

    fn exists(&mut self, lease: i64) -> Result<bool, Error> {
        if let Some(&exists) = self.exists.get(&lease) {
            return Ok(exists);
        }
        let exists = self.client.has_lease(lease).map_err(Error::etcd)?;
        self.exists.insert(lease, exists);
        Ok(exists)
    }
}
