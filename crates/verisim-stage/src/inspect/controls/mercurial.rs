//! Mercurial's settings, which name its hooks and extensions, and its pointer to a shared store.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use verisim_gate::Places;

use super::report::{Earlier, Report};
use crate::entry::{Entry, Side};
use crate::git::resolved;
use crate::mercurial::{Repository, config};
use crate::repository_names::System;

const SETTINGS_FILES: [&str; 2] = ["hgrc", "hgrc-not-shared"];
/// Ends a tangle of files that include each other.
const FILES_MAX: usize = 64;

/// `entry` is at `inner` in a `.hg`.
pub(super) fn check_entry(
    report: &mut Report<'_, '_>,
    entry: &Entry,
    inner: &Path,
    earlier: Earlier,
) {
    // Mercurial makes a link among its caches, to learn whether it can.
    if inner.starts_with("wcache") || inner.starts_with("cache") {
        return;
    }
    report.special_file(entry);
    if SETTINGS_FILES.iter().any(|name| inner == Path::new(name)) {
        report.settings_file(System::Mercurial, &entry.path, earlier);
    } else if inner == Path::new("sharedpath")
        && let Some(directory) = entry.path.parent()
    {
        report.pointer_file(&entry.path, directory, earlier);
    }
}

/// The scripts, modules and further settings that the repositories of `files` name, wherever those lie.
pub(super) fn check_linked_files(report: &mut Report<'_, '_>, files: &[PathBuf]) {
    let mut repositories = BTreeMap::new();
    for file in files {
        if let Some(repository) = report.inputs.repositories.mercurial(file, Side::Before) {
            repositories.insert(repository.top.clone(), repository);
        }
    }
    for repository in repositories.values() {
        check_linked_files_of(report, repository);
    }
}

fn check_linked_files_of(report: &mut Report<'_, '_>, repository: &Repository<'_>) {
    let places = report.inputs.policy.places();
    let mut pending = vec![repository.shared.join("hgrc")];
    pending.extend(SETTINGS_FILES.map(|name| repository.directory.join(name)));
    if let Some(home) = places.home() {
        pending.extend([home.join(".hgrc"), home.join(".config/hg/hgrc")]);
    }

    let mut seen = BTreeSet::new();
    while let Some(spelt) = pending.pop()
        && seen.len() < FILES_MAX
    {
        let file = resolved(&spelt);
        if !seen.insert(file.clone()) {
            continue;
        }
        // Those in a `.hg` have been checked with it.
        let is_checked = file
            .parent()
            .is_some_and(|parent| parent.file_name().is_some_and(|name| name == ".hg"))
            && SETTINGS_FILES.iter().any(|name| file.ends_with(name));
        if !is_checked && report.inputs.change.entry(&file).is_some() {
            report.settings_file(System::Mercurial, &file, Earlier::InForce);
        }
        let text = report.before.read(&file).unwrap_or_default();
        for setting in config::parse(&text).unwrap_or_default() {
            if setting.0 == config::INCLUDE {
                pending.push(expand(places, spelt.parent().unwrap_or(&spelt), &setting.1));
            } else if let Some(program) = config::program_of(&setting) {
                // Hooks run at the top of the work tree.
                let target = resolved(&expand(places, &repository.top, program));
                if !repository.top.starts_with(&target) {
                    report.hooks_at(&target);
                }
            }
        }
    }
}

/// A path may start with `~` or a variable.
fn expand(places: &Places, base: &Path, path: &str) -> PathBuf {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let start = match first.strip_prefix('$') {
        Some(name) => places.variable(name.trim_matches(['{', '}'])),
        None if first == "~" => places.home(),
        None => None,
    };
    match start {
        Some(start) => base.join(start).join(rest),
        None => base.join(path),
    }
}
