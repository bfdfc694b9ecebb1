//! A change that somebody else is about to make to the real tree, such as an agent client's file tool.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use rustix::io::Errno;
use verisim_gate::{Node, NodeKind};

use crate::copy::{self, read_stored};
use crate::entry::{Entry, Side};
use crate::error::{Context, Error};
use crate::staged::{MANIFEST, OLD, Staged, old_place};
use crate::state::State;
use crate::tree::Tree;
use crate::unlocked::Unlocked;

const LAYER: &str = "0";

impl Staged {
    /// Gives each of `files` its content, or with `None` deletes it, in the empty `directory`. Their paths are
    /// absolute and free of links. It needs no sandbox, since no program runs.
    ///
    /// # Errors
    /// If one is something other than a regular file, or the disk is full.
    pub fn propose(
        directory: &Path,
        files: &BTreeMap<PathBuf, Option<Vec<u8>>>,
    ) -> Result<Self, Error> {
        let real = Tree::real().doing("open", Path::new("/"))?;
        let store = Tree::open(directory).doing("open", directory)?;
        let mut entries = BTreeMap::new();
        for (path, content) in files {
            let mut propose_one = || {
                let before = Unlocked::to_read(&real).read(path)?;
                if before.as_ref().is_some_and(|state| !state.is_file()) {
                    return Err(io::Error::other("it is not a regular file"));
                }
                let after = content
                    .as_ref()
                    .map(|content| write(&store, path, content, before.as_ref()))
                    .transpose()?;
                if before.as_ref().map(|state| state.node) != after.as_ref().map(|state| state.node)
                {
                    add_parents(
                        &real,
                        path,
                        after.as_ref().or(before.as_ref()),
                        &mut entries,
                    )?;
                    entries.insert(path.clone(), Entry::new(path.clone(), before, after));
                }
                Ok(())
            };
            propose_one().doing("write", path)?;
        }
        Ok(Self::over_root(directory, entries.into_values()))
    }

    /// Copies the files that the change will displace, which their writer may overwrite in place.
    ///
    /// # Errors
    /// If the disk is full.
    pub fn keep_originals(&self) -> Result<(), Error> {
        let (real, store) = (Tree::real().doing("open", Path::new("/"))?, self.store()?);
        store
            .make_directories(Path::new(OLD))
            .doing("write to", &self.directory)?;
        for entry in &self.entries {
            let keep =
                |state| copy::copy(&real.place(&entry.path)?, &old_place(&store, entry)?, state);
            entry
                .stored(Side::Before)
                .map(keep)
                .transpose()
                .doing("keep a copy of", &entry.path)?;
        }
        self.save()?;
        self.sync_kept(&store).doing("sync", &self.directory)
    }

    /// The user's versions must be on the disk before the client writes over them.
    fn sync_kept(&self, store: &Tree) -> io::Result<()> {
        if self.kept().next().is_none() {
            return Ok(());
        }
        for entry in self.entries.iter().filter(|entry| !entry.keep.is_no()) {
            copy::sync(&old_place(store, entry)?)?;
        }
        for name in [MANIFEST, OLD, "."] {
            copy::sync(&store.place(Path::new(name))?)?;
        }
        Ok(())
    }

    /// Whether something that is to be kept has left the real tree, or may have.
    pub fn has_displaced_kept(&self) -> bool {
        let Ok(real) = Tree::real() else {
            return true;
        };
        let is_displaced = |entry: &Entry| match Unlocked::to_read(&real).read(&entry.path) {
            Ok(Some(now)) => now.node.digest != entry.digest(Side::Before),
            _ => true,
        };
        let mut kept = self.entries.iter().filter(|entry| !entry.keep.is_no());
        kept.any(is_displaced)
    }

    /// If the real tree now has the change, makes it a committed one, which can be undone, and returns true.
    /// Unless it must be `exact`, whatever its files hold now is taken for the change.
    ///
    /// # Errors
    /// If the real tree cannot be read.
    pub fn adopt(&mut self, exact: bool) -> Result<bool, Error> {
        let real = Tree::real().doing("open", Path::new("/"))?;
        let read = |entry: &Entry| {
            Unlocked::to_read(&real)
                .read(&entry.path)
                .doing("read", &entry.path)
        };
        let found = self
            .entries
            .iter()
            .map(read)
            .collect::<Result<Vec<_>, _>>()?;
        let content =
            |state: Option<&State>| state.map(|state| (state.node.kind, state.node.digest));
        let mut pairs = self
            .entries
            .iter()
            .zip(&found)
            .filter(|(entry, _)| !entry.incidental);
        let has_arrived = match exact {
            true => {
                pairs.all(|(entry, now)| content(now.as_ref()) == content(entry.after.as_ref()))
            }
            false => {
                pairs.any(|(entry, now)| content(now.as_ref()) != content(entry.before.as_ref()))
            }
        };
        if has_arrived {
            self.entries
                .iter_mut()
                .zip(found)
                .for_each(|(entry, now)| entry.after = now);
            self.entries
                .retain(|entry| entry.before.is_some() || entry.after.is_some());
            self.save()?;
            self.store()?
                .remove(Path::new(LAYER))
                .doing("clear", &self.directory)?;
        }
        Ok(has_arrived)
    }
}

fn write(store: &Tree, path: &Path, content: &[u8], before: Option<&State>) -> io::Result<State> {
    let name = Path::new(LAYER).join(path.strip_prefix("/").map_err(io::Error::other)?);
    store.make_directories(name.parent().unwrap_or(&name))?;
    let place = store.place(&name)?;
    place
        .open_with(OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?
        .write_all(content)?;
    match before {
        Some(old) => copy::set_metadata(
            &place,
            &State {
                modified: read_stored(&place)?.modified,
                ..old.clone()
            },
        )?,
        None => place.set_mode(0o644)?,
    }
    read_stored(&place)
}

/// The parent of every effect is an entry too. Those that are missing are made, owned as `like` is.
fn add_parents(
    real: &Tree,
    path: &Path,
    like: Option<&State>,
    entries: &mut BTreeMap<PathBuf, Entry>,
) -> io::Result<()> {
    for above in path.ancestors().skip(1) {
        let Some(found) = Unlocked::to_read(real).read(above)? else {
            let node = Node {
                kind: NodeKind::Directory,
                mode: 0o755,
                size: 0,
                digest: None,
            };
            let made = like.map(|like| State {
                node,
                ..like.clone()
            });
            entries.insert(above.into(), Entry::new(above.into(), None, made));
            continue;
        };
        if !found.is_directory() {
            return Err(Errno::NOTDIR.into());
        }
        let entry = Entry::new(above.into(), Some(found.clone()), Some(found));
        entries.insert(
            above.into(),
            Entry {
                incidental: true,
                ..entry
            },
        );
        break;
    }
    Ok(())
}
