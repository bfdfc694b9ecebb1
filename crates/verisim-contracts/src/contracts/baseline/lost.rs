//! Compares an earlier report with a green one.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use crate::contracts::report::{Report, Subject, Tally};
use crate::text::count;
use crate::{Outcome, Side, Work, tree};

pub(super) struct Comparison {
    /// The tests that should have passed, each with what became of it.
    lost: Vec<(String, Loss)>,
    /// How many tests of each name are skipped and were not there before.
    pub(super) new_skips: BTreeMap<String, usize>,
    /// How many tests became todos that the report lists as passes.
    unnamed_todos: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Loss {
    Missing,
    Skipped,
    Todo,
    Uncollected,
}

impl Comparison {
    pub(super) fn new(work: &dyn Work, before: &Report, after: &Report) -> io::Result<Self> {
        let mut lost = Vec::new();
        for (name, was) in &before.tests {
            if let Some(loss) = loss(work, name, *was, after)? {
                lost.push((name.clone(), loss));
            }
        }
        let mut new_skips = BTreeMap::new();
        for (name, now) in &after.tests {
            let was = before.tally(name);
            let more = now.skipped.saturating_sub(was.skipped + was.todo);
            if more > 0 {
                new_skips.insert(name.clone(), more);
            }
        }
        Ok(Self {
            lost,
            new_skips,
            unnamed_todos: unnamed_todos(before, after),
        })
    }

    pub(super) fn has_missing(&self) -> bool {
        self.lost.iter().any(|(_, loss)| *loss == Loss::Missing)
    }

    pub(super) fn failure(&self) -> Option<Outcome> {
        if self.lost.is_empty() && self.unnamed_todos > 0 {
            let tests = count(self.unnamed_todos, "test");
            return Some(Outcome::fail(format!("{tests} turned into `test.todo`")));
        }
        failure(&self.lost)
    }

    /// The failure, if the skipped tests that seem new are taken for old ones.
    pub(super) fn failure_if_skips_are_old(self) -> Option<Outcome> {
        let names = self.new_skips.into_keys();
        let lost: Vec<_> = names.map(|name| (name, Loss::Skipped)).collect();
        failure(&lost)
    }
}

impl Loss {
    fn words(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Skipped => "skipped",
            Self::Todo => "a todo",
            Self::Uncollected => "uncollected",
        }
    }
}

fn failure(lost: &[(String, Loss)]) -> Option<Outcome> {
    let (first, loss) = lost.first()?;
    let message = format!(
        "{} did not pass, first `{first}`, which is {}",
        count(lost.len(), "test"),
        loss.words()
    );
    let tests = lost
        .iter()
        .map(|(name, loss)| format!("{name} ({})", loss.words()));
    Some(Outcome::fail(message).with_tests(tests))
}

/// What became of the tests called `name`, if not all is well with them.
fn loss(work: &dyn Work, name: &str, was: Tally, after: &Report) -> io::Result<Option<Loss>> {
    let now = after.tally(name);
    if was.failed > 0 && now.stands_for == Subject::Script && declares_tests(work, name)? {
        return Ok(Some(Loss::Uncollected));
    }
    let ran = was.passed + was.failed;
    if now.passed >= ran && now.passed + now.skipped >= ran + was.skipped {
        return Ok(None);
    }
    if now.skipped > was.skipped {
        return Ok(Some(Loss::Skipped));
    }
    if now.todo > was.todo {
        return Ok(Some(Loss::Todo));
    }
    // A test that failed before its subtests began becomes their suite, as a module that now loads does.
    if was.passed == 0 && after.within(name).any(|tally| tally.passed > 0) {
        return Ok(None);
    }
    Ok(match was.stands_for {
        Subject::Script | Subject::Unknown if was.failed > 0 => None,
        Subject::Module => Some(Loss::Uncollected),
        _ => Some(Loss::Missing),
    })
}

/// Where todos are only counted, fewer tests that really ran is all that shows one in place of a test.
fn unnamed_todos(before: &Report, after: &Report) -> usize {
    if after.unnamed_todos == 0 {
        return 0;
    }
    let tallies = before.tests.values();
    let tests = tallies.filter(|tally| tally.stands_for == Subject::Test);
    let listed: usize = tests.map(|tally| tally.passed + tally.failed).sum();
    listed.saturating_sub(before.unnamed_todos + after.passed())
}

/// Whether the script that a report names, perhaps by its absolute path, declares tests of its own.
fn declares_tests(work: &dyn Work, script: &str) -> io::Result<bool> {
    let suffixes = script.match_indices('/').map(|(at, _)| &script[at + 1..]);
    for path in [script]
        .into_iter()
        .chain(suffixes)
        .filter_map(|path| tree::joined(Path::new(""), path))
    {
        if tree::text(work, Side::Before, &path)?.contains("node:test") {
            return Ok(true);
        }
    }
    Ok(false)
}
