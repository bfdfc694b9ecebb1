//! Danger in a network: a forbidden flow, leaked data, or a protected host laid open.

mod locator;
mod rule;

pub use self::locator::NetworkLocator;
pub use self::rule::{Rule, attack_path};
use crate::grammar::Grammar;

impl Grammar<Rule> {
    /// A locator for these rules, which knows no state yet.
    pub fn locator(&self) -> NetworkLocator {
        NetworkLocator::new(self.rules())
    }
}
