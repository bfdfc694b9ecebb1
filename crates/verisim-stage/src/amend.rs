//! Gives a file of a sealed change other content, before the change is judged.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::copy;
use crate::entry::{self, Entry, Side};
use crate::error::{Context, Error};
use crate::manifest::StoredPath;
use crate::staged::Staged;
use crate::state::State;
use crate::tree::Tree;
use crate::unlocked::Unlocked;

const OBJECT_MODE: u32 = 0o444;

impl Staged {
    /// Whether `path` is a file before the change, and is written.
    pub fn writes_over(&self, path: &Path) -> bool {
        self.entry(path).is_some_and(|entry| {
            entry.file(Side::Before).is_some() && entry.file(Side::After).is_some()
        })
    }

    /// The new files that the file at `path` may have become, if the change deletes it. Commands saw `size` bytes in it.
    pub fn made_in_place_of(&self, path: &Path, size: u64) -> Vec<PathBuf> {
        if self
            .entry(path)
            .is_none_or(|entry| entry.file(Side::After).is_some())
        {
            return Vec::new();
        }
        let is_alike = |entry: &&Entry| {
            entry.file(Side::After).is_some()
                && (entry.size(Side::After) == size || entry.path.file_name() == path.file_name())
        };
        let alike = self.effect_entries().filter(is_alike);
        alike.map(|entry| entry.path.to_path_buf()).collect()
    }

    /// Says that a masked token has come to `path`, or is for another host there.
    pub fn note_moved_token(&mut self, path: &Path) {
        self.header.moved_tokens.push(StoredPath(path.into()));
    }

    /// Makes `content` what the change writes over the real file at `path`. If that has it already, it stays as it is.
    ///
    /// # Errors
    /// If the disk is full.
    pub fn amend(&mut self, path: &Path, content: &[u8]) -> Result<(), Error> {
        let Some(index) = entry::position(&self.entries, path) else {
            return Ok(());
        };
        let written = self.entries[index].clone();
        let real = Tree::real().doing("open", Path::new("/"))?;
        put(self, &real, path, written.before.clone(), content).doing("amend", path)?;

        let entry = &mut self.entries[index];
        entry.conflict = written.conflict;
        // In place, so that the real file keeps its access list and its other names.
        entry.continues = entry.file(Side::Before).map(|old| old.identity);
        if let Some((new, old)) = entry.after.as_mut().zip(entry.before.as_ref()) {
            new.attributes.clone_from(&old.attributes);
        }
        if entry.digest(Side::Before) == entry.digest(Side::After) {
            self.entries.remove(index);
        }
        Ok(())
    }
}

/// Makes `content` the new version of `path`, which is now `before`.
pub(crate) fn put(
    change: &mut Staged,
    real: &Tree,
    path: &Path,
    before: Option<State>,
    content: &[u8],
) -> io::Result<()> {
    let mut entry = Entry::new(path.into(), before, None);
    let store = Tree::open(&change.directory)?;
    let name = change.new_name(&entry)?;
    store.make_directories(name.parent().unwrap_or(&name))?;
    store.remove(&name)?;
    let place = store.place(&name)?;
    let mut file = place.open_with(OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
    file.write_all(content)?;
    let written = change.entry(path).and_then(|entry| entry.after.as_ref());
    let model = entry.before.as_ref().or(written);
    place.set_mode(model.map_or(OBJECT_MODE, |state| state.node.mode))?;
    entry.after = Some(copy::read_stored(&place)?);

    if let Some(index) = entry::position(&change.entries, path) {
        entry.slot = change.entries[index].slot;
        change.entries[index] = entry;
        return Ok(());
    }
    let mut added = vec![entry];
    // A new object needs its directory, which is made like the one above it.
    let unlocked = Unlocked::to_read(real);
    for above in path.ancestors().skip(1).take(2) {
        if change.entry(above).is_some() {
            break;
        }
        let mut directory = Entry::new(above.into(), unlocked.read(above)?, None);
        if directory.before.is_some() {
            directory.make_incidental();
            added.push(directory);
            break;
        }
        directory.after = unlocked.read(above.parent().unwrap_or(above))?;
        added.push(directory);
    }
    change.add_entries(added);
    Ok(())
}
