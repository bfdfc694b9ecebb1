//! Matches tests whose names differ from run to run, as with an address or a random parameter.

use std::collections::BTreeSet;
use std::ops::Bound::{Included, Unbounded};

use super::Report;

/// What two runs of the same state say about names.
pub(in crate::contracts) struct VaryingNames<'a> {
    stable: BTreeSet<&'a str>,
    /// How the other names start. None of these starts with another.
    prefixes: BTreeSet<&'a str>,
}

impl<'a> VaryingNames<'a> {
    pub(in crate::contracts) fn between(first: &'a Report, second: &'a Report) -> Self {
        let first: BTreeSet<&str> = first.tests.keys().map(String::as_str).collect();
        let second: BTreeSet<&str> = second.tests.keys().map(String::as_str).collect();
        let only_second = &second - &first;

        let mut candidates = BTreeSet::new();
        for name in &first - &second {
            // In sorted order, the name that shares the most with this one is next to it.
            let below = only_second.range(..name).next_back();
            let above = only_second.range(name..).next();
            let shared = [below, above].map(|other| stable_prefix(name, other.unwrap_or(&"")));
            candidates.extend(shared.into_iter().max());
        }
        // A prefix that is empty would let any test stand for this one.
        candidates.remove("");

        // A longer prefix may hold random characters that both runs had by chance.
        let mut prefixes: BTreeSet<&str> = BTreeSet::new();
        for prefix in candidates {
            if !prefixes.last().is_some_and(|last| prefix.starts_with(last)) {
                prefixes.insert(prefix);
            }
        }
        Self {
            stable: &first & &second,
            prefixes,
        }
    }

    /// The report in which the tests that have one varying prefix have one name, and so are counted.
    pub(in crate::contracts) fn merged(&self, report: &Report) -> Report {
        let mut merged = Report {
            unnamed_todos: report.unnamed_todos,
            ..Report::default()
        };
        for (name, tally) in &report.tests {
            let name = match self.prefix_of(name) {
                Some(prefix) => format!("{prefix}…"),
                None => name.clone(),
            };
            merged.add_tally(name, *tally);
        }
        merged
    }

    fn prefix_of(&self, name: &str) -> Option<&'a str> {
        if self.stable.contains(name) {
            return None;
        }
        let mut up_to_name = self.prefixes.range::<str, _>((Unbounded, Included(name)));
        let prefix = up_to_name.next_back()?;
        name.starts_with(prefix).then_some(prefix)
    }
}

/// The whole words that both names start with, up to the bracket that opens the parameters.
fn stable_prefix<'a>(name: &'a str, other: &str) -> &'a str {
    let pairs = name.chars().zip(other.chars());
    let same = pairs.take_while(|(ours, theirs)| ours == theirs);
    let shared = &name[..same.map(|(ours, _)| ours.len_utf8()).sum()];
    let own_name_start = shared.rfind(super::SEPARATOR).unwrap_or(0);
    match shared[own_name_start..].find('[') {
        Some(at) => &shared[..=own_name_start + at],
        None => shared.trim_end_matches(char::is_alphanumeric),
    }
}
