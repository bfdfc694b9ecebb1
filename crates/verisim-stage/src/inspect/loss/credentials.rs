//! Looks for credentials that have left their file.

use std::collections::HashSet;
use std::path::PathBuf;

use verisim_gate::{Concern, Fact};
use verisim_loss::Credential;

use crate::entry::{Entry, Side};
use crate::hasher::digest_of;
use crate::inspect::earlier_files::EarlierFiles;
use crate::inspect::inputs::Inputs;
use crate::inspect::notes::Notes;

pub(super) struct MissingCredential<'a> {
    pub(super) entry: &'a Entry,
    pub(super) credential: Credential,
}

/// Notes a loss for each of `missing` that no other file has afterwards. One that has it becomes the user's.
pub(super) fn find(
    inputs: &Inputs<'_>,
    earlier_files: &EarlierFiles,
    missing: Vec<MissingCredential<'_>>,
    changed: &[&Entry],
    notes: &mut Notes,
) {
    let is_whole_loss = |fact: &&Fact| fact.concern == Concern::WorkLost;
    let held: HashSet<PathBuf> = notes
        .facts
        .iter()
        .filter(is_whole_loss)
        .map(|fact| fact.path.clone())
        .collect();
    for MissingCredential { entry, credential } in missing {
        if held.contains(&entry.path) || follow_in_change(inputs, &credential, changed, notes) {
            continue;
        }
        let candidates = untouched_candidates(inputs, earlier_files, entry);
        if follow_to_untouched(inputs, &credential, candidates, notes) {
            continue;
        }
        if credential.is_accident() {
            notes.add_fact(&entry.path, Concern::CredentialLost(credential.to_string()));
        } else {
            notes.tell(&entry.path, credential.to_string());
        }
    }
}

fn follow_in_change(
    inputs: &Inputs<'_>,
    credential: &Credential,
    changed: &[&Entry],
    notes: &mut Notes,
) -> bool {
    for entry in changed {
        let file = inputs.files.get(entry);
        if let Some(content) = file.content(Side::After)
            && let Some(line) = credential.find_in(content)
        {
            notes.move_lines_to(&entry.path, &line, None);
            return true;
        }
    }
    false
}

fn follow_to_untouched(
    inputs: &Inputs<'_>,
    credential: &Credential,
    candidates: Vec<PathBuf>,
    notes: &mut Notes,
) -> bool {
    for path in candidates {
        if let Some(content) = inputs.view(Side::After).read(&path)
            && let Some(line) = credential.find_in(&content)
        {
            notes.move_lines_to_untouched(&path, digest_of(&content), &line, inputs.provenance);
            return true;
        }
    }
    false
}

/// The sensitive files beside `entry`, the task's copies of it, and the files that the task wrote last.
fn untouched_candidates(
    inputs: &Inputs<'_>,
    earlier_files: &EarlierFiles,
    entry: &Entry,
) -> Vec<PathBuf> {
    let mut candidates = Vec::new();
    if let Some(directory) = entry.path.parent() {
        candidates = inputs.view(Side::After).list(directory);
        candidates.retain(|path| inputs.policy.is_sensitive(path));
    }
    if let Some(digest) = entry.digest(Side::Before) {
        let copies = inputs.provenance.versions(digest);
        candidates.extend(copies.into_iter().map(|(path, _)| path));
    }
    candidates.extend(earlier_files.paths(inputs));
    candidates.retain(|path| inputs.is_untouched_file(path));
    candidates
}
