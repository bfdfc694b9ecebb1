//! Explains the error that a command gets for a file of another owner or group.

use std::collections::VecDeque;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::{getegid, geteuid};
use verisim_gate::{Finding, Policy, Rule};
use verisim_store::entries;

/// The search for the file is bounded, like everything that a command's text can set off.
const VISITED_MAX: usize = 20_000;
const SEARCHED_BYTES_MAX: usize = 4096;
const LISTED_MAX: usize = 20;

/// An overlay cannot copy up a file whose owner or group its namespace does not map, and says `EOVERFLOW`.
/// Root maps everybody, but has lost the capability that overrides permissions.
pub(crate) fn explain(policy: &Policy, errors: &[u8]) -> Option<Finding> {
    let end = &errors[errors.len().saturating_sub(SEARCHED_BYTES_MAX)..];
    let text = String::from_utf8_lossy(end);
    let signs: &[&str] = if geteuid().is_root() {
        &["Permission denied", "EACCES"]
    } else {
        &[
            "too large for defined data type",
            "EOVERFLOW",
            "cross-device link",
        ]
    };
    if !signs.iter().any(|sign| text.contains(sign)) {
        return None;
    }
    let mut foreign = foreign_paths(policy.places().workspace());
    if foreign.is_empty() {
        return None;
    }
    let is_named = |path: &PathBuf| {
        path.file_name()
            .is_some_and(|name| text.contains(&*name.to_string_lossy()))
    };
    foreign.sort_by_key(|path| !is_named(path));
    let cause = "These belong to another user or group, so the sandbox cannot change them or what is in them.";
    let listed = foreign
        .iter()
        .take(LISTED_MAX)
        .map(|path| policy.show(path));
    Some(Finding::new(Rule::ForeignOwner, cause).about(listed))
}

fn foreign_paths(top: &Path) -> Vec<PathBuf> {
    let user = geteuid();
    let group = getegid();
    let mut foreign = Vec::new();
    let mut pending = VecDeque::from([top.to_path_buf()]);
    for _ in 0..VISITED_MAX {
        let Some(path) = pending.pop_front() else {
            break;
        };
        let Ok(info) = path.symlink_metadata() else {
            continue;
        };
        if info.is_dir() && pending.len() < VISITED_MAX {
            pending.extend(entries(&path).take(VISITED_MAX));
        }
        if info.uid() != user.as_raw() || (info.gid() != group.as_raw() && !user.is_root()) {
            foreign.push(path);
        }
    }
    foreign
}
