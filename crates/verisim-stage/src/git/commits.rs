//! Commits by their ids, from any directories of objects. Each is checked against its id, so it does not matter
//! who wrote the directory.

use std::fmt;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;
use gix_object::{CommitRef, Kind};

use super::location::Location;
use super::objects::Objects;
use crate::view::Outlook;

/// The commits in some directories of objects. Ids are in hexadecimal.
#[derive(Default)]
pub struct Commits {
    stores: Vec<Objects<'static>>,
}

impl Commits {
    /// Those of the repository whose work tree is at `top`, if there is one.
    pub fn of_work_tree(top: &Path) -> Self {
        let mut commits = Self::default();
        if let Some(location) = Location::of_work_tree(Outlook::REAL, top) {
            commits.add_directory(&location.common.join("objects"));
        }
        commits
    }

    /// Adds a repository's `objects`.
    pub fn add_directory(&mut self, objects: &Path) {
        for hash in [gix_hash::Kind::Sha1, gix_hash::Kind::Sha256] {
            self.stores
                .push(Objects::new(Outlook::REAL, objects.into(), hash));
        }
    }

    /// `None` if the commit is not here.
    pub fn parents(&self, id: &str) -> Option<Vec<String>> {
        let id = ObjectId::from_hex(id.as_bytes()).ok()?;
        let data = self
            .stores
            .iter()
            .find_map(|store| read_commit(store, id))?;
        let commit = CommitRef::from_bytes(&data, id.kind()).ok()?;
        Some(commit.parents().map(|parent| parent.to_string()).collect())
    }

    /// The loose object or the pack that holds `id`.
    pub fn file_of(&self, id: &str) -> Option<PathBuf> {
        let id = ObjectId::from_hex(id.as_bytes()).ok()?;
        self.stores.iter().find_map(|store| store.holder(id))
    }
}

impl fmt::Debug for Commits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Commits").finish_non_exhaustive()
    }
}

fn read_commit(store: &Objects<'_>, id: ObjectId) -> Option<Vec<u8>> {
    let (_, data) = store.read(id)?;
    // A pack's index may say anything.
    let actual = gix_object::compute_hash(id.kind(), Kind::Commit, &data).ok()?;
    (actual == id).then_some(data)
}
