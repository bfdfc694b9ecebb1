//! The copies that a committed change leaves in its directory. None is believed before its hash is checked.
//!
//! `old/SLOT` is what it displaced. `new/SLOT` is a text that it wrote, from which a merge can tell later edits.
//! `old` is the very inode, so a program that had it open goes on writing there. `still/SLOT` is then a real copy.

use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use verisim_gate::{Digest, NodeKind};

use crate::copy;
use crate::entry::{Entry, Keep, Side};
use crate::error::{Context, Error};
use crate::hasher::digest_of;
use crate::removal::remove_tree;
use crate::staged::{MANIFEST, OLD, Staged};
use crate::state::{self, State};
use crate::tree::{Place, Tree};

const NEW: &str = "new";
pub(crate) const STILL: &str = "still";
/// Larger files are not merged.
pub(crate) const MERGED_BYTES_MAX: u64 = 4 << 20;

/// Where copies go when they leave their change's directory.
pub trait Vault {
    /// The content with this hash, if it is there and whole.
    fn read(&self, digest: Digest) -> Option<Vec<u8>>;
}

/// One version of one path, of which a committed change may have a copy.
#[derive(Clone, Copy, Debug)]
pub struct StoredCopy<'a> {
    change: &'a Staged,
    entry: &'a Entry,
    side: Side,
    state: &'a State,
}

impl Staged {
    /// What the change displaced, and what it put in place of a small file.
    pub fn copies(&self) -> impl Iterator<Item = StoredCopy<'_>> {
        self.entries.iter().flat_map(|entry| {
            let old = entry
                .stored(Side::Before)
                .map(|state| (Side::Before, state));
            let new = merge_base(entry).map(|state| (Side::After, state));
            old.into_iter().chain(new).map(|(side, state)| StoredCopy {
                change: self,
                entry,
                side,
                state,
            })
        })
    }

    /// Copies the `wanted` texts that this committed change has just rewritten. Without one, only a merge fails.
    pub fn keep_merge_bases(&self, wanted: impl Fn(&Path) -> bool) {
        let (Ok(real), Ok(store)) = (Tree::real(), self.store()) else {
            return;
        };
        for entry in &self.entries {
            // A merge would need the old version too, of which such a file leaves no copy.
            let has_only_grown = entry.is_large_and_grows()
                && places_of(&self.directory, Side::Before, entry.slot).is_empty();
            if merge_base(entry).is_some() && !has_only_grown && wanted(&entry.path) {
                let _ = keep_merge_base(&real, &store, entry);
            }
        }
    }

    /// Removes the manifest, which is stored elsewhere now, and the directory too unless a copy is left in it.
    ///
    /// # Errors
    /// If the file system refuses.
    pub fn clear_directory(&self) -> Result<(), Error> {
        let is_left = |copy: &StoredCopy<'_>| {
            copy.side == Side::Before && copy.size() > 0 && copy.allocated_bytes().is_some()
        };
        let mut doomed = vec![self.directory.clone()];
        if self.copies().any(|copy| is_left(&copy)) {
            doomed = vec![self.directory.join(NEW), self.directory.join(MANIFEST)];
        }
        for path in doomed {
            remove_tree(&path).doing("remove", &path)?;
        }
        Ok(())
    }

    /// Stops keeping the versions of the `chosen` paths.
    pub fn let_go(&mut self, chosen: impl Fn(&Path) -> bool) {
        for entry in self.entries.iter_mut().filter(|entry| chosen(&entry.path)) {
            entry.keep = Keep::No;
        }
    }

    /// The file or link with `digest` that this change displaces from `path` or writes there, if it is still stored.
    pub fn stored_content(
        &self,
        path: &Path,
        digest: Digest,
        bytes_max: u64,
        vault: &dyn Vault,
    ) -> Option<Vec<u8>> {
        let entry = self.entry(path)?;
        let is_it = |(_, state): &(Side, &State)| {
            state.node.digest == Some(digest) && state.node.size <= bytes_max
        };
        let sides = [Side::Before, Side::After].into_iter();
        let (side, state) = sides
            .filter_map(|side| Some((side, entry.stored(side)?)))
            .find(is_it)?;
        if state.node.size == 0 {
            return Some(Vec::new());
        }
        let mut places = places_of(&self.directory, side, entry.slot);
        places.extend(
            self.store()
                .ok()
                .and_then(|store| self.new_place(&store, entry).ok()),
        );
        let mut loose = places.iter().filter_map(|place| read_checked(place, state));
        loose.next().or_else(|| vault.read(digest))
    }
}

impl<'a> StoredCopy<'a> {
    /// The path that had it.
    pub fn path(&self) -> &'a Path {
        &self.entry.path
    }

    /// `None` for what has no content, could not be read, or is mostly holes.
    pub fn digest(&self) -> Option<Digest> {
        self.state.node.digest
    }

    /// Its length.
    pub fn size(&self) -> u64 {
        self.state.node.size
    }

    /// Whether the change displaced it. Otherwise the change wrote it.
    pub fn is_displaced(&self) -> bool {
        self.side == Side::Before
    }

    /// Makes it anew from the real file at its path.
    ///
    /// # Errors
    /// If that has other content.
    pub fn mend_from_tree(&self) -> io::Result<()> {
        let real = Tree::real()?.place(self.path())?;
        if self.digest().is_none() || !begins_as(&real, self.state) {
            return Err(io::ErrorKind::NotFound.into());
        }
        self.remove()?;
        std::fs::create_dir_all(self.change.directory.join(OLD))?;
        let place = Tree::open(&self.change.directory)?.place(&name_in(OLD, self.entry.slot))?;
        copy::copy(&real, &place, self.state)?;
        copy::sync(&place)
    }

    /// Whether it is a version of the user's.
    pub fn keep(&self) -> Keep {
        match self.side {
            Side::Before => self.entry.keep,
            Side::After => Keep::No,
        }
    }

    /// The disk space that it takes in the change's directory, if it is there.
    pub fn allocated_bytes(&self) -> Option<u64> {
        let sizes = self
            .names()
            .filter_map(|name| std::fs::symlink_metadata(name).ok());
        sizes
            .map(|info| info.blocks() * 512 / info.nlink().max(1))
            .reduce(|a, b| a + b)
    }

    /// Its content, if that is in the change's directory and whole, and no program was writing to it.
    pub fn read_settled(&self) -> Option<Vec<u8>> {
        match &self.places()[..] {
            [only] => read_checked(only, self.state),
            _ => None,
        }
    }

    /// Whether the change's directory has it whole, if with more at its end. It is read in constant memory.
    pub fn is_whole(&self) -> bool {
        self.places()
            .iter()
            .any(|place| begins_as(place, self.state))
    }

    /// Takes it out of the change's directory, if it is there.
    ///
    /// # Errors
    /// If the file system refuses.
    pub fn remove(&self) -> io::Result<()> {
        for name in self.names() {
            match std::fs::remove_file(name) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn names(&self) -> impl Iterator<Item = PathBuf> {
        let is_kept = !self.keep().is_no();
        let names = names_of(self.side, self.entry.slot).take(if is_kept { 2 } else { 1 });
        names.map(|name| self.change.directory.join(name))
    }

    fn places(&self) -> Vec<Place> {
        places_of(&self.change.directory, self.side, self.entry.slot)
    }
}

/// The copies that exist.
pub(crate) fn places_of(directory: &Path, side: Side, slot: usize) -> Vec<Place> {
    let Ok(store) = Tree::open(directory) else {
        return Vec::new();
    };
    let places = names_of(side, slot).filter_map(|name| store.place(&name).ok());
    places.filter(|place| place.stat().is_ok()).collect()
}

/// The content of a file or link, if it is what `state` says.
pub(crate) fn read_checked(place: &Place, state: &State) -> Option<Vec<u8>> {
    let digest = state.node.digest?;
    let mut content = Vec::new();
    if state.node.kind == NodeKind::Symlink {
        content = place.link_target().ok()?;
    } else {
        let file = copy::open_stored(place).ok()?;
        content
            .try_reserve_exact(usize::try_from(state.node.size).ok()?)
            .ok()?;
        file.take(state.node.size.saturating_add(1))
            .read_to_end(&mut content)
            .ok()?;
    }
    (digest_of(&content) == digest).then_some(content)
}

/// A program that had a file open when it was displaced may have gone on appending to it.
pub(crate) fn begins_as(place: &Place, state: &State) -> bool {
    let Ok(info) = place.stat() else {
        return false;
    };
    let found = State::glance(&info).node;
    let wanted = state.node;
    if found.kind != wanted.kind || found.size < wanted.size {
        return false;
    }
    match wanted.digest {
        None => true,
        Some(_) if wanted.kind == NodeKind::Symlink => read_checked(place, state).is_some(),
        Some(digest) => copy::open_stored(place)
            .and_then(|file| state::hash(file.take(wanted.size), wanted.size))
            .is_ok_and(|start| start == digest),
    }
}

pub(crate) fn is_text(content: &[u8]) -> bool {
    !content.contains(&0)
}

fn names_of(side: Side, slot: usize) -> impl Iterator<Item = PathBuf> {
    let directories: &[&str] = match side {
        Side::Before => &[OLD, STILL],
        Side::After => &[NEW],
    };
    directories
        .iter()
        .map(move |directory| name_in(directory, slot))
}

pub(crate) fn name_in(directory: &str, slot: usize) -> PathBuf {
    Path::new(directory).join(slot.to_string())
}

fn merge_base(entry: &Entry) -> Option<&State> {
    let old = entry.file(Side::Before)?.node;
    let new = entry.file(Side::After)?;
    let is_small = old.size.max(new.node.size) <= MERGED_BYTES_MAX;
    (is_small && old.digest != new.node.digest).then_some(new)
}

fn keep_merge_base(real: &Tree, store: &Tree, entry: &Entry) -> io::Result<()> {
    let mut content = Vec::with_capacity(entry.size(Side::After) as usize + 1);
    let file = real.place(&entry.path)?.open()?;
    file.take(MERGED_BYTES_MAX).read_to_end(&mut content)?;
    if !is_text(&content) {
        return Ok(());
    }
    store.make_directories(Path::new(NEW))?;
    let place = store.place(&name_in(NEW, entry.slot))?;
    place
        .open_with(OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?
        .write_all(&content)
}
