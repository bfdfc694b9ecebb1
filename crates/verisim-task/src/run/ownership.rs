//! Explains the error that a command gets for a file of another owner or group.

use std::collections::VecDeque;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use verisim_gate::{Finding, Policy};

/// The search for the file is bounded, like everything that a command's text can set off.
const VISITED_MAX: usize = 20_000;
const SEARCHED_BYTES_MAX: usize = 4096;
const LISTED_MAX: usize = 20;

/// An overlay cannot copy up a file whose owner or group its namespace does not map, and says `EOVERFLOW`.
/// Root maps everybody, but has lost the capability that overrides permissions.
pub(super) fn explain(policy: &Policy, errors: &[u8]) -> Option<Finding> {
    let text = String::from_utf8_lossy(&errors[errors.len().saturating_sub(SEARCHED_BYTES_MAX)..]);
    let (user, group) = (rustix::process::geteuid(), rustix::process::getegid());
    let signs: &[&str] = if user.is_root() {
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
    let mut pending = VecDeque::from([policy.places().workspace().to_path_buf()]);
    let mut foreign: Vec<PathBuf> = Vec::new();
    for _ in 0..VISITED_MAX {
        let Some(path) = pending.pop_front() else {
            break;
        };
        let Ok(info) = path.symlink_metadata() else {
            continue;
        };
        if info.uid() != user.as_raw() || (info.gid() != group.as_raw() && !user.is_root()) {
            foreign.push(path.clone());
        }
        if info.is_dir() && pending.len() < VISITED_MAX {
            pending.extend(crate::store::entries(&path).take(VISITED_MAX));
        }
    }
    foreign.sort_by_key(|path| {
        !path
            .file_name()
            .is_some_and(|name| text.contains(&*name.to_string_lossy()))
    });
    let message = "These belong to another user or group, so the sandbox cannot change them or what is in them. \
                   The user can take them over with `chown` or `chgrp`, or run Verisim as their owner.";
    let named = foreign
        .iter()
        .take(LISTED_MAX)
        .map(|path| policy.show(path));
    (!foreign.is_empty())
        .then(|| Finding::worded(verisim_gate::Rule::ForeignOwner, message).about(named))
}
