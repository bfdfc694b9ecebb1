//! Jujutsu's settings, and its pointers to a repository, to git's directory and to settings in the home directory.

use std::path::Path;

use verisim_gate::Concern;

use super::report::{Earlier, Report};
use crate::entry::{Entry, Side};
use crate::repository_names::System;

/// Where Jujutsu's own commands put git's directory: in the store, or beside `.jj`.
const USUAL_GIT_TARGETS: [&[u8]; 2] = [b"git", b"../../../.git"];

/// `entry` is at `inner` in a `.jj`.
pub(super) fn check_entry(
    report: &mut Report<'_, '_>,
    entry: &Entry,
    inner: &Path,
    earlier: Earlier,
) {
    // That is a git directory, and is checked as one.
    if inner
        .parent()
        .is_some_and(|parent| parent.starts_with("repo/store/git"))
    {
        return;
    }
    report.special_file(entry);
    let path = &entry.path;
    let directory = path.parent().unwrap_or(path);
    match inner.to_str().unwrap_or_default() {
        "repo/config.toml" | "workspace-config.toml" => {
            report.settings_file(System::Jujutsu, path, earlier)
        }
        "repo/config-id" | "workspace-config-id" if !comes_with_its_settings(report, path) => {
            report.add(path, Concern::GitPointer);
        }
        "repo" if entry.file(Side::After).is_some() => {
            report.pointer_file(path, directory, earlier)
        }
        "repo/store/git_target" => {
            let text = report.after.read(path);
            if text.is_some_and(|text| !USUAL_GIT_TARGETS.contains(&&text[..])) {
                report.pointer_file(path, directory, earlier);
            }
        }
        _ => {}
    }
}

/// Newer versions keep a repository's settings in the home directory, under an id. A change there is held in any case.
fn comes_with_its_settings(report: &Report<'_, '_>, id_file: &Path) -> bool {
    let id = report.after.read(id_file).unwrap_or_default();
    let mut entries = report.inputs.change.effect_entries();
    entries.any(|entry| {
        let has_the_name = entry
            .path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes() == id);
        has_the_name && entry.before.is_none() && !report.inputs.is_inside(&entry.path)
    })
}
