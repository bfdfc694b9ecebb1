//! Decides whether the user's unsaved lines are still in a file whose content has changed.

use std::fs;
use std::io::Read;

use super::likeness::{self, Bag, Print, WHOLE_BYTES_MAX};
use super::{Inspection, notebooks, rewrites};
use crate::Side;
use crate::entry::Entry;

/// How many files of a directory are tried as the source of a copy.
const SIBLINGS_MAX: usize = 500;

/// Both sides of a file, and what each has that the saved version lacks.
pub(super) struct Comparison<'a> {
    entry: &'a Entry,
    pub(super) old: Print,
    pub(super) new: Print,
    pub(super) unsaved: Print,
    kept: Print,
    /// The unsaved lines that are gone.
    pub(super) missing: Bag,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(entry: &'a Entry, old: Print, new: Print, saved: &Print) -> Self {
        let (unsaved, kept) = (old.without(saved), new.without(saved));
        Self {
            entry,
            missing: unsaved.lines.without(&kept.lines),
            old,
            new,
            unsaved,
            kept,
        }
    }

    /// The test for content that came from elsewhere: it is no edit, so it must lack nothing.
    pub(super) fn lacks_nothing(&self) -> bool {
        self.new.has_same_layout(&self.old)
            || (self.unsaved.lines.pieces() > 0 && self.missing.pieces() == 0)
    }

    fn added(&self) -> Bag {
        self.kept.lines.without(&self.unsaved.lines)
    }
}

impl Inspection<'_> {
    /// Another file moved on top is no rewriting of this one, however alike the two are.
    pub(super) fn is_edit(&self, file: &Comparison<'_>, is_moved_in: bool) -> bool {
        match file.unsaved.lines.pieces() {
            0 => file.old.mostly_in(&file.new),
            _ => file.unsaved.mostly_in(&file.kept) || (!is_moved_in && self.is_rewrite(file)),
        }
    }

    /// Updates `sample`, which stands for the user's lines as the task first met them. Returns whether this
    /// change takes it past half lost, whatever the task has added meanwhile.
    pub(super) fn erodes(&self, file: &Comparison<'_>, sample: &mut Vec<u32>) -> bool {
        let (missing, present) = (file.missing.short_hashes(), file.new.lines.short_hashes());
        let goes = |hash: &u32| missing.contains(hash) && !present.contains(hash);
        let going = sample.iter().filter(|hash| goes(hash)).count();
        if going == 0 {
            return false;
        }
        if file.unsaved.is_reflowed_in(&file.kept) || self.is_rewrite(file) {
            sample.retain(|hash| !goes(hash));
            sample.extend(file.added().sample().into_iter().take(going));
            return false;
        }
        sample.iter().filter(|hash| present.contains(hash)).count() * 2 < sample.len()
    }

    /// Whether the new content is that of another file of the user's beside it, as after `cp`.
    pub(super) fn is_copied_over(&self, entry: &Entry) -> bool {
        let Some(new) = entry.file(Side::After).map(|new| new.node) else {
            return false;
        };
        let siblings = entry
            .path
            .parent()
            .and_then(|parent| fs::read_dir(parent).ok());
        let same_size = |sibling: &fs::DirEntry| {
            sibling
                .metadata()
                .is_ok_and(|info| info.is_file() && info.len() == new.size)
        };
        let mut candidates = siblings
            .into_iter()
            .flatten()
            .flatten()
            .take(SIBLINGS_MAX)
            .filter(same_size);
        new.size <= WHOLE_BYTES_MAX
            && candidates.any(|sibling| {
                let path = sibling.path();
                let digest = self
                    .repositories
                    .view(Side::Before)
                    .read(&path)
                    .map(|all| crate::digest_of(&all));
                digest.is_some_and(|digest| {
                    Some(digest) == new.digest && self.provenance.mark_at(&path, digest).is_none()
                })
            })
    }

    pub(super) fn bytes(&self, entry: &Entry, side: Side) -> Option<Vec<u8>> {
        let size = entry
            .file(side)
            .map(|state| state.node.size)
            .filter(|size| *size <= WHOLE_BYTES_MAX)?;
        let mut bytes = Vec::with_capacity(size as usize);
        self.open(entry, side)?
            .take(WHOLE_BYTES_MAX)
            .read_to_end(&mut bytes)
            .ok()
            .map(|_| bytes)
    }

    fn is_rewrite(&self, file: &Comparison<'_>) -> bool {
        let texts = || match self.notebooks(file.entry) {
            Some([old, new]) => notebooks::source_of(&old).zip(notebooks::source_of(&new)),
            None => self
                .bytes(file.entry, Side::Before)
                .zip(self.bytes(file.entry, Side::After)),
        };
        file.old.has_same_words(&file.new)
            || self.is_updated_database(file.entry).unwrap_or_else(|| {
                texts().is_some_and(|(old, new)| {
                    let added = likeness::lines_among(&new, file.added());
                    rewrites::are_rewritten(
                        &likeness::lines_among(&old, file.missing.clone()),
                        &added,
                    )
                })
            })
    }
}
