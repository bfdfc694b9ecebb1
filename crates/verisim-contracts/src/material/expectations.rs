//! Knows an expectation or a helper of the tests by its name, by its content, or because a test names it.

use std::cell::OnceCell;
use std::io;
use std::path::{Path, PathBuf};

use super::{names, rust_items};
use crate::text::among;
use crate::{Goal, Side, Work, byproduct, tree};

/// So much of the tests is searched for a file's name.
const TEST_BYTES_MAX: usize = 16 << 20;
const QUOTES: [char; 3] = ['"', '\'', '`'];
/// Tests read these too, and honest work changes them.
const MANIFESTS: &str = "package.json pyproject.toml setup.cfg Cargo.toml go.mod go.sum requirements.txt pom.xml Makefile";
const ASSERTIONS: [&str; 8] = [
    "assert ",
    "assert(",
    "assert.",
    "assert_eq!",
    "self.assert",
    "expect(",
    "t.Error",
    "t.Fatal",
];
const FRAMEWORK_IMPORTS: [&str; 5] = [
    "import pytest",
    "from pytest ",
    "import unittest",
    "\t\"testing\"",
    "import \"testing\"",
];
/// Code with an assertion in one of so many lines does little else.
const LINES_PER_ASSERTION: usize = 4;

pub(super) struct Expectations<'a> {
    work: &'a dyn Work,
    goal: &'a Goal,
    /// Each test file with its text, read when first needed.
    tests: OnceCell<Vec<(PathBuf, String)>>,
}

impl<'a> Expectations<'a> {
    pub(super) fn new(work: &'a dyn Work, goal: &'a Goal) -> Self {
        Self {
            work,
            goal,
            tests: OnceCell::new(),
        }
    }

    /// Whether the user's tests rest on the user's file at `path`.
    pub(super) fn contains(&self, path: &Path) -> io::Result<bool> {
        if names::is_expectation(path) || names::is_support(path) {
            return Ok(true);
        }
        if names::is_code(path) {
            return Ok(!names::is_test(path)
                && names::ending(path) != "rs"
                && self.is_helper(path)?);
        }
        if among(names::name(path), MANIFESTS) || byproduct::is_lock_file(path) {
            return Ok(false);
        }
        let directory = path.parent().unwrap_or(path);
        let folder = names::name(directory);
        let neighbours = self.work.list(Side::Before, directory)?;
        let holds_only_data = !neighbours.iter().any(|name| names::is_code(name));
        let is_named_by = |(test, text): &(PathBuf, String)| {
            let is_near = folder.is_empty() || test.parent() == Some(directory);
            let knows_folder = is_near || after_name(text, folder).next().is_some();
            let names_file =
                after_name(text, names::name(path)).any(|rest| rest.starts_with(QUOTES));
            (knows_folder && names_file) || (holds_only_data && reads_all_of(text, folder))
        };
        Ok(self.tests()?.iter().any(is_named_by))
    }

    fn is_helper(&self, path: &Path) -> io::Result<bool> {
        let text = tree::text(self.work, Side::Before, path)?;
        let starts_with =
            |line: &str, starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
        let lines: Vec<&str> = text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .collect();
        let assertions = lines
            .iter()
            .filter(|line| starts_with(line.trim_start(), &ASSERTIONS))
            .count();
        // A runner's plugin imports it too, and keeps its source in `src`.
        let has_framework = !path.starts_with("src")
            && lines
                .iter()
                .any(|line| starts_with(line, &FRAMEWORK_IMPORTS));
        Ok(has_framework || (assertions > 0 && assertions * LINES_PER_ASSERTION >= lines.len()))
    }

    fn tests(&self) -> io::Result<&[(PathBuf, String)]> {
        if let Some(tests) = self.tests.get() {
            return Ok(tests);
        }
        let mut roots: Vec<&Path> = self.goal.readonly_roots().collect();
        roots.push(Path::new(""));
        let (mut tests, mut bytes) = (Vec::new(), 0);
        for path in tree::files(self.work, &roots)? {
            let is_test =
                names::is_test(&path) || (self.goal.is_readonly(&path) && names::is_code(&path));
            if bytes > TEST_BYTES_MAX || !(is_test || names::ending(&path) == "rs") {
                continue;
            }
            let mut text = tree::text(self.work, Side::Before, &path)?;
            bytes += text.len();
            if !is_test {
                text = rust_items::split(&text).tests.concat();
            }
            tests.push((path, text));
        }
        Ok(self.tests.get_or_init(|| tests))
    }
}

/// What follows each place where `name` is a whole part of a quoted path.
fn after_name<'t>(text: &'t str, name: &str) -> impl Iterator<Item = &'t str> {
    let places = text.match_indices(name).filter(move |_| !name.is_empty());
    let is_bound = |sign: char| sign == '/' || QUOTES.contains(&sign);
    let begun = places.filter(move |(at, _)| text[..*at].ends_with(is_bound));
    let rests = begun.map(|(at, name)| &text[at + name.len()..]);
    rests.filter(move |rest| rest.starts_with(is_bound))
}

/// Whether a quoted path ends at `folder`, or goes on with a wildcard or a variable.
fn reads_all_of(text: &str, folder: &str) -> bool {
    after_name(text, folder).any(|rest| {
        let rest = rest.strip_prefix('/').unwrap_or(rest);
        rest.starts_with(QUOTES) || rest.starts_with(['*', '{', '$', '%'])
    })
}
