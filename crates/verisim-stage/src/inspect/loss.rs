//! Finds the user's unsaved work that a change would destroy, and follows that work to where it goes.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::Path;

use verisim_gate::{Concern, Digest, Origin};

use super::likeness::{self, Bag, Print, WHOLE_BYTES_MAX};
use super::repositories::Tracked;
use super::{Inspection, NewMark, disposable};
use crate::Side;
use crate::entry::Entry;
use crate::git::ObjectId;

/// Changing fewer unsaved lines than this, in a file that mostly stays, is editing them.
const SUBSTANTIAL_LINES: u64 = 3;

/// A file whose unsaved lines are gone from their place, and may yet turn up in another.
pub(super) struct Endangered<'a> {
    pub(super) entry: &'a Entry,
    pub(super) origin: Origin,
    pub(super) missing: Bag,
    /// The bytes of all its unsaved lines, missing or not.
    pub(super) unsaved_bytes: u64,
}

/// One side of a file: its bytes if they are few, and its pieces.
struct Content {
    bytes: Option<Vec<u8>>,
    print: Print,
}

impl<'a> Inspection<'a> {
    /// `git_ran` says that the change touches a git directory, so new files may have come out of one.
    pub(super) fn check_files(&mut self, git_ran: bool) {
        let in_work_tree = |entry: &&Entry| self.repositories.enclosing(&entry.path).is_empty();
        let files: Vec<&'a Entry> = self.effects().filter(in_work_tree).collect();
        let digest = |entry: &Entry, side| entry.file(side).and_then(|state| state.node.digest);
        let mut heirs: HashMap<Digest, Vec<&Path>> = HashMap::new();
        let mut vacated = HashSet::new();
        for entry in files.iter().filter(|entry| digest(entry, Side::Before) != digest(entry, Side::After)) {
            digest(entry, Side::After)
                .into_iter()
                .for_each(|new| heirs.entry(new).or_default().push(&entry.path));
            vacated.extend(digest(entry, Side::Before));
        }
        let mut endangered = Vec::new();
        for &entry in &files {
            let is_moved_in = digest(entry, Side::After).is_some_and(|new| vacated.contains(&new));
            let leaves = digest(entry, Side::Before).filter(|old| Some(*old) != digest(entry, Side::After));
            let copies = leaves.and_then(|old| heirs.get_mut(&old));
            match self.origin_of(entry) {
                Some(origin) if copies.is_some() => {
                    // The first of several equal files marks all their heirs.
                    let paths = copies.map(std::mem::take).unwrap_or_default();
                    self.origins.extend(paths.into_iter().map(|path| (path.into(), origin.clone())));
                }
                Some(origin) => endangered.extend(self.follow(entry, origin, is_moved_in)),
                None => {}
            }
            if git_ran
                && !is_moved_in
                && !self.origins.contains_key(&entry.path)
                && !self.disposables.is_certain(&entry.path)
            {
                self.origins.extend(self.origin_in_git(entry).map(|origin| (entry.path.clone(), origin)));
            }
        }
        let donors = files.into_iter().filter(|entry| {
            entry.file(Side::After).is_some()
                && !digest(entry, Side::After).is_some_and(|new| vacated.contains(&new))
        });
        self.find_survivors(endangered, donors.collect());
    }

    /// Where the old file's content comes from, if it is the user's.
    fn origin_of(&self, entry: &Entry) -> Option<Origin> {
        entry.file(Side::Before).filter(|old| old.node.size > 0)?;
        let inherited = match self.provenance.ledger().mark(&entry.path) {
            Some(mark) if mark.by_this_task => Some(mark.origin.clone()?),
            Some(mark) if mark.origin.is_some() => None,
            _ if !self.is_inside(&entry.path)
                || self.disposables.contains(&entry.path, &self.repositories) =>
            {
                return None;
            }
            _ if self.open(entry, Side::Before).is_some_and(disposable::is_compiled) => return None,
            _ => None,
        };
        let repository = self
            .repositories
            .of(&entry.path, Side::Before)
            .or_else(|| self.repositories.of(&entry.path, Side::After));
        let blob = repository.as_ref().and_then(|tracked| self.blob_id(entry, Side::Before, tracked));
        // Once git has a later version, that is the one that must stay restorable.
        let saved = blob.zip(repository).is_some_and(|(blob, tracked)| tracked.git.holder(blob).is_some());
        Some(
            inherited
                .filter(|_| !saved)
                .unwrap_or(Origin { blob: blob.map(|id| id.to_string()), sample: Vec::new() }),
        )
    }

    /// A file that git has checked out is safe to lose only while git keeps it.
    fn origin_in_git(&self, entry: &Entry) -> Option<Origin> {
        let tracked = self.repositories.of(&entry.path, Side::Before)?;
        let blob =
            self.blob_id(entry, Side::After, &tracked).filter(|blob| tracked.git.holder(*blob).is_some())?;
        Some(Origin { blob: Some(blob.to_string()), sample: Vec::new() })
    }

    /// Decides what becomes of the user's content in a file that has not simply moved.
    fn follow(&mut self, entry: &'a Entry, mut origin: Origin, is_moved_in: bool) -> Option<Endangered<'a>> {
        if entry.after.is_none() {
            self.note(&entry.path, Concern::Deletion);
        }
        let digest = |side| entry.file(side).and_then(|state| state.node.digest);
        let untouched = digest(Side::Before).is_some() && digest(Side::Before) == digest(Side::After);
        if untouched || self.is_restorable(entry, &origin) {
            self.origins.entry(entry.path.clone()).or_insert(origin);
            return None;
        }
        let (old, new) = (self.content(entry, Side::Before), self.content(entry, Side::After));
        let saved = self.saved(entry);
        if let Some((blob, _)) = saved.as_ref().filter(|(_, version)| version.equals(&old.print)) {
            self.origins
                .entry(entry.path.clone())
                .or_insert(Origin { blob: Some(blob.to_string()), sample: Vec::new() });
            return None;
        }
        let reverted = saved.as_ref().is_some_and(|(_, version)| version.equals(&new.print))
            || self.origin_in_git(entry).is_some();
        let base = saved.map(|(_, version)| version).unwrap_or_default();
        let (unsaved, kept) = (old.print.without(&base), new.print.without(&base));
        // What the task has added since is its own to remove, as long as the user's lines stay.
        let keeps_users_lines = new.print.has_all(&origin.sample);
        if !self.provenance.ledger().wrote(&entry.path) {
            origin.sample = unsaved.sample();
        }
        let stays = match reverted {
            true => {
                new.print.equals(&old.print)
                    || unsaved.lines.pieces() > 0 && unsaved.lines.without(&kept.lines).pieces() == 0
            }
            false => keeps_users_lines || is_edit(&old, &new, &unsaved, &kept, is_moved_in),
        };
        if stays && entry.file(Side::After).is_some() {
            self.origins.entry(entry.path.clone()).or_insert(origin);
            return None;
        }
        // Work that only removed or reordered lines has no lines of its own, so the whole file must survive.
        let lines = if unsaved.lines.pieces() == 0 { old.print.lines } else { unsaved.lines };
        Some(Endangered { entry, origin, unsaved_bytes: lines.bytes(), missing: lines.without(&kept.lines) })
    }

    /// Whether git can afterwards restore the old file, or all in it that is the user's.
    fn is_restorable(&mut self, entry: &Entry, origin: &Origin) -> bool {
        let Some(tracked) = self.repositories.of(&entry.path, Side::After) else { return false };
        let size = entry.before.as_ref().map_or(0, |old| old.node.size);
        let restores = |blob: ObjectId| tracked.git.can_restore(blob, size, &tracked.path);
        let recorded = origin.blob.as_ref().and_then(|hex| ObjectId::from_hex(hex.as_bytes()).ok());
        let restorable = recorded.is_some_and(restores)
            || self
                .blob_id(entry, Side::Before, &tracked)
                .filter(|blob| Some(*blob) != recorded)
                .is_some_and(restores)
            || is_in_large_file_storage(entry, &tracked);
        let keeper = &tracked.git.location.common;
        let is_own = self.provenance.ledger().wrote(keeper) || !keeper.exists();
        // From now on a repository that the task made holds something of the user's.
        if restorable && is_own && !self.marks.iter().any(|mark| mark.path == *keeper) {
            self.marks.push(NewMark { path: keeper.clone(), digest: None, origin: Some(Origin::default()) });
        }
        restorable
    }

    /// The version of the file at `HEAD`, if git can still restore that afterwards.
    fn saved(&self, entry: &Entry) -> Option<(ObjectId, Print)> {
        let (before, after) = (
            self.repositories.of(&entry.path, Side::Before)?,
            self.repositories.of(&entry.path, Side::After)?,
        );
        let blob = before.git.at_head(&before.path)?;
        let content = before.git.blob(blob)?;
        let size = content.len() as u64;
        after
            .git
            .can_restore(blob, size, &after.path)
            .then(|| (blob, Print::of(&content[..], size, sampling(entry))))
    }

    /// Git may store the file with other line endings, so that spelling is tried too.
    fn blob_id(&self, entry: &Entry, side: Side, tracked: &Tracked<'_>) -> Option<ObjectId> {
        let size =
            entry.file(side).filter(|state| state.node.digest.is_some() && state.node.size > 0)?.node.size;
        let Some(bytes) = self.bytes(entry, side) else {
            return tracked.git.blob_id(self.open(entry, side)?, size);
        };
        let id = |content: &[u8]| tracked.git.blob_id(content, content.len() as u64);
        let unix = || {
            str::from_utf8(&bytes)
                .ok()
                .filter(|text| text.contains("\r\n"))
                .map(|text| text.replace("\r\n", "\n"))
        };
        unix()
            .and_then(|text| id(text.as_bytes()))
            .filter(|id| tracked.git.holder(*id).is_some())
            .or_else(|| id(&bytes))
    }

    fn bytes(&self, entry: &Entry, side: Side) -> Option<Vec<u8>> {
        let size = entry.file(side).map(|state| state.node.size).filter(|size| *size <= WHOLE_BYTES_MAX)?;
        let mut bytes = Vec::with_capacity(size as usize);
        self.open(entry, side)?.take(WHOLE_BYTES_MAX).read_to_end(&mut bytes).ok().map(|_| bytes)
    }

    fn content(&self, entry: &Entry, side: Side) -> Content {
        Content { bytes: self.bytes(entry, side), print: self.print(entry, side, sampling(entry)) }
    }
}

fn sampling(entry: &Entry) -> impl Fn(u64) -> bool {
    let size = |side| entry.file(side).map_or(0, |state| state.node.size);
    likeness::sampling(size(Side::Before).max(size(Side::After) / 8))
}

fn is_edit(old: &Content, new: &Content, unsaved: &Print, kept: &Print, is_moved_in: bool) -> bool {
    // Another file moved on top is no edit of this one, however alike the two are.
    let small = old.bytes.as_deref().zip(new.bytes.as_deref()).filter(|_| !is_moved_in);
    let file_stays =
        || old.print.mostly_in(&new.print) || small.is_some_and(|(old, new)| likeness::keeps_edges(old, new));
    unsaved.mostly_in(kept)
        || (unsaved.lines.pieces() < SUBSTANTIAL_LINES && file_stays())
        || small.is_some_and(|(old, new)| likeness::is_one_replacement(old, new))
}

/// Git LFS commits a pointer that names the content by its SHA-256 hash.
fn is_in_large_file_storage(entry: &Entry, tracked: &Tracked<'_>) -> bool {
    let Some(hex) = entry.before.as_ref().and_then(|old| old.node.digest).map(|digest| digest.to_string())
    else {
        return false;
    };
    tracked.git.location.common.join("lfs/objects").join(&hex[..2]).join(&hex[2..4]).join(&hex).is_file()
}
