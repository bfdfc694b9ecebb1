//! Reads what a test runner wrote. The code under test can write it too, so all of it is bounded.
//!
//! Each format has a reader, which turns its entries into [`Case`]s. A [`Report`] counts them by name.

mod cargo;
mod go;
mod jest;
mod junit;
mod listing;
mod tap;
mod unittest;
mod varying;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub(super) use varying::VaryingNames;

use crate::Check;
use crate::text::among;

const DEPTH_MAX: usize = 64;
const SEPARATOR: &str = "::";

/// The tests of one run, by name. Runners allow several tests of one name, so each is counted.
#[derive(Default)]
pub(super) struct Report {
    pub(super) tests: BTreeMap<String, Tally>,
    /// Todos among the passes. jest-junit says how many there are, but not which.
    pub(super) unnamed_todos: usize,
    /// How many files or packages loaded, for the runners that leave out the others without a word.
    pub(super) loaded_files: usize,
    name_bytes: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) passed: usize,
    pub(super) failed: usize,
    pub(super) skipped: usize,
    pub(super) todo: usize,
    pub(super) stands_for: Subject,
}

/// What an entry of a report is about.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Subject {
    #[default]
    Test,
    /// A module, class or file whose tests were not collected. Their names start with its own.
    Module,
    /// A script in which Node met no test: it ended early, or is a test as a whole.
    Script,
    /// Tests that were not built or loaded, under a name that says nothing of theirs.
    Unknown,
}

/// One entry of a report.
struct Case {
    name: String,
    subject: Subject,
    status: Status,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Passed,
    Failed,
    Skipped,
    /// Declared as yet to be written. The runner does not mind if it fails.
    Todo,
}

impl Report {
    /// The error says which file is wrong, and how.
    pub(super) fn parse(files: &[(PathBuf, Vec<u8>)]) -> Result<Self, String> {
        if files.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() > Check::COLLECTED_BYTES_MAX {
            return Err("the reports have over 64 MiB; keep the tests' output out of them".into());
        }
        let mut report = Self::default();
        for (path, bytes) in files {
            let text = decode(bytes);
            let (format, read) = match path.extension().and_then(OsStr::to_str) {
                Some("log") => ("a listing of tests", listing::read(&text, &mut report)),
                Some("json") => ("a report of Jest's", jest::read(&text, &mut report)),
                _ => ("a JUnit report", junit::read(&text, &mut report)),
            };
            read.map_err(|why| format!("`{}` is not {format}: {why}", path.display()))?;
        }
        Ok(report)
    }

    pub(super) fn tally(&self, name: &str) -> Tally {
        self.tests.get(name).copied().unwrap_or_default()
    }

    pub(super) fn passed(&self) -> usize {
        let listed: usize = self.tests.values().map(|tally| tally.passed).sum();
        listed.saturating_sub(self.unnamed_todos)
    }

    pub(super) fn failures(&self) -> impl Iterator<Item = (&String, &Tally)> {
        self.tests.iter().filter(|(_, tally)| tally.failed > 0)
    }

    /// The tests whose names are `name`, a separator, and more.
    pub(super) fn within(&self, name: &str) -> impl Iterator<Item = &Tally> {
        let prefixes = [SEPARATOR, "."].map(|separator| format!("{name}{separator}"));
        prefixes.into_iter().flat_map(|prefix| {
            self.tests
                .range(prefix.clone()..)
                .take_while(move |(name, _)| name.starts_with(&prefix))
                .map(|(_, tally)| tally)
        })
    }

    fn add(&mut self, case: Case) -> Result<(), String> {
        // Each name repeats those of its suites, so names can outgrow the file.
        self.name_bytes += case.name.len();
        if self.name_bytes > Check::COLLECTED_BYTES_MAX {
            return Err("its tests' names have over 64 MiB".into());
        }
        let name = without_doctest_line(case.name);
        let tally = self.tests.entry(name).or_default();
        tally.stands_for = case.subject;
        match case.status {
            Status::Passed => tally.passed += 1,
            Status::Failed => tally.failed += 1,
            Status::Skipped => tally.skipped += 1,
            Status::Todo => tally.todo += 1,
        }
        Ok(())
    }

    fn add_tally(&mut self, name: String, more: Tally) {
        let tally = self.tests.entry(name).or_default();
        tally.passed += more.passed;
        tally.failed += more.failed;
        tally.skipped += more.skipped;
        tally.todo += more.todo;
        tally.stands_for = more.stands_for;
    }
}

impl Case {
    /// A test, named by what holds it and then by itself.
    fn test(names: &[&str], status: Status) -> Self {
        let mut names = names.to_vec();
        names.retain(|name| !name.is_empty());
        Self {
            name: names.join(SEPARATOR),
            subject: Subject::Test,
            status,
        }
    }

    /// A failure that kept an unknown number of tests from running.
    fn not_loaded(name: &str) -> Self {
        Self {
            name: name.into(),
            subject: Subject::Unknown,
            status: Status::Failed,
        }
    }
}

fn decode(bytes: &[u8]) -> Cow<'_, str> {
    // A byte order mark overrides this guess, which rests on a first character that is ASCII.
    let encoding = match bytes {
        [0, _, ..] => encoding_rs::UTF_16BE,
        [_, 0, ..] => encoding_rs::UTF_16LE,
        _ => encoding_rs::UTF_8,
    };
    encoding.decode(bytes).0
}

/// Rust names a doctest `src/lib.rs - sum (line 4)`, which any edit above it would change.
fn without_doctest_line(name: String) -> String {
    if (name.contains(".rs - ") || name.contains(".md - "))
        && let Some((head, rest)) = name.rsplit_once(" (line ")
        && let Some((line, tail)) = rest.split_once(')')
        && is_number(line)
    {
        return format!("{head}{tail}");
    }
    name
}

/// Whether a test's name is the path of a script, which is how a file without tests is listed.
fn is_script(name: &str) -> bool {
    let extension = Path::new(name).extension().and_then(OsStr::to_str);
    among(
        extension.unwrap_or_default(),
        "js mjs cjs jsx ts mts cts tsx",
    ) && (name.contains('/') || !name.contains(' '))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
