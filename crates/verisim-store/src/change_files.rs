//! The files of stored changes, wherever they are: in a change's directory, or packed into the archive.
//!
//! A commit only links what it displaces into its directory. Packing comes later, in batches. It writes the archive
//! before it removes anything, and readers try the directory first, so neither a kill nor a reader finds a gap.
//! Only the holder of the journal's lock may change anything here.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use verisim_gate::Digest;
use verisim_stage::{Staged, StoredCopy, Vault, allocated_bytes, remove_tree};

use crate::archive::{self, Archive, CONTENT_BYTES_MAX};
use crate::error::{Doing, Error};
use crate::files::{entries, now};

const MANIFEST: &str = "manifest";
/// A larger file is packed only with other versions of itself. Alone it is seldom worth the time.
const LONE_BYTES_MAX: u64 = 8 << 20;
/// The copies of a change that has more stay as they are, so that no command waits long.
const CHANGE_BYTES_MAX: u64 = 256 << 20;

/// The files of all stored changes.
#[derive(Debug)]
pub struct ChangeFiles {
    changes: PathBuf,
    archive_path: PathBuf,
    archive: OnceCell<Archive>,
}

/// The disk space that one change takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    /// All but the user's versions.
    pub undo_bytes: u64,
    /// The user's versions.
    pub kept_bytes: u64,
}

/// What to pack of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Its manifest and its copies.
    All,
    /// Only the user's versions.
    Kept,
}

/// What becomes of content that nothing uses, while an older version is stored as its difference from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    /// It goes when that does.
    InTime,
    /// It goes now, as a secret must.
    Purge,
}

/// The copies to pack for each path, oldest first, with the ids of their changes.
type ByPath<'a> = BTreeMap<&'a Path, Vec<(String, StoredCopy<'a>)>>;

impl ChangeFiles {
    pub(crate) fn new(root: &Path) -> Self {
        Self {
            changes: root.join("changes"),
            archive_path: root.join(archive::FILE),
            archive: OnceCell::new(),
        }
    }

    /// The change `id`, with its paths as they were when it was stored.
    pub fn load(&self, id: &str) -> Result<Staged, Error> {
        let directory = self.changes.join(id);
        let error = match Staged::load(&directory) {
            Ok(change) => return Ok(change),
            Err(error) => error,
        };
        let packed = match self.archive()? {
            Some(archive) => archive.manifest(id)?,
            None => None,
        };
        match packed {
            Some(manifest) => Ok(Staged::from_manifest(&directory, &manifest)?),
            None => Err(error.into()),
        }
    }

    /// The change `id` of the `workspace`, which may have moved since.
    pub fn load_in(&self, id: &str, workspace: &Path) -> Result<Staged, Error> {
        let mut change = self.load(id)?;
        change.set_workspace(workspace);
        Ok(change)
    }

    /// Stores the manifest of a change anew, where it is.
    pub fn save(&self, change: &Staged) -> Result<(), Error> {
        match self.archive()? {
            Some(archive) if !change.directory().join(MANIFEST).exists() => {
                archive.write(|| archive.put_manifest(&change.name(), &change.manifest()))
            }
            _ => Ok(change.save_durably()?),
        }
    }

    /// What a change takes of which nothing is packed.
    pub fn measure_loose(change: &Staged) -> Sizes {
        let total = File::open(change.directory())
            .map_or(0, |directory| allocated_bytes(directory.as_fd()));
        let kept = change.copies().filter(|copy| !copy.keep().is_no());
        let kept_bytes = kept.filter_map(|copy| copy.allocated_bytes()).sum();
        Sizes {
            undo_bytes: total.saturating_sub(kept_bytes),
            kept_bytes,
        }
    }

    /// What a change takes. Content that several changes share counts for each.
    pub fn measure(&self, change: &Staged) -> Result<Sizes, Error> {
        let mut sizes = Self::measure_loose(change);
        let Some(archive) = self.archive()? else {
            return Ok(sizes);
        };
        let kept = digests(change, |copy| !copy.keep().is_no());
        for digest in archive.used_by(&change.name()).map_err(Error::Archive)? {
            let bytes = archive
                .contents()
                .stored_bytes(digest)
                .map_err(Error::Archive)?;
            if kept.contains(&digest) {
                sizes.kept_bytes += bytes;
            } else {
                sizes.undo_bytes += bytes;
            }
        }
        Ok(sizes)
    }

    /// Moves `changes`, oldest first, into the archive. A copy that is huge, or not as it was recorded, stays.
    /// Returns the other changes that take less space afterwards.
    pub fn pack(&self, changes: &[Staged], packing: Packing) -> Result<BTreeSet<String>, Error> {
        let archive = self.open_archive()?;
        let mut packed = Vec::new();
        let mut shrunk = BTreeSet::new();
        archive.write(|| {
            for (path, copies) in to_pack(changes, packing) {
                pack_path(archive, path, copies, &mut packed, &mut shrunk)?;
            }
            for change in changes.iter().filter(|_| packing == Packing::All) {
                archive.put_manifest(&change.name(), &change.manifest())?;
            }
            Ok(())
        })?;
        for copy in packed {
            copy.remove().doing("remove the copy of", copy.path())?;
        }
        for change in changes {
            shrunk.remove(&change.name());
            if packing == Packing::All {
                change.clear_directory()?;
            }
        }
        Ok(shrunk)
    }

    /// Removes the `doomed` copies of each change.
    pub fn remove_copies(
        &self,
        changes: &[Staged],
        doomed: impl Fn(&StoredCopy<'_>) -> bool,
        removal: Removal,
    ) -> Result<(), Error> {
        let all_doomed = || changes.iter().flat_map(Staged::copies).filter(&doomed);
        for copy in all_doomed() {
            copy.remove().doing("remove the copy of", copy.path())?;
        }
        let Some(archive) = self.archive()? else {
            return Ok(());
        };
        archive.write(|| {
            for change in changes {
                archive.release(&change.name(), &digests(change, |copy| !doomed(copy)))?;
            }
            // Afterwards, since most have gone by then with all that depended on them.
            for digest in all_doomed().filter_map(|copy| copy.digest()) {
                if removal == Removal::Purge {
                    archive.contents().purge(digest)?;
                }
            }
            Ok(())
        })
    }

    /// Removes all of the changes with these ids.
    pub fn remove(&self, ids: &[&str]) -> Result<(), Error> {
        for id in ids {
            self.remove_directory(id)?;
        }
        let Some(archive) = self.archive()? else {
            return Ok(());
        };
        archive.write(|| {
            for id in ids {
                archive.release(id, &HashSet::new())?;
                archive.remove_manifest(id)?;
            }
            Ok(())
        })
    }

    /// Removes a change that has never been packed.
    pub fn remove_directory(&self, id: &str) -> Result<(), Error> {
        let directory = self.changes.join(id);
        remove_tree(&directory).doing("remove", &directory)
    }

    /// The ids of the changes that have a directory.
    pub fn loose_ids(&self) -> impl Iterator<Item = String> + use<> {
        entries(&self.changes).filter_map(|path| Some(path.file_name()?.to_str()?.into()))
    }

    /// Whether the directory `id` is only the stage of a command that was killed before its change was stored.
    pub fn was_never_stored(&self, id: &str) -> bool {
        let is_missing = |name: &str| {
            let found = fs::symlink_metadata(self.changes.join(id).join(name));
            found.is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
        };
        is_missing(MANIFEST) && is_missing("old")
    }

    /// How many changes have their manifest in the archive.
    pub fn packed_count(&self) -> Result<u64, Error> {
        self.archive()?.map_or(Ok(0), Archive::count)
    }

    /// Their ids.
    pub fn packed_ids(&self) -> Result<Vec<String>, Error> {
        self.archive()?.map_or(Ok(Vec::new()), Archive::changes)
    }

    /// The hashes of all that the archive has whole. It reads everything.
    pub fn sound_contents(&self) -> Result<HashSet<Digest>, Error> {
        match self.archive()? {
            Some(archive) => archive.contents().sound().map_err(Error::Archive),
            None => Ok(HashSet::new()),
        }
    }

    /// Replaces an archive that is no sound database by what can be read of it. Returns the old one's new name.
    /// Call it before any other use.
    pub fn salvage_archive(&self) -> Result<Option<PathBuf>, Error> {
        let path = &self.archive_path;
        if !path.exists() || Archive::is_sound(path)? {
            return Ok(None);
        }
        let draft = path.with_extension("part");
        let _ = fs::remove_file(&draft);
        let archive = Archive::open(&draft)?;
        archive.write(|| archive.salvage(path))?;
        let ids = archive.changes()?;
        archive.write(|| {
            for id in &ids {
                let manifest = archive.manifest(id).ok().flatten().unwrap_or_default();
                if let Ok(change) = Staged::from_manifest(&self.changes.join(id), &manifest) {
                    add_uses(&archive, &change)?;
                }
            }
            for change in self
                .loose_ids()
                .filter_map(|id| Staged::load(&self.changes.join(id)).ok())
            {
                add_uses(&archive, &change)?;
            }
            Ok(())
        })?;
        drop(archive);
        let aside = path.with_file_name(format!("damaged-{}-{}", now(), archive::FILE));
        fs::hard_link(path, &aside).doing("keep", path)?;
        fs::rename(&draft, path).doing("replace", path)?;
        Ok(Some(aside))
    }

    /// `None` until something has been packed.
    fn archive(&self) -> Result<Option<&Archive>, Error> {
        if self.archive.get().is_none() && !self.archive_path.exists() {
            return Ok(None);
        }
        self.open_archive().map(Some)
    }

    fn open_archive(&self) -> Result<&Archive, Error> {
        if let Some(archive) = self.archive.get() {
            return Ok(archive);
        }
        let archive = Archive::open(&self.archive_path)?;
        Ok(self.archive.get_or_init(|| archive))
    }
}

impl Vault for ChangeFiles {
    fn read(&self, digest: Digest) -> Option<Vec<u8>> {
        self.archive().ok()??.contents().read(digest)
    }
}

/// Notes that `change` uses those of its copies that are in the archive.
fn add_uses(archive: &Archive, change: &Staged) -> rusqlite::Result<()> {
    for digest in digests(change, |copy| copy.allocated_bytes().is_none()) {
        if archive.contents().stored_bytes(digest)? > 0 {
            archive.add_use(&change.name(), digest)?;
        }
    }
    Ok(())
}

fn digests(change: &Staged, wanted: impl Fn(&StoredCopy<'_>) -> bool) -> HashSet<Digest> {
    change
        .copies()
        .filter(wanted)
        .filter_map(|copy| copy.digest())
        .collect()
}

fn to_pack(changes: &[Staged], packing: Packing) -> ByPath<'_> {
    let mut by_path = ByPath::new();
    for change in changes {
        let is_wanted = |copy: &StoredCopy<'_>| {
            (packing == Packing::All || !copy.keep().is_no())
                && (1..=CONTENT_BYTES_MAX).contains(&copy.size())
                && copy.allocated_bytes().is_some()
        };
        let copies: Vec<StoredCopy<'_>> = change.copies().filter(is_wanted).collect();
        if copies.iter().map(StoredCopy::size).sum::<u64>() > CHANGE_BYTES_MAX {
            continue;
        }
        for copy in copies {
            by_path
                .entry(copy.path())
                .or_default()
                .push((change.name(), copy));
        }
    }
    by_path
}

fn pack_path<'a>(
    archive: &Archive,
    path: &Path,
    copies: Vec<(String, StoredCopy<'a>)>,
    packed: &mut Vec<StoredCopy<'a>>,
    shrunk: &mut BTreeSet<String>,
) -> rusqlite::Result<()> {
    let contents = archive.contents();
    let mut newest = contents.newest_of(path)?;
    if let [(_, only)] = &copies[..]
        && only.size() > LONE_BYTES_MAX
        && newest.is_none()
    {
        return Ok(());
    }
    for (id, copy) in copies {
        let (Some(digest), Some(content)) = (copy.digest(), copy.read_settled()) else {
            continue;
        };
        if let Some(older) = contents.add(path, &mut newest, digest, content)? {
            shrunk.extend(archive.users_of(older)?);
        }
        archive.add_use(&id, digest)?;
        packed.push(copy);
    }
    contents.finish(path, newest)
}
