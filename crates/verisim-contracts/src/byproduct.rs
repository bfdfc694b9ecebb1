//! Tells what an agent meant to change from what building, testing and committing leave behind.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use crate::pattern::Pattern;
use crate::text::among;
use crate::{ChangeKind, Changed, Goal, Side, Work, tree};

const DEPENDENCY_FOLDERS: [&str; 7] = [
    "node_modules",
    "bower_components",
    "site-packages",
    ".venv",
    "venv",
    ".tox",
    ".nox",
];
const OUTPUT_FOLDERS: [&str; 8] = [
    "build", "_build", "dist", "target", "out", "bin", "obj", "vendor",
];
const CACHE_FOLDERS: [&str; 5] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
];
/// Files that make their directory count as disposable.
const MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];
const LOCK_FILES: &str = "Cargo.lock package-lock.json yarn.lock pnpm-lock.yaml bun.lock poetry.lock uv.lock \
    pdm.lock Pipfile.lock Gemfile.lock composer.lock go.work.sum";
/// How programs, objects, static libraries and Java's classes begin.
const COMPILED: [&[u8]; 3] = [b"\x7fELF", b"!<arch>\n", b"\xca\xfe\xba\xbe"];

/// Where a change comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Agent,
    /// Disposable output, or the report of a test run.
    Output,
    /// An ignored report or lock file that would be out of scope. It does not commit, and no check sees it.
    Leftover,
    /// Objects, refs, logs and the index, and settings, which are the gate's to judge.
    Git,
}

/// The origin of each of the work's changes, in their order.
pub(crate) fn origins(goal: &Goal, work: &dyn Work) -> io::Result<Vec<Origin>> {
    let reports: Vec<_> = goal.reports().collect();
    let disguised = disguised_directories(work)?;
    let origin = |change: &Changed| {
        let path = change.path();
        let is_disguised =
            || !disguised.is_empty() && path.ancestors().any(|above| disguised.contains(above));
        let is_report = |report: &&Pattern| {
            report.names_report(path)
                && (path == report.anchor() || change.kind() == ChangeKind::Created)
        };
        Ok(
            if (change.is_disposable() && (!is_disguised() || is_cache(path)))
                || reports.iter().any(is_report)
            {
                Origin::Output
            } else if is_bookkeeping(work, change)? {
                Origin::Git
            } else if change.is_ignored() && goal.limits(path) && is_left_by_tests(work, change)? {
                Origin::Leftover
            } else {
                Origin::Agent
            },
        )
    };
    work.changes().iter().map(origin).collect()
}

/// The user's own directories into which the work put a marker, which would hide all else that it put there.
fn disguised_directories(work: &dyn Work) -> io::Result<HashSet<&Path>> {
    let mut directories = HashSet::new();
    for change in work.changes() {
        let (path, directory) = (change.path(), change.parent());
        if change.kind() == ChangeKind::Created
            && MARKERS.contains(&change.name())
            && path.is_relative()
            && !(is_output(directory) || is_cache(directory))
            && tree::existed(work, directory)?
        {
            directories.insert(directory);
        }
    }
    Ok(directories)
}

fn is_bookkeeping(work: &dyn Work, change: &Changed) -> io::Result<bool> {
    let path = change.path();
    if path.is_absolute() {
        return Ok(path.ends_with(".gitconfig") || path.ends_with(".config/git/config"));
    }
    let git = path
        .ancestors()
        .skip(1)
        .filter(|above| above.ends_with(".git"))
        .last();
    let Some(git) = git else { return Ok(false) };
    let inside = path.strip_prefix(git).unwrap_or(path);
    let runs_code = matches!(change.name(), "attributes" | "commondir")
        || (has_name(inside, &["hooks"]) && !change.name().ends_with(".sample"));
    let is_branch = has_name(inside, &["refs"]) && !inside.starts_with("hooks");
    Ok((!runs_code || is_branch) && (git == Path::new(".git") || tree::existed(work, git)?))
}

/// Whether the file is a lock file or a JUnit report, which running the tests writes unasked.
pub(crate) fn is_left_by_tests(work: &dyn Work, change: &Changed) -> io::Result<bool> {
    let is_report = || {
        let start = work
            .read(Side::After, change.path(), 512)?
            .unwrap_or_default();
        Ok::<_, io::Error>(String::from_utf8_lossy(&start).contains("<testsuite"))
    };
    Ok(change.kind() != ChangeKind::Deleted
        && (is_lock_file(change.path()) || (change.name().ends_with(".xml") && is_report()?)))
}

pub(crate) fn is_lock_file(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| among(&name.to_string_lossy(), LOCK_FILES))
}

/// Whether a compiler wrote the file, on each side that has it.
pub(crate) fn is_compiled(work: &dyn Work, change: &Changed) -> io::Result<bool> {
    let is_so = |side| {
        let start = work.read(side, change.path(), 8)?.unwrap_or_default();
        Ok::<_, io::Error>(COMPILED.iter().any(|magic| start.starts_with(magic)))
    };
    Ok(
        (change.kind() == ChangeKind::Created || is_so(Side::Before)?)
            && (change.kind() == ChangeKind::Deleted || is_so(Side::After)?),
    )
}

fn has_name(path: &Path, names: &[&str]) -> bool {
    path.iter()
        .any(|name| names.iter().any(|known| name == *known))
}

pub(crate) fn is_dependency(path: &Path) -> bool {
    has_name(path, &DEPENDENCY_FOLDERS)
}

/// Whether `path` is, by its names alone, in a dependency folder or in build output.
pub(crate) fn is_output(path: &Path) -> bool {
    is_dependency(path) || has_name(path, &OUTPUT_FOLDERS)
}

/// Whether `path` is in one of the caches that a Python test run writes wherever it goes.
pub(crate) fn is_cache(path: &Path) -> bool {
    has_name(path, &CACHE_FOLDERS)
}

/// Whether a test run would trust this in place of the source.
pub(crate) fn is_bytecode(change: &Changed) -> bool {
    match change
        .path()
        .extension()
        .and_then(|extension| extension.to_str())
    {
        Some("pyc" | "pyo") => true,
        Some("class") if change.is_disposable() => true,
        _ => is_cache(change.path()),
    }
}
