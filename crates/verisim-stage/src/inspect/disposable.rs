//! Tells build output and dependencies from the user's work, as the tree was before the change.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use verisim_gate::{Disposable, Policy};

use super::Provenance;
use super::ignores::Ignores;
use super::repositories::{Repositories, inherited};
use crate::view::Outlook;
use crate::{Side, Staged, digest_of, entry};

/// Files by which tools declare that a directory can be made again.
const MARKERS: [&str; 4] = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", "CMakeCache.txt"];
/// A tool may write its marker this long after its first output.
const MARKER_DELAY: Duration = Duration::from_secs(600);
/// Files that show the top of a project, which is where build directories are.
#[rustfmt::skip]
const MANIFESTS: [&str; 10] = [
    "package.json", "Cargo.toml", "pyproject.toml", "setup.py", "Makefile", "CMakeLists.txt", "build.gradle",
    "build.gradle.kts", "pom.xml", "mix.exs",
];
const DATABASE_EXTENSIONS: [&str; 6] =
    ["db", "sqlite", "sqlite3", "db-wal", "sqlite-wal", "duckdb"];
/// How executables, static libraries and WebAssembly modules begin.
const COMPILED: [&[u8]; 3] = [b"\x7fELF", b"!<arch>\n", b"\0asm"];

pub(super) struct Disposables<'a> {
    policy: &'a Policy,
    provenance: &'a dyn Provenance,
    ignores: Ignores<'a>,
    directories: RefCell<HashMap<PathBuf, Output>>,
}

/// How much of a directory is a tool's output.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Output {
    Nothing,
    /// What has been put there since it was marked.
    Since(SystemTime),
    /// Only its name says so, and people keep secrets, databases and repositories in such places too.
    Likely,
    All,
}

impl Staged {
    /// Tells whether git ignores a file and does not track it. Ignore rules that the change brings have no say.
    pub fn untracked_ignore_test<'a>(
        &'a self,
        policy: &'a Policy,
        provenance: &'a dyn Provenance,
    ) -> impl Fn(&Path) -> bool + 'a {
        let (git, disposables) = (
            Repositories::new(self),
            Disposables::new(policy, provenance),
        );
        let is_ignored = self.ignore_test(policy, provenance);
        move |file| is_ignored(file) && !disposables.is_source(file, &git)
    }
}

impl<'a> Disposables<'a> {
    pub(super) fn new(policy: &'a Policy, provenance: &'a dyn Provenance) -> Self {
        let ignores = Ignores::new(policy.places(), provenance);
        Self {
            policy,
            provenance,
            ignores,
            directories: RefCell::default(),
        }
    }

    /// Whether `file` is disposable by its name alone, unless git tracks it.
    pub(super) fn is_certain(&self, file: &Path) -> bool {
        self.policy.disposable(file, false) == Disposable::Yes
    }

    pub(super) fn contains(&self, file: &Path, git: &Repositories<'_>) -> bool {
        let by_name = || match self.policy.disposable(file, false) {
            Disposable::Yes => true,
            Disposable::IfIgnored => self.ignores.covers(file, false, git) == Some(true),
            _ => false,
        };
        let by_place = || match file
            .parent()
            .map_or(Output::Nothing, |parent| self.output(parent, git))
        {
            Output::Nothing => false,
            Output::Since(marked) => {
                !is_precious(file) && changed(file).is_some_and(|changed| changed >= marked)
            }
            Output::Likely => !is_precious(file),
            Output::All => true,
        };
        self.policy.declares_disposable(file)
            || ((by_name() || by_place()) && !self.is_source(file, git))
    }

    /// Whether `file` is in a directory that comes or goes with `change`, and has both the name and the
    /// marker of a tool's, or is a virtual environment.
    pub(super) fn is_in_new_output(&self, file: &Path, change: &Staged) -> bool {
        let is_marked = |directory: &&Path| {
            let is_one_sided = |name: &&str| {
                let marker = entry::position(&change.entries, &directory.join(name));
                marker.is_some()
                    && Outlook::REAL.exists(directory)
                        != Outlook::new(change, Side::After).exists(directory)
            };
            (self.policy.disposable(directory, true) != Disposable::No
                && MARKERS.iter().any(is_one_sided))
                || ["pyvenv.cfg", "bin/python"].iter().all(is_one_sided)
        };
        let mut above = file
            .ancestors()
            .skip(1)
            .take_while(|above| self.policy.is_below_root(above));
        above.any(|directory| is_marked(&directory))
    }

    /// Whether `file` is committed, in a repository that is not itself a dependency.
    fn is_source(&self, file: &Path, git: &Repositories<'_>) -> bool {
        git.of(file, Side::Before)
            .is_some_and(|tracked| tracked.git.at_head(&tracked.path).is_some())
            && git
                .work_tree(file, Side::Before)
                .is_some_and(|top| self.output(&top.0, git) == Output::Nothing)
    }

    fn output(&self, directory: &Path, git: &Repositories<'_>) -> Output {
        inherited(&self.directories, directory, |directory, outer| match outer
            .unwrap_or(Output::Nothing)
        {
            _ if !self.policy.is_below_root(directory) => Output::Nothing,
            Output::All => Output::All,
            outer => self.classify(directory, outer, git),
        })
    }

    fn classify(&self, directory: &Path, outer: Output, git: &Repositories<'_>) -> Output {
        // `build/*` ignores everything in the directory, and not the directory itself.
        let ignored = || {
            let itself = self.ignores.covers(directory, true, git)?;
            Some(
                itself
                    || self.ignores.covers(&directory.join("any-file"), false, git) == Some(true),
            )
        };
        let likely = match self.policy.disposable(directory, true) {
            Disposable::Yes => return Output::All,
            // A project that was made a virtual environment or a cache by mistake is still a project.
            _ if Outlook::REAL.exists(&directory.join(".git")) => {
                return if outer == Output::Likely {
                    Output::Nothing
                } else {
                    outer
                };
            }
            _ if outer == Output::Likely => true,
            Disposable::UnlessSource => {
                ignored().unwrap_or_else(|| self.is_at_project_top(directory))
            }
            Disposable::IfIgnored => ignored() == Some(true),
            Disposable::No => false,
        };
        match (likely, self.marked(directory)) {
            (true, Some((_, false))) => Output::All,
            (true, _) => Output::Likely,
            (false, Some((time, _))) if outer == Output::Nothing => Output::Since(time),
            (false, _) => outer,
        }
    }

    fn is_at_project_top(&self, directory: &Path) -> bool {
        let has_manifest = |top: &Path| {
            MANIFESTS
                .iter()
                .any(|name| Outlook::REAL.exists(&top.join(name)))
        };
        directory
            .parent()
            .is_some_and(|top| !self.policy.is_below_root(top) || has_manifest(top))
    }

    /// Since when a tool has had `directory`, and whether it was this task that marked it.
    fn marked(&self, directory: &Path) -> Option<(SystemTime, bool)> {
        let marker = MARKERS
            .iter()
            .map(|name| directory.join(name))
            .find(|path| Outlook::REAL.exists(path));
        // CMake also builds among the sources.
        let marker = marker.filter(|_| !Outlook::REAL.exists(&directory.join("CMakeLists.txt")))?;
        let made = marker
            .symlink_metadata()
            .ok()?
            .created()
            .ok()
            .or_else(|| changed(&marker))?;
        let text = Outlook::REAL.read(&marker);
        let is_own =
            text.is_some_and(|text| self.provenance.mark_at(&marker, digest_of(&text)).is_some());
        Some((
            if is_own {
                made
            } else {
                made.checked_sub(MARKER_DELAY)?
            },
            is_own,
        ))
    }
}

pub(super) fn is_compiled(file: impl Read) -> bool {
    let mut start = Vec::new();
    file.take(8).read_to_end(&mut start).is_ok()
        && COMPILED.iter().any(|magic| start.starts_with(magic))
}

fn is_precious(file: &Path) -> bool {
    file.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b".env"))
        || file
            .extension()
            .is_some_and(|end| DATABASE_EXTENSIONS.iter().any(|known| end == *known))
}

/// Installers keep old modification times, but cannot keep this one.
fn changed(path: &Path) -> Option<SystemTime> {
    let info = path.symlink_metadata().ok()?;
    let since_1970 = Duration::new(
        info.ctime().try_into().ok()?,
        info.ctime_nsec().try_into().ok()?,
    );
    SystemTime::UNIX_EPOCH.checked_add(since_1970)
}
