//! Looks for work that has left its file: in the other files of the change, and in those that the task wrote earlier.

use std::collections::BTreeMap;
use std::path::PathBuf;

use verisim_gate::Origin;
use verisim_loss::{Content, Lines, Loss, Part, Search, Survival};

use super::response::Response;
use super::spares::{self, original_of_backup};
use crate::content::OpenFile;
use crate::entry::{Entry, Side};
use crate::hasher::digest_of;
use crate::inspect::earlier_files::EarlierFiles;
use crate::inspect::inputs::Inputs;
use crate::inspect::notes::Notes;
use crate::inspect::origin::with_trace;
use crate::inspect::provenance::NewMark;
use crate::unlocked::Unlocked;

/// Each search for a duplicate reads a directory, so only so many files of a change get one.
const DUPLICATES_MAX: usize = 64;

/// A file whose unsaved work is gone from its place, and may yet turn up in another.
pub(super) struct AtRisk<'a> {
    pub(super) entry: &'a Entry,
    pub(super) origin: Origin,
    /// `None` if the file cannot be compared, so that only an exact copy saves it.
    pub(super) loss: Option<Loss>,
    pub(super) response: Response,
}

/// Responds to each of `at_risk` that does not survive. The files in which it does become the user's.
pub(super) fn find(
    inputs: &Inputs<'_>,
    earlier_files: &EarlierFiles,
    mut at_risk: Vec<AtRisk<'_>>,
    written: &[&Entry],
    notes: &mut Notes,
) {
    for file in &mut at_risk {
        if let Some(loss) = &file.loss {
            file.origin = with_trace(std::mem::take(&mut file.origin), loss.trace.clone());
        }
    }
    let at_risk = follow_in_change(inputs, at_risk, written, notes);
    let at_risk = follow_to_earlier_files(inputs, earlier_files, at_risk, notes);
    for (index, file) in at_risk.into_iter().enumerate() {
        let path = &file.entry.path;
        if index < DUPLICATES_MAX && has_duplicate(inputs, file.entry) {
            continue;
        }
        if file.response.leaves_work() {
            notes.keep_origin(path, file.origin);
        }
        file.response.note(path, notes);
    }
}

/// Returns the files whose work is not found. The search knows each file by its index in `written`.
fn follow_in_change<'a>(
    inputs: &Inputs<'_>,
    at_risk: Vec<AtRisk<'a>>,
    written: &[&Entry],
    notes: &mut Notes,
) -> Vec<AtRisk<'a>> {
    let Some(mut search) = search_for(&at_risk) else {
        return at_risk;
    };
    // A file does not save itself, so one that changes alone need not be read again.
    let is_alone =
        matches!((&at_risk[..], written), ([file], [only]) if file.entry.path == only.path);
    for (index, entry) in written.iter().enumerate().filter(|_| !is_alone) {
        let file = inputs.files.get(entry);
        if let Some(after) = file.content(Side::After) {
            let before = file.content(Side::Before).map(|old| old as &dyn Content);
            search.add_file(index, file.path(), before, after);
        }
    }

    let mut not_found = Vec::new();
    for mut file in at_risk {
        let path = &file.entry.path;
        let open = |index: usize| {
            let other = Some(written[index]).filter(|other| other.path != *path)?;
            inputs.files.open(other, Side::After)
        };
        let found = match claim(inputs, &file, &mut search, open) {
            Survival::Whole(found) | Survival::Edited(found) => found,
            Survival::Partly(found, what) => {
                notes.tell(path, what);
                found
            }
            Survival::TablesMissing(tables) if file.response == Response::Hold => {
                file.response = Response::HoldTables(tables.into_keys().collect());
                not_found.push(file);
                continue;
            }
            Survival::TablesMissing(_) | Survival::NotFound => {
                not_found.push(file);
                continue;
            }
        };
        for (index, lines) in found {
            notes.move_lines_to(&written[index].path, &lines, file.origin.blob.clone());
        }
        keep_what_stays(file, notes);
    }
    not_found
}

/// Returns the files whose work is not found. A file that the change leaves alone must have all of it.
fn follow_to_earlier_files<'a>(
    inputs: &Inputs<'_>,
    earlier_files: &EarlierFiles,
    at_risk: Vec<AtRisk<'a>>,
    notes: &mut Notes,
) -> Vec<AtRisk<'a>> {
    let mut not_found = Vec::new();
    for file in at_risk {
        if let Some(mark) = earlier_copy(inputs, &file) {
            notes.marks.push(mark);
            keep_what_stays(file, notes);
        } else if has_moved_to_earlier_files(inputs, earlier_files, &file, notes) {
            keep_what_stays(file, notes);
        } else {
            not_found.push(file);
        }
    }

    let Some(mut search) = search_for(&not_found) else {
        return not_found;
    };
    let stores = earlier_files.stores(inputs);
    let open = |index: usize| OpenFile::open(inputs.view(Side::After), &stores[index]);
    for (index, path) in stores.iter().enumerate() {
        if let Some(content) = open(index) {
            search.add_file(index, path, None, &content);
        }
    }
    let mut lost = Vec::new();
    for file in not_found {
        match claim(inputs, &file, &mut search, open) {
            Survival::Whole(found) if are_no_coincidence(&found, &file) => {
                note_stores(inputs, &stores, found, notes);
                keep_what_stays(file, notes);
            }
            _ => lost.push(file),
        }
    }
    lost
}

fn search_for(at_risk: &[AtRisk<'_>]) -> Option<Search<usize>> {
    let sized = at_risk
        .iter()
        .filter_map(|file| Some((file.loss.as_ref()?, file.entry.size(Side::Before))));
    let losses: Vec<(&Loss, u64)> = sized.collect();
    (!losses.is_empty()).then(|| Search::new(losses))
}

fn claim<'f>(
    inputs: &Inputs<'_>,
    at_risk: &AtRisk<'_>,
    search: &mut Search<usize>,
    open: impl Fn(usize) -> Option<OpenFile<'f>>,
) -> Survival<usize> {
    let file = inputs.files.get(at_risk.entry);
    match (&at_risk.loss, file.content(Side::Before)) {
        (Some(loss), Some(before)) => search.claim(loss, before, open),
        _ => Survival::NotFound,
    }
}

/// What stays behind is still the user's, and is sampled afresh at its next change.
fn keep_what_stays(mut file: AtRisk<'_>, notes: &mut Notes) {
    file.origin.sample.clear();
    notes.keep_origin(&file.entry.path, file.origin);
}

/// A file that comes without lines has the whole of what was lost. Only that keeps work which has no lines of its own.
fn are_no_coincidence(found: &BTreeMap<usize, Lines>, file: &AtRisk<'_>) -> bool {
    let lines_count = file
        .loss
        .as_ref()
        .is_some_and(|loss| loss.part == Part::Lines);
    found
        .values()
        .any(|lines| lines.is_empty() || (lines_count && lines.are_distinctive()))
}

fn note_stores(
    inputs: &Inputs<'_>,
    stores: &[PathBuf],
    found: BTreeMap<usize, Lines>,
    notes: &mut Notes,
) {
    for (index, lines) in found {
        let path = &stores[index];
        let state = Unlocked::to_read(inputs.files.real())
            .read(path)
            .ok()
            .flatten();
        if let Some(digest) = state.and_then(|state| state.node.digest) {
            notes.move_lines_to_untouched(path, digest, &lines, inputs.provenance);
        }
    }
}

fn has_moved_to_earlier_files(
    inputs: &Inputs<'_>,
    earlier_files: &EarlierFiles,
    file: &AtRisk<'_>,
    notes: &mut Notes,
) -> bool {
    match &file.loss {
        Some(loss) if loss.part == Part::Lines => {
            earlier_files.follow(inputs, loss.missing(), notes)
        }
        _ => false,
    }
}

/// Whether a file of the user's beside it, which stays, is the same as the deleted one.
fn has_duplicate(inputs: &Inputs<'_>, entry: &Entry) -> bool {
    if entry.after.is_some() {
        return false;
    }
    let twins = spares::twins(inputs, entry, Side::Before);
    twins.iter().any(|(path, digest)| {
        inputs.is_untouched_file(path)
            && inputs.is_safe_place(path)
            && inputs.provenance.mark_at(path, *digest).is_none()
    })
}

/// The mark for a file that the task wrote earlier and that has the work: an exact copy, or what a backup was taken of.
fn earlier_copy(inputs: &Inputs<'_>, file: &AtRisk<'_>) -> Option<NewMark> {
    let old_digest = file.entry.digest(Side::Before)?;
    let copies = inputs.provenance.versions(old_digest);
    let copies = copies.into_iter().map(|(path, _)| path);

    for path in copies.chain(original_of_backup(&file.entry.path)) {
        if !inputs.is_untouched_file(&path) {
            continue;
        }
        let Some(content) = inputs.view(Side::After).read(&path) else {
            continue;
        };
        let digest = digest_of(&content);
        if inputs.provenance.mark_at(&path, digest).is_none() {
            continue;
        }
        let has_the_work = digest == old_digest
            || file
                .loss
                .as_ref()
                .is_some_and(|loss| loss.is_half_in(&content));
        if has_the_work {
            return Some(NewMark {
                path,
                digest: Some(digest),
                origin: Some(file.origin.clone()),
            });
        }
    }
    None
}
