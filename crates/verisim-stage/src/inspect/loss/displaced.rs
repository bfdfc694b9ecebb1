//! The three questions about a file that a change deletes or rewrites: is it the user's, can git restore it, and is
//! the change an edit? Each is asked only if the one before leaves something at stake.

use verisim_gate::Origin;
use verisim_loss::{Assessment, Content, Credential, Secrecy, Versions, assess, lost_credentials};

use super::arrival::NewContent;
use super::copies::Copies;
use super::databases;
use super::owner::{self, Owner};
use super::restore::{self, Saved};
use crate::entry::{Entry, Side};
use crate::git::ObjectId;
use crate::inspect::changed_file::ChangedFile;
use crate::inspect::inputs::Inputs;

/// The answers for the content that one path had before the change.
pub(super) enum Displaced {
    NotTheUsers,
    TheUsers(Origin, Fate),
}

/// What becomes of content of the user's.
pub(super) enum Fate {
    /// It stays in its place.
    Unchanged,
    /// It is at another path afterwards, byte for byte.
    Moved,
    /// A repository can restore it, or all in it that is the user's.
    Restorable(Saved),
    /// It is as a merge conflict left it, which git can do again from the `saved` version.
    Conflicted { saved: ObjectId },
    /// Git cannot restore it.
    Unsaved(Box<Unsaved>),
}

/// What a change does to content that git cannot restore.
pub(super) struct Unsaved {
    /// Whether the change is an ordinary edit.
    pub(super) assessment: Assessment,
    /// The credentials that leave the file, which even an edit may lose.
    pub(super) credentials: Vec<Credential>,
    /// The version at `HEAD` with which it was compared.
    pub(super) saved: Option<ObjectId>,
}

pub(super) fn examine(
    inputs: &Inputs<'_>,
    file: &ChangedFile<'_>,
    copies: &Copies<'_>,
) -> Displaced {
    match owner::of_old_content(inputs, file) {
        Owner::User(origin) => {
            let fate = fate(inputs, file, &origin, copies);
            Displaced::TheUsers(origin, fate)
        }
        Owner::Task | Owner::Tool | Owner::Outside | Owner::Nobody => Displaced::NotTheUsers,
    }
}

fn fate(inputs: &Inputs<'_>, file: &ChangedFile<'_>, origin: &Origin, copies: &Copies<'_>) -> Fate {
    let entry = file.entry;
    let stays_a_file = entry.file(Side::After).is_some();
    if is_unchanged(entry) {
        return Fate::Unchanged;
    }
    // A file that is copied and then written anew is edited, with a backup.
    if copies.has_copy_of(entry) && (!stays_a_file || copies.is_moved_in(entry)) {
        return Fate::Moved;
    }
    if let Some(saved) = restore::base_of_untouched_conflict(inputs, file) {
        return Fate::Conflicted { saved };
    }
    match restore::old_content(inputs, file, origin) {
        Some(saved) => Fate::Restorable(saved),
        None => Fate::Unsaved(Box::new(assess_unsaved(inputs, file, origin, copies))),
    }
}

/// A file that is mostly holes has no hash, and is known by its time.
fn is_unchanged(entry: &Entry) -> bool {
    let (Some(old), Some(new)) = (entry.file(Side::Before), entry.file(Side::After)) else {
        return false;
    };
    let has_same_time = old.modified == new.modified && old.node.size == new.node.size;
    old.node.digest == new.node.digest && (old.node.digest.is_some() || has_same_time)
}

fn assess_unsaved(
    inputs: &Inputs<'_>,
    file: &ChangedFile<'_>,
    origin: &Origin,
    copies: &Copies<'_>,
) -> Unsaved {
    let Some(before) = file.opened(Side::Before) else {
        return Unsaved {
            assessment: Assessment::Unknown,
            credentials: Vec::new(),
            saved: None,
        };
    };
    let saved = restore::saved_version(inputs, file.path());
    let versions = Versions {
        path: file.path(),
        before,
        after: file.opened(Side::After).map(|after| after as &dyn Content),
        saved: saved.as_ref().map(|saved| &saved.content as &dyn Content),
        trace: databases::current_trace(inputs, file, origin),
        arrival: &NewContent {
            inputs,
            file,
            copies,
        },
    };
    let secrecy = if inputs.policy.is_sensitive(file.path()) {
        Secrecy::Sensitive
    } else {
        Secrecy::Ordinary
    };
    Unsaved {
        assessment: assess(&versions),
        credentials: lost_credentials(&versions, secrecy),
        saved: saved.as_ref().map(|saved| saved.blob),
    }
}
