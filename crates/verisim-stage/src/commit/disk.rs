//! Every step of a commit passes through here, which is where tests make it fail.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::Path;

use crate::copy;
use crate::tree::Place;

/// Past this many files, syncing their whole file system once is quicker than syncing each.
pub(super) const SINGLE_SYNCS_MAX: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Writes below the change's own directory.
    Store,
    /// Creates, renames or removes the journal.
    Journal,
    /// Makes a temporary file or a new directory in the real tree.
    Prepare,
    /// Changes what the real tree shows.
    Publish,
    Sync,
}

#[derive(Debug, Default)]
pub(super) struct Disk {
    #[cfg(test)]
    pub(super) faults: super::tests::Faults,
}

impl Disk {
    #[cfg_attr(not(test), expect(unused_variables))]
    pub(super) fn run<T>(
        &self,
        step: Step,
        operation: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        #[cfg(test)]
        self.faults.before(step)?;
        operation()
    }

    pub(super) fn sync_directory(&self, path: &Path) -> io::Result<()> {
        self.run(Step::Sync, || File::open(path)?.sync_all())
    }

    pub(super) fn batch(&self) -> Batch<'_> {
        Batch {
            disk: self,
            places: Vec::new(),
            file_systems: HashMap::new(),
            whole: false,
        }
    }
}

/// Files and directories that are to become durable together.
pub(super) struct Batch<'a> {
    disk: &'a Disk,
    places: Vec<Place>,
    /// A directory on each file system concerned.
    file_systems: HashMap<u64, File>,
    whole: bool,
}

impl Batch<'_> {
    pub(super) fn add(&mut self, place: Place) {
        if self
            .places
            .last()
            .is_none_or(|last| !std::rc::Rc::ptr_eq(&last.parent, &place.parent))
        {
            self.note_file_system(&place.sibling("."));
        }
        self.whole |= self.places.len() >= SINGLE_SYNCS_MAX;
        if self.whole {
            self.places.clear();
        }
        self.places.push(place);
    }

    fn note_file_system(&mut self, directory: &Place) {
        if let Ok(info) = rustix::fs::fstat(&directory.parent)
            && !self.file_systems.contains_key(&info.st_dev)
            && let Ok(opened) = directory.open()
        {
            self.file_systems.insert(info.st_dev, opened);
        }
    }

    pub(super) fn sync(self) -> io::Result<()> {
        let singly = || {
            self.places
                .iter()
                .try_for_each(|place| self.disk.run(Step::Sync, || copy::sync(place)))
        };
        match (!self.whole).then(singly) {
            // What may not be opened is synced with its file system.
            Some(Err(error)) if error.kind() == io::ErrorKind::PermissionDenied => {}
            Some(synced) => return synced,
            None => {}
        }
        self.file_systems.values().try_for_each(|member| {
            self.disk
                .run(Step::Sync, || Ok(rustix::fs::syncfs(member)?))
        })
    }
}
