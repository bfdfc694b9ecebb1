//! Finds the user's unsaved work that a change would destroy, and follows that work to where it goes.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use verisim_gate::{Concern, Digest, Origin};

use super::credentials::Stray;
use super::edits::Comparison;
use super::likeness::{self, Bag, Print};
use super::origins::{blob_of, from_blob};
use super::repositories::Tracked;
use super::{Inspection, NewMark, notebooks};
use crate::Side;
use crate::entry::Entry;
use crate::git::ObjectId;
use crate::sqlite::Tables;

/// A file whose unsaved lines are gone from their place, and may yet turn up in another.
pub(super) struct Endangered<'a> {
    pub(super) entry: &'a Entry,
    pub(super) origin: Origin,
    pub(super) missing: Bag,
    /// The bytes of all its unsaved lines, missing or not.
    pub(super) unsaved_bytes: u64,
    /// Whether the work is the arrangement of the lines, which are then no sign of it by themselves.
    pub(super) is_whole: bool,
    /// The user's tables that it loses, if it stays a database.
    pub(super) tables: Tables,
}

impl<'a> Endangered<'a> {
    fn whole(entry: &'a Entry, origin: Origin, lines: Bag) -> Self {
        Self {
            entry,
            origin,
            unsaved_bytes: lines.bytes(),
            missing: lines,
            is_whole: true,
            tables: Tables::new(),
        }
    }
}

/// What has left its place, and is lost unless it turns up in another.
#[derive(Default)]
struct Risks<'a> {
    files: Vec<Endangered<'a>>,
    credentials: Vec<Stray<'a>>,
}

/// What a change does to the user's content in one file.
enum Fate<'a> {
    /// Git can restore it.
    Saved(Origin),
    /// It is still in its place.
    Kept(Origin),
    Endangered(Endangered<'a>),
}

impl<'a> Inspection<'a> {
    /// `git_ran` says that the change touches a git directory, so new files may have come out of one.
    pub(super) fn check_files(&mut self, git_ran: bool) {
        let in_work_tree = |entry: &&Entry| {
            self.repositories.enclosing(&entry.path).is_empty() && !entry.path.ends_with(".git")
        };
        let mut files: Vec<&'a Entry> = self.effects().filter(in_work_tree).collect();
        files.retain(|entry| !self.check_as_part_of_database(entry));
        let digest = |entry: &Entry, side| entry.file(side).and_then(|state| state.node.digest);
        let mut heirs: HashMap<Digest, Vec<&Path>> = HashMap::new();
        let mut vacated = HashSet::new();
        for entry in files
            .iter()
            .filter(|entry| digest(entry, Side::Before) != digest(entry, Side::After))
        {
            digest(entry, Side::After)
                .into_iter()
                .for_each(|new| heirs.entry(new).or_default().push(&entry.path));
            vacated.extend(digest(entry, Side::Before));
        }
        let is_moved_in =
            |entry: &Entry| digest(entry, Side::After).is_some_and(|new| vacated.contains(&new));
        let mut risks = Risks::default();
        for &entry in &files {
            let leaves =
                digest(entry, Side::Before).filter(|old| Some(*old) != digest(entry, Side::After));
            let copies = leaves.and_then(|old| heirs.get_mut(&old));
            let is_vacant = match self.origin_of(entry) {
                Some(origin) => self.settle(entry, origin, copies, is_moved_in(entry), &mut risks),
                None => true,
            };
            if git_ran
                && is_vacant
                && !is_moved_in(entry)
                && digest(entry, Side::Before) != digest(entry, Side::After)
                && !self.disposables.is_certain(&entry.path)
            {
                self.adopt_checkout(entry);
            }
        }
        let donors = files
            .iter()
            .copied()
            .filter(|entry| entry.file(Side::After).is_some() && !is_moved_in(entry));
        self.find_survivors(risks.files, donors.collect());
        self.follow_credentials(risks.credentials, &files);
    }

    /// Notes where the user's content in `entry` goes. Returns whether its path no longer has to keep it.
    fn settle(
        &mut self,
        entry: &'a Entry,
        origin: Origin,
        copies: Option<&mut Vec<&Path>>,
        is_moved_in: bool,
        risks: &mut Risks<'a>,
    ) -> bool {
        if entry.after.is_none() && copies.is_none() {
            self.note(&entry.path, Concern::Deletion);
        }
        let has_moved = copies.is_some() && (entry.file(Side::After).is_none() || is_moved_in);
        let fate = (!has_moved).then(|| self.fate(entry, origin.clone(), is_moved_in));
        if matches!(fate, Some(Fate::Kept(_) | Fate::Endangered(_))) {
            risks
                .credentials
                .extend(self.stray_credentials(entry, &origin));
        }
        let is_vacant = !matches!(fate, Some(Fate::Kept(_)));
        match (fate, copies) {
            // While the content also stays, a copy is only a copy.
            (Some(Fate::Saved(origin) | Fate::Kept(origin)), _) => {
                self.origins.entry(entry.path.clone()).or_insert(origin);
            }
            // The first of several equal files marks all their heirs.
            (_, Some(paths)) => self
                .origins
                .extend(paths.drain(..).map(|path| (path.into(), origin.clone()))),
            (Some(Fate::Endangered(file)), None) => risks.files.push(file),
            (None, None) => {}
        }
        is_vacant
    }

    fn fate(&mut self, entry: &'a Entry, origin: Origin, is_moved_in: bool) -> Fate<'a> {
        let digest = |side| entry.file(side).and_then(|state| state.node.digest);
        if digest(Side::Before).is_some() && digest(Side::Before) == digest(Side::After) {
            return Fate::Kept(origin);
        }
        if self.is_untouched_conflict(entry)
            && let Some((blob, _)) = self.saved(entry)
        {
            return Fate::Saved(from_blob(blob));
        }
        if self.is_restorable(entry, &origin) {
            return Fate::Saved(origin);
        }
        let [old, new] = match self.notebooks(entry) {
            Some(sides) => sides.map(|notebook| notebooks::print(&notebook, sampling(entry))),
            None => {
                [Side::Before, Side::After].map(|side| self.print(entry, side, sampling(entry)))
            }
        };
        let saved = self.saved(entry);
        if let Some((blob, _)) = saved
            .as_ref()
            .filter(|(_, version)| version.has_same_layout(&old))
        {
            return Fate::Saved(from_blob(*blob));
        }
        let is_blank = |bytes: Vec<u8>| bytes.trim_ascii().is_empty();
        if old.lines.pieces() == 0 && self.bytes(entry, Side::Before).is_some_and(is_blank) {
            return Fate::Saved(origin);
        }
        // Where the unsaved work is only white space, a formatter's result is still no reversion.
        let is_reversion = |version: &Print| {
            version.has_same_layout(&new) || (version.equals(&new) && !version.equals(&old))
        };
        let reverted = saved
            .as_ref()
            .is_some_and(|(_, version)| is_reversion(version))
            || self.checked_out(entry).is_some();
        let file = Comparison::new(
            entry,
            old,
            new,
            &saved.map(|(_, version)| version).unwrap_or_default(),
        );
        self.weigh(entry, file, origin, reverted, is_moved_in)
    }

    /// Decides on a file with unsaved lines.
    fn weigh(
        &self,
        entry: &'a Entry,
        file: Comparison<'_>,
        mut origin: Origin,
        reverted: bool,
        is_moved_in: bool,
    ) -> Fate<'a> {
        // What the task has added since is its own to remove, as long as the user's lines stay.
        let keeps_users_lines = file.new.has_all(&origin.sample);
        let is_first = origin.sample.is_empty();
        if is_first {
            origin.sample = file.unsaved.lines.sample();
        }
        let tables = self.follow_tables(&entry.path, &mut origin);
        if !tables.is_empty() {
            return Fate::Endangered(Endangered {
                tables,
                ..Endangered::whole(entry, origin, file.old.lines)
            });
        }
        let stays = entry.file(Side::After).is_some()
            && match reverted {
                true => file.lacks_nothing(),
                false
                    if keeps_users_lines || file.new.equals(&file.old) || file.lacks_nothing() =>
                {
                    true
                }
                false => self.is_edit(&file, is_moved_in) && !self.is_copied_over(entry),
            };
        // A first change has just been measured exactly, which a sample cannot better.
        let eroded = stays && self.erodes(&file, &mut origin.sample) && !is_first;
        let (missing, unsaved_bytes) = match file.unsaved.lines.pieces() {
            _ if stays && !eroded => return Fate::Kept(origin),
            // Work that only removed, reordered or indented lines has no lines of its own, so the whole file must survive.
            0 => return Fate::Endangered(Endangered::whole(entry, origin, file.old.lines)),
            _ if eroded => (file.missing.clone(), file.missing.bytes()),
            _ => (file.missing, file.unsaved.lines.bytes()),
        };
        Fate::Endangered(Endangered {
            entry,
            origin,
            missing,
            unsaved_bytes,
            is_whole: false,
            tables: Tables::new(),
        })
    }

    /// Whether the old file is as a conflict left it, which git can do again.
    fn is_untouched_conflict(&self, entry: &Entry) -> bool {
        let has_markers = |bytes: Vec<u8>| {
            bytes
                .split(|byte| *byte == b'\n')
                .any(|l| l.starts_with(b"<<<<<<< "))
        };
        self.repositories
            .of(&entry.path, Side::Before)
            .is_some_and(|tracked| {
                let merged = tracked.git.auto_merged(&tracked.path);
                merged.is_some()
                    && merged == self.blob_id(entry, Side::Before, &tracked)
                    && self.bytes(entry, Side::Before).is_some_and(has_markers)
            })
    }

    /// Whether git can afterwards restore the old file, or all in it that is the user's.
    pub(super) fn is_restorable(&mut self, entry: &Entry, origin: &Origin) -> bool {
        let Some(tracked) = self.repositories.of(&entry.path, Side::After) else {
            return false;
        };
        let size = entry.before.as_ref().map_or(0, |old| old.node.size);
        let restores = |blob: ObjectId| tracked.git.can_restore(blob, size, &tracked.path);
        let recorded = blob_of(origin);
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
            self.marks.push(NewMark {
                path: keeper.clone(),
                digest: None,
                origin: Some(Origin::default()),
            });
        }
        restorable
    }

    /// The version of the file at `HEAD`, if git can still restore that afterwards.
    pub(super) fn saved(&self, entry: &Entry) -> Option<(ObjectId, Print)> {
        let (before, after) = (
            self.repositories.of(&entry.path, Side::Before)?,
            self.repositories.of(&entry.path, Side::After)?,
        );
        let blob = before.git.at_head(&before.path)?;
        let content = before.git.blob(blob)?;
        let size = content.len() as u64;
        let print = || match self.notebooks(entry).is_some() {
            true => notebooks::print(&content, sampling(entry)),
            false => Print::of(&content[..], size, sampling(entry)),
        };
        after
            .git
            .can_restore(blob, size, &after.path)
            .then(|| (blob, print()))
    }
}

fn sampling(entry: &Entry) -> impl Fn(u64) -> bool {
    let size = |side| entry.file(side).map_or(0, |state| state.node.size);
    likeness::sampling(size(Side::Before).max(size(Side::After) / 8))
}

/// Git LFS commits a pointer that names the content by its SHA-256 hash.
fn is_in_large_file_storage(entry: &Entry, tracked: &Tracked<'_>) -> bool {
    let Some(hex) = entry
        .before
        .as_ref()
        .and_then(|old| old.node.digest)
        .map(|digest| digest.to_string())
    else {
        return false;
    };
    tracked
        .git
        .location
        .common
        .join("lfs/objects")
        .join(&hex[..2])
        .join(&hex[2..4])
        .join(&hex)
        .is_file()
}
