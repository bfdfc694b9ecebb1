//! A change that no process can alter any more.
//!
//! Its directory holds `manifest`, one numbered tree of new files for each layer, and once it has been
//! committed, the displaced files in `old` instead of those trees.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use verisim_gate::{Change, Digest, Fact, FileEffect, NodeKind};

use crate::baseline::Baseline;
use crate::copy;
use crate::entry::{self, Entry, Keep, Side};
use crate::error::{Context, Error};
use crate::manifest::{self, StoredPath};
use crate::overlay::Upper;
use crate::scan::scan;
use crate::tree::{Place, Tree};

pub(crate) const MANIFEST: &str = "manifest";
pub(crate) const OLD: &str = "old";

/// A sealed change: what was judged is what commits.
#[derive(Debug)]
pub struct Staged {
    pub(crate) directory: PathBuf,
    pub(crate) source: Source,
    pub(crate) entries: Vec<Entry>,
    pub(crate) facts: Vec<Fact>,
}

/// Where the new files are.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    /// In the numbered trees, which lie over these roots.
    Layers(Vec<StoredPath>),
    /// Among the displaced files of the neighbouring directory with this name.
    Undoes(String),
}

impl Staged {
    /// Seals the upper directories `directory/0`, `directory/1` and so on in place.
    /// No process may be left that can write to them.
    ///
    /// # Errors
    /// If the change is over `bytes_max` or cannot be read.
    pub fn seal(
        directory: &Path,
        uppers: &[Upper<'_>],
        baseline: &Baseline,
        bytes_max: u64,
    ) -> Result<Self, Error> {
        let staged = Self::new(directory, uppers, scan(uppers, baseline, bytes_max)?.0);
        let store = staged.store()?;
        for entry in staged
            .entries
            .iter()
            .filter(|entry| entry.file(Side::After).is_some())
        {
            let place = staged.new_place(&store, entry);
            place
                .and_then(|place| copy::strip_overlay_attributes(&place))
                .doing("seal", &entry.path)?;
        }
        Ok(staged)
    }

    /// Copies the change out of upper directories that stay in use, into `directory`.
    /// Their processes must be frozen meanwhile. With `only`, it is just the new content of those files.
    ///
    /// # Errors
    /// If the change is over `bytes_max` or cannot be copied.
    pub fn snapshot(
        directory: &Path,
        uppers: &[Upper<'_>],
        baseline: &Baseline,
        bytes_max: u64,
        only: Option<&[PathBuf]>,
    ) -> Result<Self, Error> {
        let (entries, unlocked) = scan(uppers, baseline, bytes_max)?;
        let mut staged = Self::new(directory, uppers, entries);
        if let Some(files) = only {
            staged.leave_out(
                |effect| match (effect.before, effect.after.map(|node| node.kind)) {
                    (_, Some(NodeKind::File)) => !files.iter().any(|file| file == effect.path),
                    (None, Some(NodeKind::Directory)) => {
                        !files.iter().any(|file| file.starts_with(effect.path))
                    }
                    _ => true,
                },
            );
            staged.keep_times_only(|_| false);
        }
        let trees = uppers
            .iter()
            .map(|upper| Tree::borrowed(upper.directory).doing("read the stage of", upper.root));
        let trees = trees.collect::<Result<Vec<_>, _>>()?;
        let copied = staged.copy_out(&trees);
        for (path, mode) in unlocked.iter().rev() {
            let place = staged
                .layer_of(path)
                .and_then(|(layer, relative)| trees[layer].place(relative));
            place
                .and_then(|place| place.set_mode(*mode))
                .doing("restore the mode of the staged", path)?;
        }
        copied.map(|()| staged)
    }

    /// A change without effects, in any directory that exists.
    pub fn empty(directory: &Path) -> Self {
        Self::new(directory, &[], Vec::new())
    }

    /// Reads a change that was [saved](Staged::save) or committed.
    ///
    /// # Errors
    /// If it is missing, damaged or of a newer format.
    pub fn load(directory: &Path) -> Result<Self, Error> {
        let (source, entries) = manifest::read(&directory.join(MANIFEST))?;
        Ok(Self {
            directory: directory.into(),
            source,
            entries,
            facts: Vec::new(),
        })
    }

    /// Stores the list of effects beside the files, so that the change can be approved later.
    ///
    /// # Errors
    /// If the disk is full.
    pub fn save(&self) -> Result<(), Error> {
        manifest::write(
            &self.directory.join(MANIFEST),
            &self.source,
            self.entries.iter(),
        )
    }

    /// Renames the change's directory, and clears it of all but the change's own files.
    ///
    /// # Errors
    /// If the file system refuses.
    pub fn move_to(&mut self, directory: &Path) -> Result<(), Error> {
        std::fs::rename(&self.directory, directory).doing("keep the stage as", directory)?;
        self.directory = directory.into();
        let store = self.store()?;
        let is_layer =
            |name: &std::ffi::OsString| name.as_encoded_bytes().iter().all(u8::is_ascii_digit);
        let names = store.list(Path::new("")).doing("list", directory)?;
        names
            .iter()
            .filter(|name| !is_layer(name))
            .try_for_each(|name| store.remove(name.as_ref()))
            .doing("clear", directory)
    }

    /// Copies the change into `directory`, which is empty, and leaves the stored one as it is.
    ///
    /// # Errors
    /// If the disk is full.
    pub fn copy_to(mut self, directory: &Path) -> Result<Self, Error> {
        let layers = if let Source::Layers(roots) = &self.source {
            roots.len()
        } else {
            0
        };
        // A layer in which nothing was written has no directory, and is never asked.
        let open = |layer: usize| {
            Tree::open(&self.directory.join(layer.to_string()))
                .or_else(|_| Tree::open(&self.directory))
        };
        let trees = (0..layers)
            .map(open)
            .collect::<io::Result<Vec<_>>>()
            .doing("open", &self.directory)?;
        self.directory = directory.into();
        self.copy_out(&trees).map(|()| self)
    }

    /// Leaves every path that is `unwanted` as it is now, and with a directory that would come or go,
    /// all that is in it.
    pub fn leave_out(&mut self, unwanted: impl Fn(&FileEffect<'_>) -> bool) {
        let stays =
            |entry: &Entry| entry.is_directory(Side::Before) && entry.is_directory(Side::After);
        let altered = self
            .entries
            .iter_mut()
            .filter(|entry| !entry.incidental && stays(entry));
        altered
            .filter(|entry| unwanted(&entry.effect()))
            .for_each(Entry::make_incidental);
        let mut top: Option<&Path> = None;
        let mut dropped = Vec::with_capacity(self.entries.len());
        for entry in &self.entries {
            top = top.filter(|top| entry.path.starts_with(top));
            top = top.or((!entry.incidental && unwanted(&entry.effect())).then_some(&entry.path));
            dropped.push(top.is_some());
        }
        // A directory cannot go while something in it stays.
        let staying = self
            .entries
            .iter()
            .zip(&dropped)
            .filter(|(entry, dropped)| **dropped && entry.before.is_some());
        let needed: HashSet<PathBuf> = staying
            .flat_map(|(entry, _)| entry.path.ancestors().skip(1))
            .map(Into::into)
            .collect();
        let mut dropped = dropped.into_iter();
        self.entries.retain_mut(|entry| {
            if needed.contains(&entry.path) && !entry.is_directory(Side::After) {
                entry.make_incidental();
            }
            dropped.next() == Some(false)
        });
        self.facts.clear();
    }

    /// Forgets the new times of directories in which nothing changes for good, unless they are `wanted`.
    pub fn keep_times_only(&mut self, wanted: impl Fn(&Path) -> bool) {
        let parents: HashSet<&Path> = self
            .effects()
            .filter_map(|effect| effect.path.parent())
            .collect();
        let keep = |entry: &Entry| {
            !entry.incidental
                || entry.is_locked()
                || parents.contains(&*entry.path)
                || wanted(&entry.path)
        };
        let mut kept = self
            .entries
            .iter()
            .map(keep)
            .collect::<Vec<_>>()
            .into_iter();
        self.entries.retain(|_| kept.next() == Some(true));
    }

    /// Whether the file or link at `path` differs in nothing but its time.
    pub fn only_touches(&self, path: &Path) -> bool {
        let entry = self.entry(path);
        let sides =
            entry.and_then(|entry| entry.stored(Side::Before).zip(entry.stored(Side::After)));
        sides.is_some_and(|(old, new)| old.equals(new) && old.links == new.links)
    }

    /// The paths whose old content is the user's, and is kept when the change commits.
    pub fn kept(&self) -> impl Iterator<Item = (FileEffect<'_>, Keep)> {
        let kept = self.entries.iter().filter(|entry| !entry.keep.is_no());
        kept.map(|entry| (entry.effect(), entry.keep))
    }

    /// Whether the change has no effect.
    pub fn is_empty(&self) -> bool {
        self.effects().next().is_none()
    }

    /// The directory that holds the change.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Reads up to `limit` bytes of the file or link at `path` that has `digest`, if the change still has it.
    pub fn stored_content(&self, path: &Path, digest: Digest, limit: u64) -> Option<Vec<u8>> {
        let entry = self.entry(path)?;
        let store = self.store().ok()?;
        let places = [
            (Side::Before, old_place(&store, entry)),
            (Side::After, self.new_place(&store, entry)),
        ];
        places.into_iter().find_map(|(side, place)| {
            let node = entry.state(side)?.node;
            let (place, mut content) = (
                place.ok().filter(|_| node.digest == Some(digest))?,
                Vec::new(),
            );
            match node.kind {
                NodeKind::Symlink => place.link_target().ok(),
                _ => copy::open_stored(&place)
                    .ok()?
                    .take(limit)
                    .read_to_end(&mut content)
                    .ok()
                    .map(|_| content),
            }
        })
    }

    pub(crate) fn new(directory: &Path, uppers: &[Upper<'_>], entries: Vec<Entry>) -> Self {
        let source = Source::Layers(
            uppers
                .iter()
                .map(|upper| StoredPath(upper.root.into()))
                .collect(),
        );
        Self {
            directory: directory.into(),
            source,
            entries,
            facts: Vec::new(),
        }
    }

    /// The entries that are effects.
    pub(crate) fn effect_entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| !entry.incidental)
    }

    pub(crate) fn entry(&self, path: &Path) -> Option<&Entry> {
        Some(&self.entries[entry::position(&self.entries, path)?])
    }

    /// The entries at and below `path`.
    pub(crate) fn subtree(&self, path: &Path) -> &[Entry] {
        entry::subtree(&self.entries, path)
    }

    /// The copies are read again, so what is judged is what they hold even if a writer was still at work.
    fn copy_out(&mut self, trees: &[Tree]) -> Result<(), Error> {
        let store = self.store()?;
        let mut first_names: HashMap<(u64, u64), PathBuf> = HashMap::new();
        for index in 0..self.entries.len() {
            let entry = &self.entries[index];
            let Some(state) = entry.stored(Side::After) else {
                continue;
            };
            let mut copy_one = || -> io::Result<_> {
                let (layer, relative) = self.layer_of(&entry.path)?;
                let name = self.new_name(entry)?;
                store.make_directories(name.parent().unwrap_or(&name))?;
                let to = store.place(&name)?;
                match first_names.get(&state.identity) {
                    Some(first) => store.place(first)?.link(&to)?,
                    None => copy::copy(&trees[layer].place(relative)?, &to, state)?,
                }
                first_names.extend((state.links > 1).then_some((state.identity, name)));
                copy::read_stored(&to)
            };
            let copied = copy_one().doing("copy the staged", &entry.path)?;
            if let Some(after) = &mut self.entries[index].after {
                (after.node.digest, after.node.size) = (copied.node.digest, copied.node.size);
            }
        }
        Ok(())
    }

    pub(crate) fn name(&self) -> String {
        self.directory
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into()
    }

    pub(crate) fn store(&self) -> Result<Tree, Error> {
        Tree::open(&self.directory).doing("open", &self.directory)
    }

    pub(crate) fn new_place(&self, store: &Tree, entry: &Entry) -> io::Result<Place> {
        store.place(&self.new_name(entry)?)
    }

    /// Where the new file of `entry` is, relative to the change's directory.
    pub(crate) fn new_name(&self, entry: &Entry) -> io::Result<PathBuf> {
        match &self.source {
            Source::Undoes(other) => {
                Ok(["..", other, OLD, &entry.slot.to_string()].iter().collect())
            }
            Source::Layers(_) => self
                .layer_of(&entry.path)
                .map(|(layer, rest)| Path::new(&layer.to_string()).join(rest)),
        }
    }

    /// The innermost layer that has `path`, and the path within it.
    fn layer_of<'a>(&self, path: &'a Path) -> io::Result<(usize, &'a Path)> {
        let roots = if let Source::Layers(roots) = &self.source {
            &roots[..]
        } else {
            &[]
        };
        let within = roots
            .iter()
            .enumerate()
            .filter_map(|(layer, root)| Some((layer, path.strip_prefix(&root.0).ok()?)));
        within
            .min_by_key(|(_, rest)| rest.as_os_str().len())
            .ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

pub(crate) fn old_place(store: &Tree, entry: &Entry) -> io::Result<Place> {
    store.place(&Path::new(OLD).join(entry.slot.to_string()))
}

impl Change for Staged {
    fn effects(&self) -> impl Iterator<Item = FileEffect<'_>> {
        self.effect_entries().map(Entry::effect)
    }

    fn facts(&self) -> &[Fact] {
        &self.facts
    }
}
