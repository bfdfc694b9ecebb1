//! Files that people expect to lose: logs, backups that a newer one replaces, and duplicates.

use std::path::{Path, PathBuf};

use verisim_gate::Digest;
use verisim_loss::SMALL_BYTES_MAX;

use crate::entry::{Entry, Side};
use crate::hasher::digest_of;
use crate::inspect::inputs::Inputs;
use crate::names::is_log;

const BACKUP_ENDINGS: [&str; 5] = [".bak", ".backup", ".orig", ".old", "~"];
/// How many files of a directory are tried as a file's twin.
const SIBLINGS_MAX: usize = 500;

/// What `entry` was, if its going is told and not held.
pub(super) fn description(inputs: &Inputs<'_>, entry: &Entry) -> Option<&'static str> {
    if is_log(&entry.path) {
        return Some("a log");
    }
    let original = inputs.change.entry(&original_of_backup(&entry.path)?)?;
    let is_renewed = entry.digest(Side::After)? == original.digest(Side::Before)?;
    is_renewed.then_some("a backup, which a newer one replaces")
}

pub(super) fn original_of_backup(backup: &Path) -> Option<PathBuf> {
    let name = backup.to_str()?;
    let original = BACKUP_ENDINGS
        .iter()
        .find_map(|ending| name.strip_suffix(ending))?;
    Some(original.into())
}

/// The other files in the directory of `entry` that had its content on `side` before the change.
pub(super) fn twins(inputs: &Inputs<'_>, entry: &Entry, side: Side) -> Vec<(PathBuf, Digest)> {
    let size = entry.size(side);
    let Some(digest) = entry.digest(side).filter(|_| size <= SMALL_BYTES_MAX) else {
        return Vec::new();
    };
    let Some(Ok(siblings)) = entry.path.parent().map(std::fs::read_dir) else {
        return Vec::new();
    };
    let mut twins = Vec::new();
    for sibling in siblings.flatten().take(SIBLINGS_MAX) {
        let path = sibling.path();
        // The change has hashed its own files already.
        let is_twin = match inputs.change.entry(&path) {
            Some(other) => other.path != entry.path && other.digest(Side::Before) == Some(digest),
            None => {
                sibling
                    .metadata()
                    .is_ok_and(|info| info.is_file() && info.len() == size)
                    && inputs
                        .view(Side::Before)
                        .read(&path)
                        .is_some_and(|content| digest_of(&content) == digest)
            }
        };
        if is_twin {
            twins.push((path, digest));
        }
    }
    twins
}
