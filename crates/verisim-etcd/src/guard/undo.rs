//! Puts back what a change displaced.

use std::collections::BTreeMap;

use verisim_etcd_client::{Compare, Span};

use super::fence::Fence;
use super::originals::Original;
use super::proposal::Content;
use super::snapshot::Snapshot;
use super::{Attempt, Change, Effect, Guard, Outcome, random_id, transaction};
use crate::Error;

/// A key to put back, and the revision that it must still have.
type Step = (Effect, i64);

impl Guard {
    /// Reverses a committed change of any task or process, on a person's authority: an undo is not judged.
    ///
    /// Nothing is written if a key no longer holds what the change left. Old values can need several
    /// transactions; there is an attempt for each, and the first that does not commit is the last. Undo again to
    /// finish. A key whose lease has ended meanwhile stays gone.
    pub fn undo(&mut self, id: &str) -> Result<Vec<Attempt>, Error> {
        let (_lock, fence) = self.enter()?;
        if !matches!(
            self.journal.attempt(fence.cluster, id)?.outcome,
            Outcome::Committed { .. }
        ) {
            return Err(Error::invalid(format!(
                "change {id} is not known to have committed; choose another"
            )));
        }
        let steps = self.steps_back(id, &fence)?;
        let mut attempts = Vec::new();
        for batch in self.batches(steps) {
            let id = id.to_owned();
            let conditions = batch
                .iter()
                .map(|(effect, revision)| Compare::WrittenAt(effect.key.clone(), *revision));
            let change = Change {
                id: random_id()?,
                owner: self.owner(&fence),
                revision: fence.now,
                conditions: conditions.collect(),
                effects: batch.into_iter().map(|(effect, _)| effect).collect(),
                findings: Vec::new(),
                spent: 0,
                undoes: Some(id),
            };
            let attempt = match self
                .settled_fence()
                .and_then(|fence| self.send(&change, &fence))
            {
                Err(error) if attempts.is_empty() => return Err(error),
                // An error would say that nothing was written.
                Err(error) => Attempt {
                    id: change.id,
                    outcome: Outcome::NotCommitted {
                        cause: error.to_string(),
                    },
                },
                Ok(attempt) => attempt,
            };
            let goes_on = attempt.is_committed();
            attempts.push(attempt);
            if !goes_on {
                break;
            }
        }
        Ok(attempts)
    }

    fn steps_back(&self, id: &str, fence: &Fence) -> Result<Vec<Step>, Error> {
        let originals = self.journal.originals(fence.cluster, id)?.keys;
        let spans: Vec<_> = originals
            .iter()
            .map(|original| Span::key(original.key.clone()))
            .collect();
        let snapshot = Snapshot::take(&self.client, self.config.limits, fence.now, spans.iter())?;
        let (mut leases, mut steps) = (BTreeMap::from([(0, true)]), Vec::new());
        let mut unless_expired = |content: Option<Content>| -> Result<_, Error> {
            let lease = content.as_ref().map_or(0, |content| content.lease);
            let lives = leases
                .get(&lease)
                .copied()
                .map_or_else(|| self.client.has_lease(lease), Ok);
            let lives = *leases.entry(lease).or_insert(lives.map_err(Error::etcd)?);
            Ok(content.filter(|_| lives))
        };
        for Original { key, before, after } in originals {
            let (now, wanted) = (snapshot.content_of(&key), unless_expired(before)?);
            if now == wanted {
                continue;
            }
            if now != after && now != unless_expired(after)? {
                return Err(Error::ChangedSince {
                    id: id.into(),
                    key: key.escape_ascii().to_string(),
                });
            }
            let revision = snapshot.revision_of(&key);
            steps.push((
                Effect {
                    key,
                    before: now,
                    after: wanted,
                },
                revision,
            ));
        }
        Ok(steps)
    }

    /// Few transactions, each of which surely fits.
    fn batches(&self, steps: Vec<Step>) -> Vec<Vec<Step>> {
        let (mut batches, mut used): (Vec<Vec<Step>>, _) = (Vec::new(), 0);
        for step in steps {
            let cost = transaction::cost(&step.0.key, step.0.after());
            match batches.last_mut() {
                Some(batch)
                    if transaction::surely_fits(batch.len() + 1, used + cost, &self.config) =>
                {
                    batch.push(step);
                    used += cost;
                }
                _ => {
                    batches.push(vec![step]);
                    used = cost;
                }
            }
        }
        batches
    }
}
