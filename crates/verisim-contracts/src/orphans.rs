//! The user's old output of sources that the work deletes. A build tool that goes by times takes it for current.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use verisim_shell::quote;

use crate::material::names;
use crate::text::among;
use crate::{ChangeKind, Check, Entry, Side, Work, tree};

const SOURCES_MAX: usize = 200;
/// Where tools mirror the tree of sources.
const MIRRORS: [&str; 6] = [
    "build",
    "dist",
    "obj",
    "out",
    "target/classes",
    "target/test-classes",
];

#[derive(Debug, Default)]
pub(crate) struct Orphans {
    files: BTreeSet<PathBuf>,
    /// Where C or C++ has lost a file. Nothing is newer than what was linked from it, unless its neighbours are touched.
    directories: BTreeSet<PathBuf>,
}

impl Orphans {
    pub(crate) fn find(work: &dyn Work) -> io::Result<Self> {
        let shared = work
            .changes()
            .iter()
            .filter(|change| change.path().is_relative() && !change.stays_here());
        let deleted = shared
            .clone()
            .filter(|change| change.kind() == ChangeKind::Deleted);
        let mut orphans = Self::default();
        let sources = deleted.filter(|change| !output_endings(change.path()).is_empty());
        for source in sources.take(SOURCES_MAX) {
            if output_endings(source.path()) == ["o"] {
                orphans.directories.insert(source.parent().into());
            }
            for path in possible_outputs(source.path()) {
                if is_output(work, &path)? && !shared.clone().any(|change| change.path() == path) {
                    orphans.files.insert(path);
                }
            }
        }
        Ok(orphans)
    }

    pub(crate) fn keep_from(&self, check: &mut Check) {
        check.removed.extend(self.files.iter().cloned());
        for directory in &self.directories {
            let directory = Path::new(".").join(directory);
            let line = format!(
                "touch -c {}/*.{{c,cc,cpp}}\n",
                quote(&directory.to_string_lossy())
            );
            check.command.insert_str(0, &line);
        }
    }
}

/// A script in a folder such as `build` may be written by hand, unless git ignores that folder.
fn is_output(work: &dyn Work, path: &Path) -> io::Result<bool> {
    if work.entry(Side::Before, path)? != Some(Entry::File) {
        return Ok(false);
    }
    if !names::is_code(path) {
        return Ok(true);
    }
    let rules = tree::text(work, Side::Before, Path::new(".gitignore"))?;
    let mut ignored = rules.lines().map(|rule| rule.trim().trim_matches('/'));
    Ok(ignored.any(|folder| !folder.is_empty() && path.starts_with(folder)))
}

fn output_endings(source: &Path) -> &'static [&'static str] {
    match names::ending(source) {
        ending if among(ending, "c cc cpp h hpp") => &["o"],
        ending if among(ending, "java kt scala") => &["class"],
        ending if among(ending, "ts tsx mts cts js jsx") => &["js", "mjs", "cjs"],
        _ => &[],
    }
}

/// `src/a/b.ts` may be built as `dist/src/a/b.js` or `dist/a/b.js`, and `src/main/java/B.java` as `target/classes/B.class`.
fn possible_outputs(source: &Path) -> Vec<PathBuf> {
    let mut outputs = Vec::new();
    // A header has no object of its own; that of its name is another source's.
    if among(names::ending(source), "h hpp") {
        return outputs;
    }
    for ending in output_endings(source) {
        let output = source.with_extension(ending);
        if among(ending, "o class") {
            outputs.push(output.clone());
        }
        for top in ["", "src", "lib", "src/main/java", "src/test/java"] {
            if let Ok(below) = output.strip_prefix(top) {
                outputs.extend(MIRRORS.map(|mirror| Path::new(mirror).join(below)));
            }
        }
    }
    outputs
}
