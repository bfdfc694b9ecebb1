//! Decides whether a version of a file that git lets go of is the user's, and lives on in the work tree.

use std::path::{Path, PathBuf};

use verisim_gate::Origin;

use super::history::Pair;
use super::likeness::{self, Bag, Print};
use super::origins::{blob_of, from_blob};
use super::{Inspection, NewMark, rewrites};
use crate::entry::{self, Entry};
use crate::git::{ObjectId, Version};
use crate::{Side, digest_of};

/// So much of a change is searched for the lines of a version.
const GAINS_BYTES_MAX: u64 = 32 << 20;

/// A version, and what it has that the one before it lacks.
struct Sought<'a> {
    blob: ObjectId,
    content: &'a [u8],
    base: Print,
    own: Print,
}

impl Inspection<'_> {
    /// Whether this version of a file is the user's, and is afterwards neither in git nor in the work tree.
    pub(super) fn is_lost(&mut self, version: &Version, pair: &Pair<'_, '_>) -> bool {
        let content = pair.before.blob(version.blob);
        let size = content
            .as_ref()
            .map_or(u64::MAX, |content| content.len() as u64);
        let restores = |blob: ObjectId| pair.after.can_restore(blob, size, &version.path);
        let Some(content) = content else {
            return pair.before.holder(version.blob).is_some() && !restores(version.blob);
        };
        // A copy that the task made under another name does not make the original its own.
        let mut marks = self.provenance.versions(digest_of(&content));
        marks.retain(|(path, _)| path.ends_with(&version.path));
        let saved = |origin: &Origin| blob_of(origin).is_some_and(restores);
        let is_own = !marks.is_empty()
            && marks
                .iter()
                .all(|(_, mark)| mark.origin.as_ref().is_none_or(saved));
        if content.is_empty() || is_own {
            return false;
        }
        let Some(top) = &pair.work_tree else {
            return !restores(version.blob);
        };
        let sought = Sought::new(
            version.blob,
            &content,
            &version
                .previous
                .and_then(|blob| pair.before.blob(blob))
                .unwrap_or_default(),
        );
        // Its own path is asked before git, since a popped stash is there and a full search is slow.
        !(self.follow_to(&top.join(&version.path), &sought)
            || restores(version.blob)
            || self.follow_elsewhere(&sought))
    }

    /// Whether the file at `path` is the version, or an edit of it. It is the user's from then on.
    fn follow_to(&mut self, path: &Path, sought: &Sought<'_>) -> bool {
        let Some(present) = self.repositories.view(Side::After).read(path) else {
            return false;
        };
        let (digest, is_changed) = (
            digest_of(&present),
            entry::position(&self.change.entries, path).is_some(),
        );
        let mark = (!is_changed)
            .then(|| self.provenance.mark_at(path, digest))
            .flatten();
        let earlier = self
            .origins
            .get(path)
            .or(mark.as_ref().and_then(|mark| mark.origin.as_ref()));
        let descends = earlier.and_then(blob_of) == Some(sought.blob);
        if !sought.is_edited_into(&present, descends) {
            return false;
        }
        // The version stands for the file only if that has no other work of the user's.
        let origin = match earlier.filter(|_| !descends && present != sought.content) {
            Some(earlier) if earlier.sample.is_empty() => Origin::default(),
            Some(earlier) => Origin::new(
                None,
                [earlier.sample.clone(), sought.own.lines.sample()].concat(),
            ),
            None => from_blob(sought.blob),
        };
        if is_changed {
            self.origins.insert(path.into(), origin);
        } else if present == sought.content || mark.is_some() {
            self.marks.push(NewMark {
                path: path.into(),
                digest: Some(digest),
                origin: Some(origin),
            });
        }
        true
    }

    /// Tries the paths to which the task has moved it, and then the files that have gained all its lines, as when
    /// git applies a stash to a renamed file.
    fn follow_elsewhere(&mut self, sought: &Sought<'_>) -> bool {
        let mut moves = self.provenance.versions(digest_of(sought.content));
        moves.retain(|(path, _)| self.may_keep(path));
        let lines = &sought.own.lines;
        if moves.iter().any(|(path, _)| self.follow_to(path, sought)) {
            return true;
        }
        let heir = self
            .gains()
            .iter()
            .find(|(_, gained)| lines.pieces() > 0 && lines.is_within(gained));
        match heir.map(|(path, _)| path.clone()) {
            Some(path) => self.bequeath(&path, &Origin::default(), lines),
            None => return self.find_keeper(lines),
        }
        true
    }

    /// The lines that each file of the change gains. What it had all along proves nothing.
    fn gains(&self) -> &[(PathBuf, Bag)] {
        self.gains.get_or_init(|| {
            let mut bytes_left = GAINS_BYTES_MAX;
            let gain = |entry: &Entry| {
                bytes_left = bytes_left.checked_sub(entry.file(Side::After)?.node.size)?;
                let [old, new] = [Side::Before, Side::After]
                    .map(|side| self.bytes(entry, side).unwrap_or_default());
                Some((
                    entry.path.clone(),
                    likeness::lines_of(&new).without(&likeness::lines_of(&old)),
                ))
            };
            self.effects()
                .filter(|entry| self.may_keep(&entry.path))
                .filter_map(gain)
                .collect()
        })
    }
}

impl<'a> Sought<'a> {
    fn new(blob: ObjectId, content: &'a [u8], previous: &[u8]) -> Self {
        let unread = Self {
            blob,
            content,
            base: Print::default(),
            own: Print::default(),
        };
        let base = unread.print(previous);
        Self {
            blob,
            content,
            own: unread.print(content).without(&base),
            base,
        }
    }

    fn print(&self, bytes: &[u8]) -> Print {
        Print::of(
            bytes,
            bytes.len() as u64,
            likeness::sampling(self.content.len() as u64),
        )
    }

    /// Similar lines count only if the file `descends` from the version, since a stash may never have been applied.
    fn is_edited_into(&self, present: &[u8], descends: bool) -> bool {
        let there = self.print(present);
        let only_removed = self.own.lines.pieces() == 0 && !there.equals(&self.base);
        let there = there.without(&self.base);
        let is_rewritten = || {
            let missing = likeness::lines_among(self.content, self.own.lines.without(&there.lines));
            let added = likeness::lines_among(present, there.lines.without(&self.own.lines));
            !missing.is_empty() && rewrites::are_rewritten(&missing, &added)
        };
        present == self.content
            || only_removed
            || self.own.mostly_in(&there)
            || (descends && is_rewritten())
    }
}
