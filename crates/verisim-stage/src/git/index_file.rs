//! Reads an index, and the shared index that a split one builds on.
//!
//! gitoxide would look for the second beside the first, but a change may have staged only one of them.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::SystemTime;

use gix_hash::ObjectId;
use gix_index::entry::{Flags, Mode, Stat};
use gix_index::extension::Link;

use crate::state::State;
use crate::view::Outlook;

/// The entries, in the order of their paths' bytes.
pub(crate) struct IndexFile(Vec<IndexEntry>);

struct IndexEntry {
    path: Vec<u8>,
    id: ObjectId,
    mode: Mode,
    flags: Flags,
    stat: Stat,
}

impl IndexFile {
    /// `None` if it is missing or damaged, or its shared index is.
    pub(super) fn read(view: Outlook<'_>, path: &Path, hash: gix_hash::Kind) -> Option<Self> {
        let (entries, link) = decode(view, path, hash)?;
        let Some(link) = link.filter(|link| !link.shared_index_checksum.is_null()) else {
            return Some(Self(entries));
        };
        let name = format!("sharedindex.{}", link.shared_index_checksum);
        let (shared, _) = decode(view, &path.with_file_name(name), hash)?;
        Some(Self(join(shared, entries, &link)?))
    }

    /// The regular files and their blobs.
    pub(super) fn files(&self) -> impl Iterator<Item = (&Path, ObjectId)> {
        self.0
            .iter()
            .filter(|entry| entry.mode == Mode::FILE || entry.mode == Mode::FILE_EXECUTABLE)
            .map(|entry| (Path::new(OsStr::from_bytes(&entry.path)), entry.id))
    }

    /// Whether the two differ only in times and sizes, which git refreshes.
    pub(super) fn lists_the_same(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&IndexEntry, &IndexEntry)| {
            a.path == b.path && a.id == b.id && a.mode == b.mode && a.flags == b.flags
        };
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(is_same)
    }

    /// The blob of `path`, if git last saw the file with the time and size of `state`.
    pub(crate) fn blob_seen_as(&self, path: &Path, state: &State) -> Option<ObjectId> {
        let path = path.as_os_str().as_bytes();
        let position = self.0.binary_search_by(|entry| entry.path[..].cmp(path));
        let IndexEntry { id, stat, .. } = &self.0[position.ok()?];
        // The index has only the low 32 bits of each.
        let is_unchanged = stat.mtime.secs == state.modified.0 as u32
            && stat.mtime.nsecs == state.modified.1
            && stat.size == state.node.size as u32;
        is_unchanged.then_some(*id)
    }
}

fn decode(
    view: Outlook<'_>,
    path: &Path,
    hash: gix_hash::Kind,
) -> Option<(Vec<IndexEntry>, Option<Link>)> {
    let bytes = view.read(path)?;
    let time = SystemTime::UNIX_EPOCH.into();
    let (index, _) = gix_index::State::from_bytes(&bytes, time, hash, Default::default()).ok()?;
    let entries = index.entries().iter().map(|entry| IndexEntry {
        path: entry.path(&index).to_vec(),
        id: entry.id,
        mode: entry.mode,
        flags: entry.flags,
        stat: entry.stat,
    });
    Some((entries.collect(), index.link().cloned()))
}

/// The first entries of a split index replace shared ones, whose paths they take. The others are added.
fn join(mut shared: Vec<IndexEntry>, own: Vec<IndexEntry>, link: &Link) -> Option<Vec<IndexEntry>> {
    let mut own = own.into_iter();
    let mut deleted = HashSet::new();
    if let Some(bitmaps) = &link.bitmaps {
        bitmaps.replace.for_each_set_bit(|position| {
            let replaced = shared.get_mut(position)?;
            let path = std::mem::take(&mut replaced.path);
            *replaced = IndexEntry {
                path,
                ..own.next()?
            };
            Some(())
        })?;
        bitmaps.delete.for_each_set_bit(|position| {
            shared.get(position)?;
            deleted.insert(position);
            Some(())
        })?;
    }
    let mut entries: Vec<IndexEntry> = own.collect();
    for (position, entry) in shared.into_iter().enumerate() {
        if !deleted.contains(&position) {
            entries.push(entry);
        }
    }
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    Some(entries)
}
