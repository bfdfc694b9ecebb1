//! Tells build output and dependencies from the user's work, as the tree was before the change.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_ignore::glob::pattern::Case;
use verisim_gate::{Disposable, Policy};

use super::repositories::{Repositories, inherited};
use crate::Side;
use crate::view::Outlook;

/// Files by which tools declare that a directory can be made again.
const MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];
/// How executables, static libraries and WebAssembly modules begin.
const COMPILED: [&[u8]; 3] = [b"\x7fELF", b"!<arch>\n", b"\0asm"];

pub(super) struct Disposables<'a> {
    policy: &'a Policy,
    directories: RefCell<HashMap<PathBuf, bool>>,
}

impl<'a> Disposables<'a> {
    pub(super) fn new(policy: &'a Policy) -> Self {
        Self { policy, directories: RefCell::default() }
    }

    /// Whether `file` is disposable by its name alone, and so will stay so.
    pub(super) fn is_certain(&self, file: &Path) -> bool {
        self.policy.disposable(file, false) == Disposable::Yes
    }

    pub(super) fn contains(&self, file: &Path, repositories: &Repositories<'_>) -> bool {
        let derive = |directory: &Path, outer: Option<bool>| {
            let root = self.policy.zone(directory).1;
            directory != root && (outer == Some(true) || self.is_output(directory, repositories))
        };
        self.is_certain(file)
            || file.parent().is_some_and(|parent| inherited(&self.directories, parent, derive))
    }

    fn is_output(&self, directory: &Path, repositories: &Repositories<'_>) -> bool {
        let work_tree = || repositories.work_tree(directory, Side::Before);
        let ignored = || work_tree().map(|found| is_ignored(directory, &found.0, &found.1.common));
        // A project that was made a virtual environment or a cache by mistake is still a project.
        let marked = || MARKERS.iter().any(|marker| Outlook::REAL.exists(&directory.join(marker)));
        let is_project = || Outlook::REAL.exists(&directory.join(".git"));
        match self.policy.disposable(directory, true) {
            Disposable::Yes => true,
            Disposable::UnlessSource if ignored() != Some(false) => !is_project(),
            Disposable::IfIgnored if ignored() == Some(true) => !is_project(),
            _ => marked() && !is_project(),
        }
    }
}

pub(super) fn is_compiled(file: impl Read) -> bool {
    let mut start = Vec::new();
    file.take(8).read_to_end(&mut start).is_ok() && COMPILED.iter().any(|magic| start.starts_with(magic))
}

fn is_ignored(directory: &Path, top: &Path, git_directory: &Path) -> bool {
    let mut rules = gix_ignore::Search::default();
    let mut sources: Vec<_> = directory
        .ancestors()
        .take_while(|above| above.starts_with(top))
        .map(|above| above.join(".gitignore"))
        .collect();
    sources.push(git_directory.join("info/exclude"));
    for source in sources.into_iter().rev() {
        let base = source.ends_with(".gitignore").then_some(top);
        if let Some(text) = Outlook::REAL.read(&source) {
            let _ = rules.add_patterns_buffer(&text, source.clone(), base, Default::default());
        }
    }
    let matches = |path: &Path, is_directory| {
        let relative = path.strip_prefix(top).unwrap_or(path).as_os_str().as_bytes();
        let found =
            rules.pattern_matching_relative_path(relative.into(), Some(is_directory), Case::Sensitive);
        found.is_some_and(|found| !found.pattern.is_negative())
    };
    // `build/*` ignores everything in the directory, and not the directory itself.
    matches(directory, true) || matches(&directory.join("any-file"), false)
}
