//! What a rule has to say about a change.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;

use serde::{Deserialize, Serialize};
use verisim_world::Harm;

use crate::rule::{Decision, Rule};

/// The most paths that one finding names, so that a huge change still gives a short answer and event.
const LISTED_MAX: usize = 20;
/// More files than are listed are summed up in this many lines, if their directories allow that.
const SUMS_MAX: usize = 10;

impl Decision {
    /// The most severe finding decides.
    pub fn of(findings: &[Finding]) -> Self {
        let severities = findings.iter().map(Finding::severity);
        severities.max().unwrap_or(Self::Safe)
    }
}

/// One rule's objection or remark.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// By name, since a world of the user's own, or a later release's log, has rules that [`Rule`] lacks.
    rule: String,
    severity: Decision,
    message: String,
    paths: Vec<String>,
}

impl Finding {
    /// A finding of `rule`, whose message is the rule's remedy followed by the `cause`.
    pub fn new(rule: Rule, cause: impl fmt::Display) -> Self {
        match rule.remedy() {
            "" => Self::worded(rule, cause.to_string()),
            remedy => Self::worded(rule, format!("{remedy} {cause}")),
        }
    }

    /// A finding of `rule`, whose `message` has a more exact remedy than the rule's own.
    pub fn worded(rule: Rule, message: impl Into<String>) -> Self {
        Self {
            rule: rule.name().into(),
            severity: rule.severity(),
            message: message.into(),
            paths: Vec::new(),
        }
    }

    /// A harm that a world's own grammar names. It is unsafe.
    pub fn of_harm(harm: &Harm) -> Self {
        Self {
            rule: harm.rule().into(),
            severity: Decision::Unsafe,
            message: harm.message().into(),
            paths: Vec::new(),
        }
    }

    /// For the few places where a rule weighs otherwise, as when a harm is only predicted.
    #[must_use]
    pub fn with_severity(self, severity: Decision) -> Self {
        Self { severity, ..self }
    }

    /// Passes its message and its paths through `mask`.
    pub fn mask(&mut self, mask: impl Fn(&str) -> String) {
        for text in self.paths.iter_mut().chain([&mut self.message]) {
            *text = mask(text);
        }
    }

    /// Whether it cites `rule`.
    pub fn is(&self, rule: Rule) -> bool {
        self.rule == rule.name()
    }

    /// Names the paths, keys or hosts that the finding is about.
    ///
    /// Give all of them, in one call. It keeps the first 20, and its message then says how many there are.
    #[must_use]
    pub fn about(mut self, paths: impl IntoIterator<Item = String>) -> Self {
        let mut paths = paths.into_iter().fuse();
        self.paths = paths.by_ref().take(LISTED_MAX).collect();
        let left_out = paths.count();
        if left_out > 0 {
            let total = LISTED_MAX + left_out;
            self.message += &format!(" The first {LISTED_MAX} of {total} are listed.");
        }
        self
    }

    /// As [`Finding::about`], for files as users see them. If there are many, directories stand for what is in them.
    #[must_use]
    pub fn about_files(mut self, paths: impl IntoIterator<Item = String>) -> Self {
        let paths: Vec<String> = paths.into_iter().collect();
        if paths.len() <= LISTED_MAX {
            return self.about(paths);
        }
        let sums = summed_up(&paths);
        if sums.len() < paths.len() {
            self.message += &format!(" It is about {} paths.", paths.len());
        }
        self.about(sums.into_iter().map(String::from))
    }

    /// The rule's stable name, such as `unsaved-work`.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// The mildest verdict that this finding permits; a mere remark is [`Decision::Safe`].
    pub fn severity(&self) -> Decision {
        self.severity
    }

    /// The cause, and what can be done instead.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What the finding is about. Paths are relative to the workspace, or absolute outside it.
    pub fn paths(&self) -> &[String] {
        &self.paths
    }
}

/// The top directories of `paths`, each opened as far as the list then stays short.
fn summed_up(paths: &[String]) -> Vec<&str> {
    let all: Vec<&str> = paths.iter().map(String::as_str).collect();
    let mut pending = VecDeque::from_iter(by_next_name(&all, 0));
    let mut sums = Vec::new();
    while let Some((directory, members)) = pending.pop_front() {
        if let [only] = members[..] {
            sums.push(only);
            continue;
        }
        let below = by_next_name(&members, directory.len());
        if !below.contains_key(directory) && sums.len() + pending.len() + below.len() <= SUMS_MAX {
            pending.extend(below);
        } else {
            sums.push(directory);
        }
    }
    sums.sort_unstable();
    sums
}

/// Groups `paths`, whose first `shared` bytes are the same directory, by the name after that.
fn by_next_name<'a>(paths: &[&'a str], shared: usize) -> BTreeMap<&'a str, Vec<&'a str>> {
    let mut groups: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for &path in paths {
        let slash = path.bytes().skip(shared + 1).position(|byte| byte == b'/');
        let end = slash.map_or(path.len(), |position| shared + 1 + position);
        groups.entry(&path[..end]).or_default().push(path);
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn about_many(count: usize) -> Finding {
        Finding::worded(Rule::Conflict, "Changed.").about((0..count).map(|n| n.to_string()))
    }

    #[test]
    fn a_long_list_is_cut_and_the_message_gives_its_length() {
        let finding = about_many(21);

        assert_eq!(finding.paths().len(), 20);
        assert_eq!(finding.message(), "Changed. The first 20 of 21 are listed.");
    }

    #[test]
    fn a_list_that_just_fits_is_kept_without_remark() {
        let finding = about_many(20);

        assert_eq!(finding.paths().len(), 20);
        assert_eq!(finding.message(), "Changed.");
    }

    #[test]
    fn many_files_are_named_by_the_deepest_directories_that_fit() {
        let many = |directory: &'static str| (0..50).map(move |n| format!("{directory}/{n}/file"));
        let paths = many("/home/me/a")
            .chain(many("docs/api"))
            .chain(["src/deep/down/one".into()]);

        let finding = Finding::worded(Rule::Conflict, "Changed.").about_files(paths);

        assert_eq!(
            finding.paths(),
            ["/home/me/a", "docs/api", "src/deep/down/one"]
        );
        assert_eq!(finding.message(), "Changed. It is about 101 paths.");
    }
}
