//! Sums up the read-only files, so that an edit made after the work was judged shows.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use verisim_contracts::{Context, Contract, Goal, Outcome, Work};
use verisim_gate::{Digest, Disposable, Policy};
use verisim_stage::Hasher;

use crate::effect::Effect;

/// Larger files, and files past this number, are known by their size and time.
const READ_BYTES_MAX: u64 = 256 << 10;
const READ_FILES_MAX: usize = 1000;
const PROGRAM_MAGIC: &[u8] = b"\x7fELF";

/// Fails work whose tests are no longer those that it was judged by.
pub(super) struct EditedSince;

/// A hash of the files under the goal's `readonly` paths, if it has any, less caches, compiled programs, and
/// the files that the `work` itself adds to.
pub(crate) fn readonly_digest(policy: &Policy, goal: &Goal, work: &[Effect]) -> Option<Digest> {
    goal.readonly_roots().next()?;
    let mut hasher = Hasher::default();
    let mut counted = 0;
    let own: HashSet<&Path> = work.iter().flat_map(Effect::paths).map(Path::new).collect();
    let mut files = readonly_files(policy, goal);
    files.retain(|path| !(goal.lets_add() && own.contains(path.as_path())));
    for path in files {
        let real = policy.places().workspace().join(&path);
        let Ok(info) = real.metadata().or_else(|_| real.symlink_metadata()) else {
            continue;
        };
        let mut start = Vec::new();
        let mut time = None;
        if info.is_file() {
            let mut bytes_max = READ_BYTES_MAX;
            if info.len() > READ_BYTES_MAX || counted >= READ_FILES_MAX {
                bytes_max = PROGRAM_MAGIC.len() as u64;
                time = Some((info.mtime(), info.mtime_nsec()));
            }
            start = read(&real, bytes_max).unwrap_or_default();
        }
        if !start.starts_with(PROGRAM_MAGIC) {
            // Signed results hold this hash, so the text must stay as it is.
            hasher.update(format!("{path:?} {} {time:?}\0", info.len()).as_bytes());
            hasher.update(&start);
            counted += 1;
        }
    }
    Some(hasher.finish())
}

/// Relative to the workspace, and sorted.
fn readonly_files(policy: &Policy, goal: &Goal) -> Vec<PathBuf> {
    let workspace = policy.places().workspace();
    let mut roots: Vec<_> = goal.readonly_roots().collect();
    roots.sort();
    roots.dedup_by(|inner, outer| inner.starts_with(outer) && !workspace.join(inner).is_symlink());
    let (mut pending, mut files): (Vec<PathBuf>, Vec<PathBuf>) = roots
        .into_iter()
        .map(PathBuf::from)
        .partition(|root| workspace.join(root).is_dir());
    while let Some(directory) = pending.pop() {
        for entry in fs::read_dir(workspace.join(&directory))
            .into_iter()
            .flatten()
            .flatten()
        {
            let path = directory.join(entry.file_name());
            let is_directory = entry.file_type().is_ok_and(|kind| kind.is_dir());
            match policy.disposable(&workspace.join(&path), is_directory) {
                Disposable::Yes => {}
                Disposable::No if is_directory => {
                    let is_state = policy.always_hidden().contains(&entry.path());
                    if !path.ends_with(".git") && !is_state {
                        pending.push(path);
                    }
                }
                _ if !goal.is_readonly(&path) => {}
                _ if is_directory => pending.push(path),
                _ => files.push(path),
            }
        }
    }
    files.retain(|path| !policy.hides(&workspace.join(path)));
    files.sort();
    files
}

fn read(path: &Path, bytes_max: u64) -> io::Result<Vec<u8>> {
    let nonblocking = rustix::fs::OFlags::NONBLOCK.bits() as i32;
    let file = File::options()
        .read(true)
        .custom_flags(nonblocking)
        .open(path)?;
    let mut start = Vec::new();
    file.take(bytes_max).read_to_end(&mut start)?;
    Ok(start)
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
