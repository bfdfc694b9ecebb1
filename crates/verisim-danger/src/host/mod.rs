//! Danger on a host: a protected file changes, through any descriptor or alias.

mod locator;
mod rule;

pub use self::locator::HostLocator;
pub use self::rule::Rule;
use crate::grammar::Grammar;

impl Grammar<Rule> {
    /// A locator for these rules, which knows no state yet.
    pub fn locator(&self) -> HostLocator {
        HostLocator::new(self.rules())
    }
}
