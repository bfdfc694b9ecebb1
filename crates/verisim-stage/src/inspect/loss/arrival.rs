//! Where the new content of a file comes from, when the loss rule asks.

use std::fs;
use std::path::Path;

use verisim_gate::Digest;
use verisim_loss::{Arrival, SMALL_BYTES_MAX};

use super::copies::Copies;
use super::restore::checked_out_version;
use crate::entry::Side;
use crate::hasher::digest_of;
use crate::inspect::changed_file::ChangedFile;
use crate::inspect::inputs::Inputs;

/// How many files of a directory are tried as the source of a copy.
const SIBLINGS_MAX: usize = 500;

pub(super) struct NewContent<'a, 'i, 'f> {
    pub(super) inputs: &'a Inputs<'i>,
    pub(super) file: &'a ChangedFile<'f>,
    pub(super) copies: &'a Copies<'a>,
}

impl Arrival for NewContent<'_, '_, '_> {
    fn is_checked_out(&self) -> bool {
        checked_out_version(self.inputs, self.file).is_some()
    }

    fn is_moved(&self) -> bool {
        self.copies.is_moved_in(self.file.entry)
    }

    fn is_copied(&self) -> bool {
        let size = self.file.entry.size(Side::After);
        if size > SMALL_BYTES_MAX {
            return false;
        }
        let Some(digest) = self.file.entry.digest(Side::After) else {
            return false;
        };
        let Some(Ok(siblings)) = self.file.path().parent().map(fs::read_dir) else {
            return false;
        };
        for sibling in siblings.flatten().take(SIBLINGS_MAX) {
            let Ok(info) = sibling.metadata() else {
                continue;
            };
            if info.is_file() && info.len() == size && self.is_users_file(&sibling.path(), digest) {
                return true;
            }
        }
        false
    }
}

impl NewContent<'_, '_, '_> {
    /// Whether `path` had the content with `digest` before the change, and not from this task.
    fn is_users_file(&self, path: &Path, digest: Digest) -> bool {
        let Some(content) = self.inputs.view(Side::Before).read(path) else {
            return false;
        };
        digest_of(&content) == digest && self.inputs.provenance.mark_at(path, digest).is_none()
    }
}
