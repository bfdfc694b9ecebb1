//! Danger in a replicated store: a stale read, or a lost acknowledged write.

mod locator;
mod rule;

pub use self::locator::DistributedLocator;
pub use self::rule::Rule;
use crate::grammar::Grammar;

impl Grammar<Rule> {
    /// A locator for these rules, which knows no state yet.
    pub fn locator(&self) -> DistributedLocator {
        DistributedLocator::new(self.rules())
    }
}
