//! Files that the task wrote in earlier commands, and that may keep what a change takes from another.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use verisim_gate::Digest;

use super::likeness::{self, Bag};
use super::origins::blob_of;
use super::{Inspection, NewMark};
use crate::{Side, entry};

/// The newest files are read, up to this many and this much in all.
const FILES_MAX: usize = 64;
const BYTES_MAX: u64 = 8 << 20;
/// Fewer lines may be in another file by chance.
const LINES_MIN: u64 = 3;

pub(super) struct Keeper {
    pub(super) path: PathBuf,
    digest: Digest,
    /// The lines that the task has put there.
    gains: Bag,
}

impl Inspection<'_> {
    /// Whether one recent file has gained every one of `lines`, as when code is moved in two steps. It becomes the user's.
    pub(super) fn find_keeper(&mut self, lines: &Bag) -> bool {
        let has_all = |keeper: &&Keeper| lines.is_within(&keeper.gains);
        let found = (lines.pieces() >= LINES_MIN)
            .then(|| self.keepers().iter().find(has_all))
            .flatten();
        let Some((path, digest)) = found.map(|keeper| (keeper.path.clone(), keeper.digest)) else {
            return false;
        };
        self.entrust(path, digest, lines);
        true
    }

    /// Makes `lines` the user's in a file that the change leaves alone, if the task could delete that as its own.
    pub(super) fn entrust(&mut self, path: PathBuf, digest: Digest, lines: &Bag) {
        let Some(mark) = self.provenance.mark_at(&path, digest) else {
            return;
        };
        let earlier = self
            .marks
            .iter()
            .position(|mark| mark.path == path)
            .map(|at| self.marks.remove(at));
        let mut origin = earlier
            .and_then(|mark| mark.origin)
            .or(mark.origin)
            .unwrap_or_default();
        origin.blob = None;
        origin.sample.extend(lines.sample());
        self.marks.push(NewMark {
            path,
            digest: Some(digest),
            origin: Some(origin),
        });
    }

    /// Whether `path` is inside, and this change leaves it alone.
    pub(super) fn is_lasting(&self, path: &Path) -> bool {
        entry::position(&self.change.entries, path).is_none()
            && self.is_inside(path)
            && path.symlink_metadata().is_ok_and(|info| info.is_file())
    }

    /// What is in git's directory or in build output is not kept for long.
    pub(super) fn may_keep(&self, path: &Path) -> bool {
        self.is_inside(path)
            && path.iter().all(|name| name != ".git")
            && !self.disposables.contains(path, &self.repositories)
    }

    /// They are read only once something would otherwise be lost.
    pub(super) fn keepers(&self) -> &[Keeper] {
        self.keepers.get_or_init(|| {
            let mut paths = self.provenance.paths();
            paths.retain(|path| self.is_lasting(path));
            paths.sort_by_cached_key(|path| {
                Reverse(path.metadata().and_then(|info| info.modified()).ok())
            });
            let mut bytes_left = BYTES_MAX;
            let read = |path: PathBuf| {
                bytes_left = bytes_left.checked_sub(path.metadata().ok()?.len())?;
                let content = self.repositories.view(Side::After).read(&path)?;
                let digest = crate::digest_of(&content);
                let earlier = match self.provenance.mark_at(&path, digest)?.origin {
                    Some(origin) => blob_of(&origin)
                        .and_then(|blob| self.repositories.of(&path, Side::Before)?.git.blob(blob)),
                    None => Some(Vec::new()),
                };
                let gains = earlier
                    .map(|old| likeness::lines_of(&content).without(&likeness::lines_of(&old)));
                Some(Keeper {
                    path,
                    digest,
                    gains: gains.unwrap_or_default(),
                })
            };
            let sources = paths.into_iter().filter(|path| self.may_keep(path));
            sources.take(FILES_MAX).filter_map(read).collect()
        })
    }
}
