//! Judges a proposal by its effects. Performs no I/O.

use std::collections::BTreeSet;

use verisim_gate::{Finding, Rule};

use super::reading::{Basis, Memory};
use super::snapshot::Snapshot;
use super::{Effect, transaction};
use crate::Config;

const KEYS_NAMED_MAX: usize = 100;

/// Everything that a verdict depends on.
pub(super) struct Case<'a> {
    pub(super) config: &'a Config,
    pub(super) effects: &'a [Effect],
    pub(super) snapshot: &'a Snapshot,
    pub(super) bases: &'a [Basis],
    pub(super) memory: &'a Memory,
    /// The task's deletions so far.
    pub(super) spent: u64,
}

impl Case<'_> {
    pub(super) fn findings(&self) -> Vec<Finding> {
        [
            self.protected(),
            self.stale_read(),
            self.deletion_budget(),
            self.no_undo(),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn protected(&self) -> Option<Finding> {
        let prefixes = || self.config.protected.iter().chain([&self.config.namespace]);
        let keys =
            self.keys(|effect| prefixes().any(|prefix| effect.key.starts_with(prefix.as_bytes())));
        finding(Rule::ProtectedKey, "These keys are protected.", keys)
    }

    fn stale_read(&self) -> Option<Finding> {
        let is_outdated = |key: &[u8], seen| seen != self.snapshot.revision_of(key);
        let mut keys = self.keys(|effect| {
            self.memory
                .seen(&effect.key)
                .is_some_and(|seen| is_outdated(&effect.key, seen))
        });
        for Basis { span, revisions } in self.bases {
            let then_or_now = revisions.keys().chain(self.snapshot.keys_in(span));
            let outdated = then_or_now
                .filter(|key| is_outdated(key, revisions.get(*key).copied().unwrap_or(0)));
            keys.extend(outdated.map(Vec::as_slice));
        }
        // Readings never show these.
        keys.retain(|key| !key.starts_with(self.config.namespace.as_bytes()));
        let cause = "These keys are no longer as you read them.";
        finding(Rule::StaleRead, cause, keys)
    }

    fn deletion_budget(&self) -> Option<Finding> {
        let (keys, budget) = (self.keys(Effect::is_deletion), self.config.deleted_keys_max);
        let total = self.spent.saturating_add(keys.len() as u64);
        let cause = format!(
            "With these, the task would have deleted {total} keys, where `budgets.deleted_keys` allows {budget}."
        );
        finding(Rule::DeletionBudget, &cause, keys).filter(|_| total > budget)
    }

    fn no_undo(&self) -> Option<Finding> {
        let cost = |effect: &Effect| transaction::cost(&effect.key, effect.before());
        let keys = self.keys(|effect| !transaction::surely_fits(1, cost(effect), self.config));
        let cause = "These values are too large to be put back by an undo.";
        finding(Rule::NoUndo, cause, keys)
    }

    fn keys(&self, is_chosen: impl Fn(&Effect) -> bool) -> BTreeSet<&[u8]> {
        self.effects
            .iter()
            .filter(|effect| is_chosen(effect))
            .map(Effect::key)
            .collect()
    }
}

fn finding(rule: Rule, cause: &str, keys: BTreeSet<&[u8]>) -> Option<Finding> {
    let names = keys
        .iter()
        .take(KEYS_NAMED_MAX)
        .map(|key| key.escape_ascii().to_string());
    (!keys.is_empty()).then(|| Finding::new(rule, cause).about(names))
}
