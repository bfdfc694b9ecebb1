//! Finds out which real file each staged file began as, so that a commit can do to that file what the command did.
//!
//! An overlay's inode keeps the number of the real file through a copy-up and a rename, for as long as the kernel
//! caches it. Its mark on the upper file lasts, but says only that there was one, and is missing for hard links.
//! With the mark alone, a file is known by its content and time, or else by its name.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::entry::{Entry, Side};
use crate::layers::Layers;
use crate::state::Identity;
use crate::tree::{Place, Tree};

/// What the scan has seen of a staged file.
pub(crate) struct Clue {
    /// Among the scan's entries.
    pub(crate) index: usize,
    pub(crate) is_copied_up: bool,
    /// The name that it had when the stage last equalled the real tree.
    pub(crate) earlier_name: Option<PathBuf>,
}

/// Sets `continues` for each of the entries that `clues` are about.
pub(crate) fn trace(entries: &mut [Entry], clues: &[Clue], mut views: Views<'_>) {
    let mut by_number = HashMap::new();
    let mut by_name = HashMap::new();
    let mut by_content = HashMap::new();
    let mut has_hard_links = false;
    for entry in entries.iter() {
        if let Some(old) = entry.file(Side::Before) {
            by_number.insert(old.identity.1, old.identity);
            by_name.insert(entry.path.as_path(), old.identity);
            let alike: &mut HashSet<Identity> = by_content
                .entry((old.node.digest, old.modified))
                .or_default();
            alike.insert(old.identity);
            has_hard_links |= old.links > 1;
        }
    }
    if by_number.is_empty() {
        return;
    }

    // By the staged file's own identity, so that a further name of it has the same answer.
    let mut found: HashMap<Identity, Identity> = HashMap::new();
    let mut unnumbered = Vec::new();
    for clue in clues {
        let entry = &entries[clue.index];
        let Some(new) = entry.file(Side::After) else {
            continue;
        };
        let original = match &clue.earlier_name {
            Some(name) => by_name.get(name.as_path()),
            None if !clue.is_copied_up && !has_hard_links => None,
            None => match views.inode_number(&entry.path) {
                Some(number) if number != new.identity.1 => by_number.get(&number),
                _ if clue.is_copied_up && new.links == 1 => {
                    unnumbered.push((entry, new));
                    None
                }
                _ => None,
            },
        };
        found.extend(original.map(|original| (new.identity, *original)));
    }
    // Two staged files that were traced to one real file would become hard links.
    let mut taken: HashSet<Identity> = found.values().copied().collect();
    for (entry, new) in unnumbered {
        let is_free = |original: &&Identity| !taken.contains(original);
        let alike = by_content.get(&(new.node.digest, new.modified));
        let mut alike = alike.into_iter().flatten().filter(is_free);
        let only_alike = alike.next().filter(|_| alike.next().is_none());
        let same_name = by_name
            .get(entry.path.as_path())
            .filter(|_| entry.has_one_old_name());
        if let Some(&original) = only_alike.or(same_name.filter(is_free)) {
            taken.insert(original);
            found.insert(new.identity, original);
        }
    }
    for clue in clues {
        let entry = &mut entries[clue.index];
        let staged = entry.file(Side::After).map(|new| new.identity);
        entry.continues = staged.and_then(|staged| found.get(&staged).copied());
    }
}

/// Asks the mounted overlays.
pub(crate) struct Views<'a> {
    layers: &'a Layers<'a>,
    open: HashMap<&'a Path, Option<Tree>>,
}

impl<'a> Views<'a> {
    pub(crate) fn of(layers: &'a Layers<'a>) -> Self {
        Self {
            layers,
            open: HashMap::new(),
        }
    }

    pub(crate) fn inode_number(&mut self, path: &Path) -> Option<u64> {
        inode_number(&self.place(path)?.open_with(OFlags::PATH).ok()?)
    }

    /// The overlay remembers a directory's mode, and would bar the way to one whose upper directory has been opened up.
    pub(crate) fn open_up(&mut self, directory: &Path, mode: u32) {
        if let Some(place) = self.place(directory) {
            let _ = place.set_mode(mode);
        }
    }

    fn place(&mut self, path: &Path) -> Option<Place> {
        let roots = self.layers.uppers.iter().map(|upper| upper.root);
        let root = roots.filter(|root| path.starts_with(root)).max()?;
        let view = self.open.entry(root).or_insert_with(|| {
            let view = (self.layers.open_view)(root)?;
            Tree::borrowed(view.as_fd()).ok()
        });
        view.as_ref()?.place(path.strip_prefix(root).ok()?).ok()
    }
}

/// The number of an overlay's own inode. `stat` would give the upper file's if the real one has not just one name.
pub(crate) fn inode_number(file: &File) -> Option<u64> {
    let facts = fs::read_to_string(format!("/proc/self/fdinfo/{}", file.as_raw_fd())).ok()?;
    let number = facts.lines().find_map(|line| line.strip_prefix("ino:"))?;
    number.trim().parse().ok()
}
