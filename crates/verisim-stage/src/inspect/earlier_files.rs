//! Files that the task wrote in earlier commands, and that may keep what a change takes from another.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use verisim_gate::{Digest, Origin};
use verisim_loss::{Lines, added_lines};

use super::inputs::Inputs;
use super::notes::Notes;
use super::origin::blob_of;
use crate::entry::Side;
use crate::hasher::digest_of;

/// The newest files are read, up to this many and this much in all.
const FILES_MAX: usize = 64;
const BYTES_MAX: u64 = 8 << 20;

/// They are read only once something would otherwise be lost.
#[derive(Default)]
pub(super) struct EarlierFiles(OnceCell<Vec<EarlierFile>>);

struct EarlierFile {
    path: PathBuf,
    digest: Digest,
    /// The lines that the task has put there.
    added: Lines,
}

impl EarlierFiles {
    /// Whether one of them has gained every one of `lines`, as when code is moved in two steps.
    /// If so it becomes the user's.
    pub(super) fn follow(&self, inputs: &Inputs<'_>, lines: &Lines, notes: &mut Notes) -> bool {
        if !lines.are_distinctive() {
            return false;
        }
        let files = self.get(inputs);
        let Some(file) = files.iter().find(|file| lines.are_all_in(&file.added)) else {
            return false;
        };
        notes.move_lines_to_untouched(&file.path, file.digest, lines, inputs.provenance);
        true
    }

    pub(super) fn paths(&self, inputs: &Inputs<'_>) -> Vec<PathBuf> {
        let files = self.get(inputs);
        files.iter().map(|file| file.path.clone()).collect()
    }

    fn get(&self, inputs: &Inputs<'_>) -> &[EarlierFile] {
        self.0.get_or_init(|| read_newest(inputs))
    }
}

fn read_newest(inputs: &Inputs<'_>) -> Vec<EarlierFile> {
    let mut paths = inputs.provenance.paths();
    paths.retain(|path| inputs.is_untouched_file(path));
    paths.sort_by_cached_key(|path| Reverse(path.metadata().and_then(|info| info.modified()).ok()));
    let in_safe_places = paths.iter().filter(|path| inputs.is_safe_place(path));

    let mut files = Vec::new();
    let mut bytes_left = BYTES_MAX;
    for path in in_safe_places.take(FILES_MAX) {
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
    let added = match inputs.provenance.mark_at(path, digest)?.origin {
        None => added_lines(&[], &content),
        Some(origin) => match users_version(inputs, path, &origin) {
            Some(users_version) => added_lines(&users_version, &content),
            // There is no telling what the task has added.
            None => Lines::default(),
        },
    };
    Some(EarlierFile {
        path: path.into(),
        digest,
        added,
    })
}

fn users_version(inputs: &Inputs<'_>, path: &Path, origin: &Origin) -> Option<Vec<u8>> {
    let blob = blob_of(origin)?;
    inputs.repositories.of(path, Side::Before)?.git.blob(blob)
}
