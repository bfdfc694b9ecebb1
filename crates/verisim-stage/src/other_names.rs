//! A write in place reaches every name of a hard-linked file, so each becomes an effect that the gate judges.
//!
//! The names are looked for in the workspace. If one is not there, as with a package manager's store, the written name
//! is parted from the others instead.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::entry::Entry;
use crate::inodes::{Inode, Inodes};
use crate::staged::Staged;
use crate::state::State;
use crate::tree::Tree;

/// The search gives up after so many names.
const VISITED_MAX: usize = 1_000_000;

/// A file of which names are missing.
struct Wanted<'a> {
    inode: &'a Inode<'a>,
    found: Vec<PathBuf>,
}

impl Staged {
    pub(crate) fn add_other_names(&mut self, workspace: &Path) {
        let inodes = Inodes::claimed_by(&self.entries);
        let mut wanted = HashMap::new();
        for inode in inodes.iter().filter(|inode| inode.lacks_names()) {
            if inode.new_names[0].path.starts_with(workspace) {
                let found = Vec::new();
                wanted.insert(inode.old.identity.1, Wanted { inode, found });
            }
        }
        if wanted.is_empty() {
            return;
        }
        self.search(workspace, &mut wanted);

        let mut added = BTreeMap::new();
        for wanted in wanted.values().filter(|wanted| wanted.missing() == 0) {
            // Without its entries the file still lacks names, and is parted.
            added.extend(self.entries_for(wanted).unwrap_or_default());
        }
        self.add_entries(added.into_values());
    }

    fn search(&self, workspace: &Path, wanted: &mut HashMap<u64, Wanted<'_>>) {
        let mut missing: usize = wanted.values().map(Wanted::missing).sum();
        let mut pending = VecDeque::from([workspace.to_path_buf()]);
        let mut visited = 0;
        while let Some(directory) = pending.pop_front()
            && missing > 0
            && visited < VISITED_MAX
        {
            for child in std::fs::read_dir(directory).into_iter().flatten().flatten() {
                visited += 1;
                if child.file_type().is_ok_and(|kind| kind.is_dir()) {
                    pending.push_back(child.path());
                } else if let Some(wanted) = wanted.get_mut(&child.ino())
                    && self.entry(&child.path()).is_none()
                    && let Ok(info) = child.metadata()
                    && info.dev() == wanted.inode.old.identity.0
                {
                    wanted.found.push(child.path());
                    missing = missing.saturating_sub(1);
                }
            }
        }
    }

    /// An entry for each name that was found, and for its directory.
    fn entries_for(&self, wanted: &Wanted<'_>) -> io::Result<Vec<(PathBuf, Entry)>> {
        let (store, real) = (Tree::open(&self.directory)?, Tree::real()?);
        let written = wanted.inode.new_names[0];
        let mut entries = Vec::new();
        for path in &wanted.found {
            let entry = Entry {
                path: path.clone(),
                before: Some(wanted.inode.old.clone()),
                ..written.clone()
            };
            let name = self.new_name(&entry)?;
            store.make_directories(name.parent().unwrap_or(&name))?;
            self.new_place(&store, written)?
                .link(&store.place(&name)?)?;
            entries.push((path.clone(), entry));

            let parent = path.parent().unwrap_or(path);
            if self.entry(parent).is_none() {
                let place = real.place(parent)?;
                let (state, _) = State::read(&place, &place.stat()?)?;
                let mut entry = Entry::new(parent.into(), Some(state), None);
                entry.make_incidental();
                entries.push((parent.into(), entry));
            }
        }
        Ok(entries)
    }
}

impl Wanted<'_> {
    fn missing(&self) -> usize {
        let known = self.inode.old_names.len() + self.found.len();
        (self.inode.old.links as usize).saturating_sub(known)
    }
}
