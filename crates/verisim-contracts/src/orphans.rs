//! The user's old output of sources that the work deletes. A build tool that goes by times takes it for current.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::material::names;
use crate::runner::Reach;
use crate::text::among;
use crate::{ChangeKind, Check, Entry, Side, Work};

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
    /// Nothing is newer than the program that was linked from them, so make has to be told.
    make_must_rebuild: bool,
}

impl Orphans {
    pub(crate) fn find(work: &dyn Work, reach: &Reach) -> io::Result<Self> {
        let mut orphans = Self::default();
        let deleted = work.changes().iter().filter(|change| {
            change.kind() == ChangeKind::Deleted
                && change.path().is_relative()
                && !change.stays_here()
        });
        let sources = deleted.filter(|change| !output_endings(change.path()).is_empty());
        for source in sources.take(SOURCES_MAX) {
            orphans.make_must_rebuild |= reach.programs.contains("make");
            for path in possible_outputs(source.path()) {
                let is_changed = || {
                    work.changes()
                        .iter()
                        .any(|change| change.path() == path && !change.stays_here())
                };
                if work.entry(Side::Before, &path)? == Some(Entry::File) && !is_changed() {
                    orphans.files.insert(path);
                }
            }
        }
        Ok(orphans)
    }

    pub(crate) fn keep_from(&self, check: &mut Check) {
        check.removed.extend(self.files.iter().cloned());
        if self.make_must_rebuild {
            check
                .command
                .insert_str(0, "export MAKEFLAGS=\"B $MAKEFLAGS\"\n");
        }
    }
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
