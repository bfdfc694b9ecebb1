//! What the grammars of all worlds have in common.

use serde::{Deserialize, Serialize};
use verisim_gate::{Finding, Rule};
use verisim_world::{Harm, Version};

/// The rules of one world that no action may break.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grammar<R> {
    version: Version<1>,
    rules: Vec<R>,
}

impl<R> Grammar<R> {
    /// A grammar of these rules.
    pub fn new(rules: impl IntoIterator<Item = R>) -> Self {
        Self {
            version: Version,
            rules: rules.into_iter().collect(),
        }
    }

    /// The rules.
    pub fn rules(&self) -> &[R] {
        &self.rules
    }
}

/// Harm to `resource` under one of the gate's rules, worded as any other finding of that rule is.
pub(crate) fn harm(rule: Rule, resource: String, cause: &str) -> Harm {
    Harm::new(rule.name(), resource, Finding::new(rule, cause).message())
}
