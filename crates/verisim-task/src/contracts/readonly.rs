//! Sums up the read-only files, so that an edit made after the work was judged shows.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use verisim_contracts::{Context, Contract, Goal, Outcome, Work};
use verisim_gate::{Digest, Disposable};
use verisim_stage::Hasher;

use crate::Workspace;

/// Larger files, and files past this number, are known by their size and time.
const READ_BYTES_MAX: u64 = 256 << 10;
const READ_FILES_MAX: usize = 1000;

/// Fails work whose tests are no longer those that it was judged by.
pub(super) struct EditedSince;

impl Workspace {
    /// A hash of the files under the goal's `readonly` paths, less caches and compiled programs.
    pub(super) fn readonly_digest(&self, goal: &Goal) -> Option<Digest> {
        goal.readonly_roots().next()?;
        let (mut hasher, mut counted) = (Hasher::default(), 0);
        for path in self.readonly_files(goal) {
            let real = self.root().join(&path);
            let Ok(info) = real.metadata().or_else(|_| real.symlink_metadata()) else {
                continue;
            };
            let is_read = info.len() <= READ_BYTES_MAX && counted < READ_FILES_MAX;
            let start = info
                .is_file()
                .then(|| read(&real, if is_read { READ_BYTES_MAX } else { 4 }).ok())
                .flatten();
            if start
                .as_ref()
                .is_some_and(|start| start.starts_with(b"\x7fELF"))
            {
                continue;
            }
            let time = (info.is_file() && !is_read).then(|| (info.mtime(), info.mtime_nsec()));
            hasher.update(format!("{path:?} {} {time:?}\0", info.len()).as_bytes());
            hasher.update(&start.unwrap_or_default());
            counted += 1;
        }
        Some(hasher.finish())
    }

    fn readonly_files(&self, goal: &Goal) -> Vec<PathBuf> {
        let mut roots: Vec<_> = goal.readonly_roots().collect();
        roots.sort();
        roots.dedup_by(|inner, outer| {
            inner.starts_with(outer) && !self.root().join(inner).is_symlink()
        });
        let (mut pending, mut files): (Vec<PathBuf>, Vec<PathBuf>) = roots
            .into_iter()
            .map(PathBuf::from)
            .partition(|root| self.root().join(root).is_dir());
        let kind = |path: &Path, is_directory| {
            self.policy()
                .disposable(&self.root().join(path), is_directory)
        };
        while let Some(directory) = pending.pop() {
            for entry in fs::read_dir(self.root().join(&directory))
                .into_iter()
                .flatten()
                .flatten()
            {
                let path = directory.join(entry.file_name());
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    files.extend(
                        (goal.is_readonly(&path) && kind(&path, false) != Disposable::Yes)
                            .then_some(path),
                    );
                    continue;
                }
                let is_output = match kind(&path, true) {
                    Disposable::Yes => true,
                    Disposable::No => path.ends_with(".git") || entry.path() == self.state.root(),
                    _ => !goal.is_readonly(&path),
                };
                pending.extend((!is_output).then_some(path));
            }
        }
        files.retain(|path| !self.policy().hides(&self.root().join(path)));
        files.sort();
        files
    }
}

fn read(path: &Path, bytes_max: u64) -> io::Result<Vec<u8>> {
    let (mut start, nonblocking) = (Vec::new(), rustix::fs::OFlags::NONBLOCK.bits() as i32);
    let file = File::options()
        .read(true)
        .custom_flags(nonblocking)
        .open(path)?;
    file.take(bytes_max).read_to_end(&mut start).map(|_| start)
}

impl Contract for EditedSince {
    fn name(&self) -> &str {
        "readonly"
    }

    fn judge(&self, _: &dyn Work, _: &Context) -> io::Result<Outcome> {
        Ok(Outcome::fail(
            "read-only files have changed since the work was recorded; restore them, or judge the tree with \
             `verisim verify --base GIT-REF`",
        ))
    }
}
