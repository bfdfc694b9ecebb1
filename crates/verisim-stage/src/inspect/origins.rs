//! Whose content a file holds: as the ledger remembers it, or as it comes out of git.

use std::path::Path;

use verisim_gate::{Mark, Origin};

use super::repositories::Tracked;
use super::{Inspection, disposable};
use crate::Side;
use crate::entry::Entry;
use crate::git::ObjectId;

impl Inspection<'_> {
    /// Where the old file's content comes from, if it is the user's.
    pub(super) fn origin_of(&self, entry: &Entry) -> Option<Origin> {
        let size = entry
            .file(Side::Before)
            .map(|old| old.node.size)
            .filter(|size| *size > 0)?;
        let inherited = match self.provenance.ledger().mark(&entry.path) {
            Some(mark) if mark.by_this_task => Some(mark.origin.clone()?),
            Some(mark) if mark.origin.is_some() => None,
            _ if !self.is_inside(&entry.path)
                || self.disposables.contains(&entry.path, &self.repositories) =>
            {
                return None;
            }
            _ if self
                .open(entry, Side::Before)
                .is_some_and(disposable::is_compiled) =>
            {
                return None;
            }
            _ => None,
        };
        let repository = |side| self.repositories.of(&entry.path, side);
        let Some(tracked) = repository(Side::Before).or_else(|| repository(Side::After)) else {
            return Some(inherited.unwrap_or_default());
        };
        let restores = |blob: &ObjectId| tracked.git.can_restore(*blob, size, &tracked.path);
        let present = || self.blob_id(entry, Side::Before, &tracked);
        match inherited {
            None => Some(present().map(from_blob).unwrap_or_default()),
            Some(origin) if blob_of(&origin).as_ref().is_some_and(restores) => Some(origin),
            // Git lacks the user's version but has a later one, so that is the one that must stay restorable.
            Some(mut origin) => {
                origin.blob = present()
                    .filter(restores)
                    .map(|blob| blob.to_string())
                    .or(origin.blob);
                Some(origin)
            }
        }
    }

    /// The new file's blob, if git had that content before the change.
    pub(super) fn checked_out(&self, entry: &Entry) -> Option<ObjectId> {
        let size = entry.file(Side::After)?.node.size;
        let tracked = self.repositories.of(&entry.path, Side::Before)?;
        let blob = self.blob_id(entry, Side::After, &tracked)?;
        // After a checkout the new `HEAD` has it, which spares a search through all of history.
        let after = || self.repositories.of(&entry.path, Side::After);
        let is_at_head =
            || after().is_some_and(|after| after.git.at_head(&after.path) == Some(blob));
        tracked.git.holder(blob)?;
        (is_at_head() || tracked.git.can_restore(blob, size, &tracked.path)).then_some(blob)
    }

    /// What comes out of git is safe to lose only while git keeps it, unless the task had put it in.
    pub(super) fn adopt_checkout(&mut self, entry: &Entry) {
        let Some(blob) = self.checked_out(entry) else {
            return;
        };
        let digest = entry.after.as_ref().and_then(|new| new.node.digest);
        let origin = match digest.and_then(|digest| self.provenance.mark_at(&entry.path, digest)) {
            Some(mark) => mark.origin,
            None if self.is_in_own_repository(&entry.path) => None,
            None => Some(from_blob(blob)),
        };
        match origin {
            Some(origin) => self.origins.insert(entry.path.clone(), origin),
            None => self.origins.remove(&entry.path),
        };
    }

    /// Whether the task made the repository, now or earlier, and has trusted it with nothing of the user's.
    fn is_in_own_repository(&self, file: &Path) -> bool {
        self.repositories
            .work_tree(file, Side::After)
            .is_some_and(|found| {
                let (keeper, own) = (
                    &found.1.common,
                    Mark {
                        by_this_task: true,
                        origin: None,
                    },
                );
                (self.provenance.ledger().mark(keeper) == Some(&own) || !keeper.exists())
                    && !self.marks.iter().any(|mark| mark.path == *keeper)
            })
    }

    /// Git may store the file with other line endings, so that spelling is tried too.
    pub(super) fn blob_id(
        &self,
        entry: &Entry,
        side: Side,
        tracked: &Tracked<'_>,
    ) -> Option<ObjectId> {
        let size = entry
            .file(side)
            .filter(|state| state.node.digest.is_some() && state.node.size > 0)?
            .node
            .size;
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
}

pub(super) fn from_blob(blob: ObjectId) -> Origin {
    Origin::new(Some(blob.to_string()), Vec::new())
}

pub(super) fn blob_of(origin: &Origin) -> Option<ObjectId> {
    ObjectId::from_hex(origin.blob.as_ref()?.as_bytes()).ok()
}
