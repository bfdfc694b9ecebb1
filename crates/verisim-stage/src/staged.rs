//! A change that no process can alter any more.
//!
//! Its directory holds `manifest`, one numbered tree of new files for each layer, and once it has been
//! committed, its [copies](crate::copies) instead of those trees.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use verisim_gate::{Change, Fact, FileEffect};

use crate::copy;
use crate::entry::{self, Entry, Keep, Side};
use crate::error::{Context, Error};
use crate::git::{GitStart, Rebased};
use crate::layers::Layers;
use crate::manifest::{self, StoredPath};
use crate::overlay::Upper;
use crate::readings::Readings;
use crate::removal::remove_all;
use crate::scan::{Found, scan};
use crate::tree::{Place, Tree};

pub(crate) const MANIFEST: &str = "manifest";
pub(crate) const OLD: &str = "old";

/// A sealed change: what was judged is what commits.
#[derive(Debug)]
pub struct Staged {
    pub(crate) directory: PathBuf,
    pub(crate) header: Header,
    pub(crate) entries: Vec<Entry>,
    pub(crate) facts: Vec<Fact>,
    pub(crate) run: Run,
}

/// What is known of the command's run, and is not stored.
#[derive(Clone, Debug, Default)]
pub(crate) struct Run {
    /// The files that it opened for writing, and left as they were.
    pub(crate) opened: Vec<PathBuf>,
    /// The real files from which it may have had a secret.
    pub(crate) secret_files: Vec<PathBuf>,
    pub(crate) git_start: Option<Arc<GitStart>>,
    pub(crate) rebased: Vec<Rebased>,
    pub(crate) recoverable: Vec<PathBuf>,
    /// Its files lie where the command wrote them, and nobody has been told that they are stored.
    pub(crate) is_fresh: bool,
}

/// What a manifest says of the change as a whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Header {
    /// The roots over which the numbered trees lie.
    pub(crate) layers: Vec<StoredPath>,
    /// The workspace, as the entries name it.
    workspace: Option<StoredPath>,
    /// The workspace as the layers name it, if it has moved since they were written.
    #[serde(skip_serializing_if = "Option::is_none")]
    staged_in: Option<StoredPath>,
    /// The files in which a masked token is no longer where the user had it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) moved_tokens: Vec<StoredPath>,
}

impl Staged {
    /// Seals the upper directories `directory/0`, `directory/1` and so on in place.
    /// No process may be left that can write to them.
    ///
    /// # Errors
    /// If the change is too large or cannot be read.
    pub fn seal(directory: &Path, layers: &Layers<'_>) -> Result<Self, Error> {
        let Found {
            entries,
            opened,
            marked,
            ..
        } = scan(layers, &Readings::of_linked_files())?;
        let mut staged = Self::new(directory, layers.uppers, entries);
        staged.run.opened = opened;
        staged.run.is_fresh = true;
        let store = staged.store()?;
        let is_marked = |entry: &&Entry| {
            let new = entry.file(Side::After);
            new.is_some_and(|new| marked.contains(&new.identity))
        };
        for entry in staged.entries.iter().filter(is_marked) {
            let place = staged.new_place(&store, entry);
            place
                .and_then(|place| copy::strip_overlay_attributes(&place))
                .doing("seal", &entry.path)?;
        }
        if let Some(workspace) = layers.workspace {
            staged.add_other_names(workspace);
        }
        Ok(staged)
    }

    /// Copies the change out of upper directories that stay in use, into `directory`.
    /// Their processes must be frozen meanwhile.
    ///
    /// # Errors
    /// If the change is too large or cannot be copied.
    pub fn snapshot(directory: &Path, layers: &Layers<'_>) -> Result<Self, Error> {
        let uppers = layers.uppers;
        let Found {
            entries,
            unlocked,
            opened,
            ..
        } = scan(layers, &Readings::of_linked_files())?;
        let mut staged = Self::new(directory, uppers, entries);
        staged.run.opened = opened;
        let trees = uppers
            .iter()
            .map(|upper| Tree::borrowed(upper.directory).doing("read the stage of", upper.root));
        let trees = trees.collect::<Result<Vec<_>, _>>()?;
        let copied = staged.copy_out(&trees);
        layers.lock_again(&unlocked)?;
        copied?;
        if let Some(workspace) = layers.workspace {
            staged.add_other_names(workspace);
        }
        Ok(staged)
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
        let (header, entries) = manifest::read(&directory.join(MANIFEST))?;
        Ok(Self::of(directory, header, entries))
    }

    /// Reads a [manifest](Staged::manifest). What files the change still has are in `directory`.
    ///
    /// # Errors
    /// If it is damaged or of a newer format.
    pub fn from_manifest(directory: &Path, manifest: &[u8]) -> Result<Self, Error> {
        let (header, entries) = manifest::decode(manifest, &directory.join(MANIFEST))?;
        Ok(Self::of(directory, header, entries))
    }

    /// What [`Staged::save`] writes.
    pub fn manifest(&self) -> Vec<u8> {
        let mut text = Vec::new();
        // Writing to memory does not fail.
        let _ = manifest::encode(&mut text, &self.header, self.entries.iter());
        text
    }

    /// Where the change's workspace is, unless nobody has said.
    pub fn workspace(&self) -> Option<&Path> {
        Some(&self.header.workspace.as_ref()?.0)
    }

    /// Says where the change's workspace is. If it was elsewhere, the change's paths follow it.
    pub fn set_workspace(&mut self, workspace: &Path) {
        let earlier = self.header.workspace.replace(StoredPath(workspace.into()));
        let Some(earlier) = earlier.filter(|earlier| earlier.0 != workspace) else {
            return;
        };
        for entry in &mut self.entries {
            entry.path = rebased(&entry.path, &earlier.0, workspace);
        }
        self.entries.sort_by(|a, b| a.path.cmp(&b.path));
        self.header.staged_in.get_or_insert(earlier);
    }

    /// Stores the list of effects beside the files, so that the change can be approved later.
    ///
    /// # Errors
    /// If the disk is full.
    pub fn save(&self) -> Result<(), Error> {
        manifest::write(
            &self.directory.join(MANIFEST),
            &self.header,
            self.entries.iter(),
        )
    }

    /// Whether [`Staged::save`] would write what is there already.
    pub fn is_saved(&self) -> bool {
        std::fs::read(self.directory.join(MANIFEST)).is_ok_and(|saved| saved == self.manifest())
    }

    /// As [`Staged::save`], for a manifest that is the only index of the user's versions already.
    ///
    /// # Errors
    /// If the disk is full.
    pub fn save_durably(&self) -> Result<(), Error> {
        manifest::replace(&self.directory.join(MANIFEST), &self.manifest())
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
        let others = names.into_iter().filter(|name| !is_layer(name));
        remove_all(&store, &Vec::from_iter(others.map(PathBuf::from))).doing("clear", directory)
    }

    /// Copies the change into `directory`, which is empty, and leaves the stored one as it is.
    ///
    /// # Errors
    /// If the disk is full.
    pub fn copy_to(mut self, directory: &Path) -> Result<Self, Error> {
        let layers = self.header.layers.len();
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

    pub(crate) fn new(directory: &Path, uppers: &[Upper<'_>], entries: Vec<Entry>) -> Self {
        let layers = uppers.iter().map(|upper| StoredPath(upper.root.into()));
        let header = Header {
            layers: layers.collect(),
            ..Header::default()
        };
        Self::of(directory, header, entries)
    }

    /// A change whose new files Verisim writes itself, in one tree that lies over `/`.
    pub(crate) fn over_root(directory: &Path, entries: impl IntoIterator<Item = Entry>) -> Self {
        let header = Header {
            layers: vec![StoredPath("/".into())],
            ..Header::default()
        };
        let numbered = entries
            .into_iter()
            .enumerate()
            .map(|(slot, entry)| Entry { slot, ..entry });
        Self::of(directory, header, numbered.collect())
    }

    fn of(directory: &Path, header: Header, entries: Vec<Entry>) -> Self {
        Self {
            directory: directory.into(),
            header,
            entries,
            facts: Vec::new(),
            run: Run::default(),
        }
    }

    /// Adds entries for paths that have none.
    pub(crate) fn add_entries(&mut self, added: impl IntoIterator<Item = Entry>) {
        let slots = self.entries.iter().map(|entry| entry.slot + 1);
        let first_slot = slots.max().unwrap_or(0);
        for (slot, entry) in (first_slot..).zip(added) {
            self.entries.push(Entry { slot, ..entry });
        }
        self.entries.sort_by(|a, b| a.path.cmp(&b.path));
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
                    None => copy::copy(&trees[layer].place(&relative)?, &to, state)?,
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

    /// The change's id, once it is among the stored ones.
    pub fn name(&self) -> String {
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
        let (layer, rest) = self.layer_of(&entry.path)?;
        Ok(Path::new(&layer.to_string()).join(rest))
    }

    /// The innermost layer that has `path`, and the path within it.
    fn layer_of(&self, path: &Path) -> io::Result<(usize, PathBuf)> {
        let path = match (&self.header.workspace, &self.header.staged_in) {
            (Some(now), Some(then)) => &rebased(path, &now.0, &then.0),
            _ => path,
        };
        // Each file asks several times, and comparing bytes is much quicker than comparing components.
        let mut innermost: Option<(usize, &[u8])> = None;
        for (layer, root) in self.header.layers.iter().enumerate() {
            let root = root.0.as_os_str().as_bytes();
            let root = root.strip_suffix(b"/").unwrap_or(root);
            let rest = match path.as_os_str().as_bytes().strip_prefix(root) {
                Some([b'/', rest @ ..] | rest @ []) => rest,
                _ => continue,
            };
            if innermost.is_none_or(|(_, shortest)| rest.len() < shortest.len()) {
                innermost = Some((layer, rest));
            }
        }
        let (layer, rest) = innermost.ok_or(io::ErrorKind::NotFound)?;
        Ok((layer, OsStr::from_bytes(rest).into()))
    }
}

/// Where `path` is once `from` has become `to`.
pub fn rebased(path: &Path, from: &Path, to: &Path) -> PathBuf {
    match path.strip_prefix(from) {
        Ok(rest) => to.iter().chain(rest).collect(),
        Err(_) => path.into(),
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
