//! Judges a proposal by its effects. Performs no I/O.

use std::collections::BTreeSet;

use verisim_gate::{Finding, Rule};

use super::change::Effect;
use super::reading::{Basis, Memory};
use super::snapshot::Snapshot;
use super::transaction;
use crate::config::Config;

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
        let mut findings = Vec::new();
        findings.extend(self.protected());
        findings.extend(self.stale_read());
        findings.extend(self.deletion_budget());
        findings.extend(self.no_undo());
        findings
    }

    fn protected(&self) -> Option<Finding> {
        let keys = self.keys(|effect| {
            let mut prefixes = self.config.protected.iter().chain([&self.config.namespace]);
            prefixes.any(|prefix| effect.key.starts_with(prefix.as_bytes()))
        });
        finding(Rule::ProtectedKey, "These keys are protected.", keys)
    }

    fn stale_read(&self) -> Option<Finding> {
        let mut keys = self.keys(|effect| match self.memory.seen(&effect.key) {
            Some(seen) => seen != self.snapshot.revision_of(&effect.key),
            None => false,
        });
        for Basis { span, revisions } in self.bases {
            // A key that has appeared since the reading outdates it too.
            for key in revisions.keys().chain(self.snapshot.keys_in(span)) {
                let seen = revisions.get(key).copied().unwrap_or(0);
                if seen != self.snapshot.revision_of(key) {
                    keys.insert(key);
                }
            }
        }
        // Readings never show these.
        keys.retain(|key| !key.starts_with(self.config.namespace.as_bytes()));
        let cause = "These keys are no longer as you read them.";
        finding(Rule::StaleRead, cause, keys)
    }

    fn deletion_budget(&self) -> Option<Finding> {
        let keys = self.keys(Effect::is_deletion);
        let total = self.spent.saturating_add(keys.len() as u64);
        let budget = self.config.deleted_keys_max;
        if total <= budget {
            return None;
        }
        let cause = format!(
            "With these, the task would have deleted {total} keys, where `budgets.deleted_keys` allows {budget}."
        );
        finding(Rule::DeletionBudget, &cause, keys)
    }

    fn no_undo(&self) -> Option<Finding> {
        let keys = self.keys(|effect| {
            let cost = transaction::cost(&effect.key, effect.before());
            !transaction::surely_fits(1, cost, self.config)
        });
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
    if keys.is_empty() {
        return None;
    }
    let names = keys.iter().map(|key| key.escape_ascii().to_string());
    Some(Finding::new(rule, cause).about(names))
}
