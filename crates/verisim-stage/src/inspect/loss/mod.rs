//! Finds the user's unsaved work that a change would destroy, and follows that work to where it goes.
//!
//! Each file is first [examined](displaced::examine) by itself: is it the user's, can git restore it, and is the
//! change an edit? What then has left its place is lost unless it turns up in another.

mod arrival;
mod checkouts;
mod copies;
mod credentials;
mod databases;
mod displaced;
mod earlier_work;
mod owner;
mod response;
mod restore;
mod servers;
mod spares;
mod survivors;

use std::path::Path;

use verisim_gate::{Concern, Origin};
use verisim_loss::{Assessment, Credential, Damage, Reason};

use self::copies::Copies;
use self::credentials::MissingCredential;
use self::displaced::{Displaced, Fate};
use self::response::Response;
use self::servers::Servers;
use self::survivors::AtRisk;
use super::earlier_files::EarlierFiles;
use super::inputs::Inputs;
use super::notes::Notes;
use super::origin::{from_blob, with_trace};
use crate::entry::{Entry, Side};

pub(super) fn check(inputs: &Inputs<'_>, earlier_files: &EarlierFiles, notes: &mut Notes) {
    let servers = Servers::at_work(inputs);
    let mut entries = Vec::new();
    for entry in inputs.change.effect_entries() {
        if !is_in_work_tree(inputs, &entry.path) || servers.answer_for(inputs, entry, notes) {
            continue;
        }
        let is_part_of_database = databases::check_side_file(inputs, entry, notes);
        if !is_part_of_database {
            entries.push(entry);
        }
    }

    let mut check = Check {
        copies: Copies::among(&entries),
        files_at_risk: Vec::new(),
        missing_credentials: Vec::new(),
        by_agents: Vec::new(),
        notes,
    };
    // If git has run, new files may have come out of a repository.
    let git_ran = !inputs.touched_repositories.is_empty();
    for &entry in &entries {
        let file = inputs.files.get(entry);
        let work = match displaced::examine(inputs, &file, &check.copies) {
            Displaced::NotTheUsers => UnsavedWork::NoneLeft,
            Displaced::TheUsers(origin, fate) => check.follow(inputs, entry, origin, fate),
        };
        if git_ran && work == UnsavedWork::NoneLeft && !check.copies.is_moved_in(entry) {
            checkouts::note_owner(inputs, &file, check.notes);
        }
    }

    // A file that was only moved has gained nothing, though its path has.
    let mut written = entries.clone();
    written.retain(|entry| entry.file(Side::After).is_some() && !check.copies.is_moved_in(entry));
    survivors::find(
        inputs,
        earlier_files,
        check.files_at_risk,
        &written,
        check.notes,
    );
    credentials::find(
        inputs,
        earlier_files,
        check.missing_credentials,
        &entries,
        check.notes,
    );
    earlier_work::weigh(inputs, &check.by_agents, check.notes);
}

fn is_in_work_tree(inputs: &Inputs<'_>, path: &Path) -> bool {
    inputs.repositories.enclosing(path).is_empty() && !path.ends_with(".git")
}

struct Check<'a> {
    copies: Copies<'a>,
    files_at_risk: Vec<AtRisk<'a>>,
    missing_credentials: Vec<MissingCredential<'a>>,
    /// The files whose unsaved content only earlier tasks have written.
    by_agents: Vec<&'a Entry>,
    notes: &'a mut Notes,
}

/// Whether a path still holds work of the user's that exists nowhere else.
#[derive(PartialEq, Eq)]
enum UnsavedWork {
    Stays,
    NoneLeft,
}

impl<'a> Check<'a> {
    /// Notes where the user's content in `entry` goes.
    fn follow(
        &mut self,
        inputs: &Inputs<'_>,
        entry: &'a Entry,
        origin: Origin,
        fate: Fate,
    ) -> UnsavedWork {
        if entry.after.is_none() && !self.copies.has_copy_of(entry) {
            self.notes.add_fact(&entry.path, Concern::Deletion);
        }
        match fate {
            Fate::Unchanged => {
                self.notes.keep_origin(&entry.path, origin);
                UnsavedWork::Stays
            }
            Fate::Moved => {
                let copies = self.pass_to_copies(entry, &origin);
                if copies.iter().any(|copy| inputs.is_safe_place(copy)) {
                    self.notes.moved.insert(entry.path.clone());
                }
                UnsavedWork::NoneLeft
            }
            Fate::Restorable(saved) => {
                restore::note_saved(inputs, entry, &saved, self.notes);
                self.notes.keep_origin(&entry.path, origin);
                UnsavedWork::NoneLeft
            }
            Fate::Conflicted { saved } => {
                self.notes.keep_origin(&entry.path, from_blob(saved));
                UnsavedWork::NoneLeft
            }
            Fate::Unsaved(unsaved) => {
                if origin.is_agents {
                    self.by_agents.push(entry);
                }
                self.look_for_credentials(entry, unsaved.credentials);
                match unsaved.assessment {
                    Assessment::Kept(Reason::Edited(_, trace)) => {
                        self.notes
                            .keep_origin(&entry.path, with_trace(origin, trace));
                        return UnsavedWork::Stays;
                    }
                    Assessment::Kept(Reason::Saved) => {
                        let origin = unsaved.saved.map_or(origin, from_blob);
                        self.notes.keep_origin(&entry.path, origin);
                    }
                    Assessment::Kept(Reason::Blank) => self.notes.keep_origin(&entry.path, origin),
                    assessment => return self.look_for_work(inputs, entry, origin, assessment),
                }
                UnsavedWork::NoneLeft
            }
        }
    }

    fn look_for_work(
        &mut self,
        inputs: &Inputs<'_>,
        entry: &'a Entry,
        origin: Origin,
        assessment: Assessment,
    ) -> UnsavedWork {
        let is_replaced_unread = matches!(assessment, Assessment::Unknown)
            && inputs.files.open(entry, Side::Before).is_none();
        let response = match Response::to(&assessment) {
            Some(response) if entry.file(Side::After).is_some() && !is_replaced_unread => response,
            _ => Response::Hold,
        };
        let is_reverted = matches!(assessment, Assessment::Damaged(Damage::Reverted, _));
        let work = if response.leaves_work() && !is_reverted {
            UnsavedWork::Stays
        } else {
            UnsavedWork::NoneLeft
        };
        let response = match spares::description(inputs, entry) {
            Some(what) => Response::Tell(what.into()),
            None => response,
        };

        if !self.copies.has_copy_of(entry) {
            self.files_at_risk.push(AtRisk {
                entry,
                origin,
                loss: assessment.into_loss(),
                response,
            });
            return work;
        }
        self.pass_to_copies(entry, &origin);
        if work == UnsavedWork::Stays {
            self.notes.keep_origin(&entry.path, origin);
            // A backup keeps the bytes, but the file is broken all the same.
            if let Response::HoldDamage(how) = response {
                self.notes.tell(&entry.path, how);
            }
        }
        work
    }

    fn look_for_credentials(&mut self, entry: &'a Entry, credentials: Vec<Credential>) {
        for credential in credentials {
            self.missing_credentials
                .push(MissingCredential { entry, credential });
        }
    }

    /// Makes the exact copies of the old file the user's. While the content also stays, a copy is only a copy.
    fn pass_to_copies(&mut self, entry: &Entry, origin: &Origin) -> Vec<&'a Path> {
        let copies = self.copies.take_copies_of(entry);
        for &path in &copies {
            self.notes.origins.insert(path.into(), origin.clone());
        }
        copies
    }
}
