//! Looks for work that has left its file: in the other files of the change, and in those that the task wrote earlier.

use std::path::{Path, PathBuf};

use verisim_gate::{Concern, Origin};
use verisim_loss::{Content, Loss, Part, Search, Survival};

use crate::entry::{Entry, Side};
use crate::hasher::digest_of;
use crate::inspect::earlier_files::EarlierFiles;
use crate::inspect::inputs::Inputs;
use crate::inspect::notes::Notes;
use crate::inspect::origin::with_trace;
use crate::inspect::provenance::NewMark;

const BACKUP_ENDINGS: [&str; 5] = [".bak", ".backup", ".orig", ".old", "~"];

/// A file whose unsaved work is gone from its place, and may yet turn up in another.
pub(super) struct AtRisk<'a> {
    pub(super) entry: &'a Entry,
    pub(super) origin: Origin,
    /// `None` if the file cannot be read, so that only an exact copy saves it.
    pub(super) loss: Option<Loss>,
    pub(super) response: Response,
}

/// What is done if the work turns up nowhere.
#[derive(PartialEq, Eq)]
pub(super) enum Response {
    Hold,
    /// The change commits, and the user is told that this has gone.
    Tell(String),
}

/// Notes a loss for each of `at_risk` that does not survive. The files in which it does become the user's.
pub(super) fn find(
    inputs: &Inputs<'_>,
    earlier_files: &EarlierFiles,
    at_risk: Vec<AtRisk<'_>>,
    written: &[&Entry],
    notes: &mut Notes,
) {
    let mut search = Search::new(at_risk.iter().filter_map(|file| file.loss.as_ref()));
    if !search.is_empty() {
        add_files(inputs, written, &mut search);
    }

    for mut file in at_risk {
        if let Some(loss) = &file.loss {
            file.origin = with_trace(file.origin, loss.trace.clone());
        }
        let path = &file.entry.path;
        let survival = claim(inputs, &file, written, &mut search);

        if let Survival::In(found) = survival {
            for (index, lines) in found {
                notes.move_lines_to(&written[index].path, &lines, file.origin.blob.clone());
            }
        } else if let Some(mark) = earlier_copy(inputs, &file) {
            notes.marks.push(mark);
        } else if let Survival::TablesMissing(tables) = survival {
            // If that is approved, the other tables are still the user's.
            notes.add_loss(path, Part::Tables(tables));
        } else if !follow_to_earlier_file(inputs, earlier_files, &file, notes) {
            match file.response {
                Response::Hold => notes.add_fact(path, Concern::WorkLost),
                Response::Tell(what) => {
                    notes.tell(path, what);
                    notes.keep_origin(path, file.origin);
                }
            }
            continue;
        }

        // What stays behind is still the user's, and is sampled afresh at its next change.
        file.origin.sample.clear();
        notes.keep_origin(path, file.origin);
    }
}

/// The search knows each file by its index in `written`.
fn add_files(inputs: &Inputs<'_>, written: &[&Entry], search: &mut Search<usize>) {
    for (index, entry) in written.iter().enumerate() {
        let file = inputs.files.get(entry);
        if let Some(after) = file.content(Side::After) {
            let before = file.content(Side::Before).map(|old| old as &dyn Content);
            search.add_file(index, file.path(), before, after);
        }
    }
}

fn claim(
    inputs: &Inputs<'_>,
    at_risk: &AtRisk<'_>,
    written: &[&Entry],
    search: &mut Search<usize>,
) -> Survival<usize> {
    let file = inputs.files.get(at_risk.entry);
    let (Some(loss), Some(before)) = (&at_risk.loss, file.content(Side::Before)) else {
        return Survival::NotFound;
    };
    let after = file.content(Side::After).map(|new| new as &dyn Content);
    let open = |index: usize| inputs.files.open(written[index], Side::After);
    search.claim(loss, before, after, open)
}

fn follow_to_earlier_file(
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

fn original_of_backup(backup: &Path) -> Option<PathBuf> {
    let name = backup.to_str()?;
    let original = BACKUP_ENDINGS
        .iter()
        .find_map(|ending| name.strip_suffix(ending))?;
    Some(original.into())
}
