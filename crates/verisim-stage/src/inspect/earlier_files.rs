//! Files that the task wrote in earlier commands, and that may keep what a change takes from another.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use verisim_gate::{Digest, Origin};
use verisim_loss::{Lines, added_lines, is_container};

use super::inputs::Inputs;
use super::notes::Notes;
use super::origin::blob_of;
use crate::content::OpenFile;
use crate::entry::Side;
use crate::hasher::digest_of;

/// The newest files are read, up to this many and this much in all.
const FILES_MAX: usize = 64;
const BYTES_MAX: u64 = 8 << 20;

/// They are read only once something would otherwise be lost.
#[derive(Default)]
pub(super) struct EarlierFiles {
    newest: OnceCell<Vec<PathBuf>>,
    read: OnceCell<Vec<EarlierFile>>,
}

struct EarlierFile {
    path: PathBuf,
    digest: Digest,
    /// The lines that the task has put there.
    added: Lines,
    /// Whether the task has made all of it.
    is_own: bool,
}

impl EarlierFiles {
    /// Whether they have gained every one of `lines`, as when code is moved or split in two steps.
    /// If so those that have them become the user's.
    pub(super) fn follow(&self, inputs: &Inputs<'_>, lines: &Lines, notes: &mut Notes) -> bool {
        if !lines.are_distinctive() {
            return false;
        }
        let files = self.get(inputs);
        let alone = files.iter().find(|file| lines.are_all_in(&file.added));
        let mut left = lines.clone();
        let mut holders = Vec::new();
        for file in alone.into_iter().chain(files) {
            let found = left.take(&file.added);
            if !found.is_empty() {
                holders.push((file, found));
            }
        }
        if !left.is_empty() {
            return false;
        }
        for (file, found) in holders {
            notes.move_lines_to_untouched(&file.path, file.digest, &found, inputs.provenance);
        }
        true
    }

    /// Those that may hold a file in another form: archives of any size, and exports, dumps or patches.
    pub(super) fn stores(&self, inputs: &Inputs<'_>) -> Vec<PathBuf> {
        let read = self.get(inputs);
        let is_store = |path: &&PathBuf| match read.iter().find(|file| file.path == **path) {
            Some(file) if file.is_own => true,
            _ => OpenFile::open(inputs.view(Side::After), path)
                .is_some_and(|file| is_container(&file)),
        };
        self.newest(inputs)
            .iter()
            .filter(is_store)
            .cloned()
            .collect()
    }

    pub(super) fn paths(&self, inputs: &Inputs<'_>) -> Vec<PathBuf> {
        let files = self.get(inputs);
        files.iter().map(|file| file.path.clone()).collect()
    }

    fn get(&self, inputs: &Inputs<'_>) -> &[EarlierFile] {
        self.read
            .get_or_init(|| read_small(inputs, self.newest(inputs)))
    }

    fn newest(&self, inputs: &Inputs<'_>) -> &[PathBuf] {
        self.newest.get_or_init(|| {
            let mut paths = inputs.provenance.paths();
            paths.retain(|path| inputs.is_untouched_file(path));
            paths.sort_by_cached_key(|path| {
                Reverse(path.metadata().and_then(|info| info.modified()).ok())
            });
            let in_safe_places = paths.into_iter().filter(|path| inputs.is_safe_place(path));
            in_safe_places.take(FILES_MAX).collect()
        })
    }
}

fn read_small(inputs: &Inputs<'_>, paths: &[PathBuf]) -> Vec<EarlierFile> {
    let mut files = Vec::new();
    let mut bytes_left = BYTES_MAX;
    for path in paths {
        let Ok(info) = path.metadata() else {
            continue;
        };
        if info.len() <= bytes_left {
            bytes_left -= info.len();
            files.extend(read(inputs, path));
        }
    }
    files
}

/// `None` if the file is no longer as the task wrote it.
fn read(inputs: &Inputs<'_>, path: &Path) -> Option<EarlierFile> {
    let content = inputs.view(Side::After).read(path)?;
    let digest = digest_of(&content);
    let origin = inputs.provenance.mark_at(path, digest)?.origin;
    let added = match &origin {
        None => added_lines(&[], &content),
        Some(origin) => match users_version(inputs, path, origin) {
            Some(users_version) => added_lines(&users_version, &content),
            // There is no telling what the task has added.
            None => Lines::default(),
        },
    };
    Some(EarlierFile {
        path: path.into(),
        digest,
        added,
        is_own: origin.is_none(),
    })
}

fn users_version(inputs: &Inputs<'_>, path: &Path, origin: &Origin) -> Option<Vec<u8>> {
    let blob = blob_of(origin)?;
    inputs.repositories.of(path, Side::Before)?.git.blob(blob)
}
