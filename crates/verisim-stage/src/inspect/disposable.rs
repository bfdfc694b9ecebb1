//! Tells build output and dependencies from the user's work, as the tree was before the change.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use verisim_gate::{Disposable, NodeKind, Policy};

use super::by_directory::ByDirectory;
use super::ignores::Ignores;
use super::provenance::Provenance;
use super::repositories::{Repositories, any_file_in};
use crate::entry::Side;
use crate::hasher::digest_of;
use crate::staged::Staged;
use crate::view::Outlook;

/// Files by which tools declare that a directory can be made again.
const MARKERS: [&str; 4] = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", "CMakeCache.txt"];
/// What Cargo and CMake make in the directory that they have marked, and how Cargo's other profiles are known.
const BUILD_SUBDIRECTORIES: [&str; 6] = ["debug", "release", "doc", "package", "tmp", "_deps"];
const BUILD_LOCKS: [&str; 2] = [".cargo-lock", ".fingerprint"];
/// A tool may write its marker this long after its first output.
const MARKER_DELAY: Duration = Duration::from_secs(600);
/// Together these show a virtual environment, whatever its name.
const VIRTUAL_ENVIRONMENT_FILES: [&str; 2] = ["pyvenv.cfg", "bin/python"];
/// Files that show the top of a project, which is where build directories are.
#[rustfmt::skip]
const MANIFESTS: [&str; 10] = [
    "package.json", "Cargo.toml", "pyproject.toml", "setup.py", "Makefile", "CMakeLists.txt", "build.gradle",
    "build.gradle.kts", "pom.xml", "mix.exs",
];
const DATABASE_EXTENSIONS: [&str; 6] =
    ["db", "sqlite", "sqlite3", "db-wal", "sqlite-wal", "duckdb"];

pub(super) struct Disposables<'a> {
    policy: &'a Policy,
    provenance: &'a dyn Provenance,
    ignores: Ignores<'a>,
    directories: ByDirectory<Output>,
    tools_subdirectories: ByDirectory<bool>,
}

/// How much of a directory is a tool's output.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Output {
    #[default]
    Nothing,
    /// What has been put there since it was marked.
    Since(SystemTime),
    /// Only its name says so, and people keep secrets, databases and repositories in such places too.
    Likely,
    All,
}

struct Marker {
    /// Since when the tool has had the directory.
    since: SystemTime,
    is_by_this_task: bool,
}

impl<'a> Disposables<'a> {
    pub(super) fn new(policy: &'a Policy, provenance: &'a dyn Provenance) -> Self {
        Self {
            policy,
            provenance,
            ignores: Ignores::new(provenance),
            directories: ByDirectory::default(),
            tools_subdirectories: ByDirectory::default(),
        }
    }

    /// Whether `file` is disposable by its name alone, unless git tracks it.
    pub(super) fn is_certain(&self, file: &Path) -> bool {
        self.policy.disposable(file, false) == Disposable::Yes
    }

    pub(super) fn contains(&self, file: &Path, git: &Repositories<'_>) -> bool {
        if self.policy.declares_disposable(file) {
            return true;
        }
        let looks_like_output =
            self.has_name_of_output(file, git) || self.is_among_output(file, git);
        looks_like_output && !self.is_source(file, git)
    }

    /// Whether a tool has chosen the name of `file`, or of a directory above it, whatever the policy declares.
    pub(super) fn is_named_by_a_tool(&self, file: &Path, git: &Repositories<'_>) -> bool {
        match self.policy.disposable_by_default(file, false) {
            Disposable::Yes => true,
            Disposable::IfIgnored => self.ignores.cover(file, NodeKind::File, git) == Some(true),
            Disposable::UnlessSource | Disposable::No => false,
        }
    }

    /// Whether `file` is in a subdirectory that a tool has made in one that it has marked.
    pub(super) fn is_in_a_tools_subdirectory(&self, file: &Path, git: &Repositories<'_>) -> bool {
        let Some(directory) = file.parent() else {
            return false;
        };
        self.tools_subdirectories
            .get(directory, |directory, outer| {
                let Some(above) = directory.parent() else {
                    return false;
                };
                if outer || !matches!(self.output(above, git), Output::All | Output::Since(_)) {
                    return outer;
                }
                // People keep their own things in a project's `target` or `build`, but not in a cache or an environment.
                let is_shared = self.policy.disposable_by_default(above, true) != Disposable::No
                    && !above.ends_with("venv");
                let is_marked = || {
                    MARKERS
                        .iter()
                        .any(|name| Outlook::REAL.exists(&above.join(name)))
                };
                (!is_shared && is_marked())
                    || BUILD_SUBDIRECTORIES
                        .iter()
                        .any(|name| directory.ends_with(name))
                    || BUILD_LOCKS
                        .iter()
                        .any(|name| Outlook::REAL.exists(&directory.join(name)))
            })
    }

    /// Whether `file` lies right in a directory of output, where people leave their own things.
    pub(super) fn is_at_top_of_output(&self, file: &Path, git: &Repositories<'_>) -> bool {
        let above = file.ancestors().nth(2);
        above.is_some_and(|above| self.output(above, git) == Output::Nothing)
    }

    /// Whether `file` is in a directory that comes or goes with `change`, and has both the name and the
    /// marker of a tool's, or is a virtual environment.
    pub(super) fn is_in_new_output(&self, file: &Path, change: &Staged) -> bool {
        for directory in file.ancestors().skip(1) {
            if !self.policy.is_below_root(directory) {
                break;
            }
            let is_changed = |name: &&str| change.entry(&directory.join(name)).is_some();
            let has_name = self.policy.disposable(directory, true) != Disposable::No;
            let is_marked = (has_name && MARKERS.iter().any(is_changed))
                || VIRTUAL_ENVIRONMENT_FILES.iter().all(is_changed);
            if is_marked && comes_or_goes(directory, change) {
                return true;
            }
        }
        false
    }

    /// Whether `file` is committed, in a repository that is not itself a dependency.
    pub(super) fn is_source(&self, file: &Path, git: &Repositories<'_>) -> bool {
        let Some(tracked) = git.of(file, Side::Before) else {
            return false;
        };
        if tracked.at_head().is_none() {
            return false;
        }
        let work_tree = git.work_tree(file, Side::Before);
        work_tree.is_some_and(|work_tree| self.output(&work_tree.top, git) == Output::Nothing)
    }

    fn has_name_of_output(&self, file: &Path, git: &Repositories<'_>) -> bool {
        match self.policy.disposable(file, false) {
            Disposable::Yes => true,
            Disposable::IfIgnored => self.ignores.cover(file, NodeKind::File, git) == Some(true),
            Disposable::UnlessSource | Disposable::No => false,
        }
    }

    fn is_among_output(&self, file: &Path, git: &Repositories<'_>) -> bool {
        let Some(directory) = file.parent() else {
            return false;
        };
        match self.output(directory, git) {
            Output::Nothing => false,
            Output::Since(marked) => {
                !is_precious(file) && change_time(file).is_some_and(|changed| changed >= marked)
            }
            Output::Likely => !is_precious(file),
            Output::All => true,
        }
    }

    fn output(&self, directory: &Path, git: &Repositories<'_>) -> Output {
        self.directories.get(directory, |directory, outer| {
            self.classify(directory, outer, git)
        })
    }

    /// `outer` is the answer for the directory above.
    fn classify(&self, directory: &Path, outer: Output, git: &Repositories<'_>) -> Output {
        if !self.policy.is_below_root(directory) {
            return Output::Nothing;
        }
        if outer == Output::All {
            return Output::All;
        }
        let by_name = self.policy.disposable(directory, true);
        if by_name == Disposable::Yes {
            return Output::All;
        }
        // A project that was made a virtual environment or a cache by mistake is still a project.
        if Outlook::REAL.exists(&directory.join(".git")) {
            return match outer {
                Output::Likely => Output::Nothing,
                _ => outer,
            };
        }

        let is_likely = outer == Output::Likely || self.bears_out_name(directory, by_name, git);
        match self.marker(directory) {
            Some(marker) if is_likely && !marker.is_by_this_task => Output::All,
            _ if is_likely => Output::Likely,
            Some(marker) if outer == Output::Nothing => Output::Since(marker.since),
            _ => outer,
        }
    }

    /// Whether a directory with the name of a tool's also meets that name's condition.
    fn bears_out_name(
        &self,
        directory: &Path,
        by_name: Disposable,
        git: &Repositories<'_>,
    ) -> bool {
        match by_name {
            Disposable::Yes => true,
            Disposable::UnlessSource => match self.is_ignored(directory, git) {
                Some(is_ignored) => is_ignored,
                None => self.is_at_project_top(directory),
            },
            Disposable::IfIgnored => self.is_ignored(directory, git) == Some(true),
            Disposable::No => false,
        }
    }

    /// `None` where there is no repository.
    fn is_ignored(&self, directory: &Path, git: &Repositories<'_>) -> Option<bool> {
        if self.ignores.cover(directory, NodeKind::Directory, git)? {
            return Some(true);
        }
        // `build/*` ignores everything in the directory, and not the directory itself.
        let any_file = any_file_in(directory);
        Some(self.ignores.cover(&any_file, NodeKind::File, git) == Some(true))
    }

    fn is_at_project_top(&self, directory: &Path) -> bool {
        let Some(parent) = directory.parent() else {
            return false;
        };
        !self.policy.is_below_root(parent)
            || MANIFESTS
                .iter()
                .any(|name| Outlook::REAL.exists(&parent.join(name)))
    }

    fn marker(&self, directory: &Path) -> Option<Marker> {
        let mut candidates = MARKERS.iter().map(|name| directory.join(name));
        let marker = candidates.find(|path| Outlook::REAL.exists(path))?;
        // CMake also builds among the sources.
        if Outlook::REAL.exists(&directory.join("CMakeLists.txt")) {
            return None;
        }
        let made = match marker.symlink_metadata().ok()?.created() {
            Ok(created) => created,
            Err(_) => change_time(&marker)?,
        };
        let is_by_this_task = match Outlook::REAL.read(&marker) {
            Some(text) => self.provenance.mark_at(&marker, digest_of(&text)).is_some(),
            None => false,
        };
        let since = if is_by_this_task {
            made
        } else {
            made.checked_sub(MARKER_DELAY)?
        };
        Some(Marker {
            since,
            is_by_this_task,
        })
    }
}

fn comes_or_goes(directory: &Path, change: &Staged) -> bool {
    Outlook::REAL.exists(directory) != Outlook::new(change, Side::After).exists(directory)
}

/// Whether `file` has the name of secrets or of a database.
fn is_precious(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default();
    let extension = file.extension().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".env")
        || DATABASE_EXTENSIONS.iter().any(|known| extension == *known)
}

/// Installers keep old modification times, but cannot keep this one.
fn change_time(path: &Path) -> Option<SystemTime> {
    let info = path.symlink_metadata().ok()?;
    let seconds = info.ctime().try_into().ok()?;
    let nanoseconds = info.ctime_nsec().try_into().ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds, nanoseconds))
}
