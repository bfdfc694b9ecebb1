//! Git LFS commits a pointer, which names the file by its SHA-256 hash, and keeps the file itself beside git's objects.

use std::path::{Path, PathBuf};

use gix_hash::ObjectId;
use verisim_gate::Digest;

use crate::git::location::{follow, resolved};
use crate::git::snapshot::Snapshot;
use crate::hasher::digest_of;
use crate::state;
use crate::view::Outlook;

const VERSION_LINE: &str = "version https://git-lfs.github.com/spec/v1\n";

/// A file as Git LFS knows it.
#[derive(Clone, Copy)]
pub(crate) struct Object {
    pub(crate) digest: Digest,
    pub(crate) size: u64,
}

/// The directory of a repository's large files.
pub(crate) fn directory(git: &Snapshot<'_>) -> PathBuf {
    let storage = git.settings().value("lfs.storage").unwrap_or("lfs");
    resolved(&follow(&git.location.common, storage.as_bytes()).join("objects"))
}

impl Object {
    /// `None` if `blob` is no pointer, or one whose file an extension has changed.
    pub(crate) fn named_by(blob: &[u8]) -> Option<Self> {
        let text = str::from_utf8(blob).ok()?.strip_prefix(VERSION_LINE)?;
        let (hex, size) = text.strip_prefix("oid sha256:")?.split_once("\nsize ")?;
        let digest: [u8; 32] = hex::FromHex::from_hex(hex).ok()?;
        Some(Self {
            digest: digest.into(),
            size: size.trim_end().parse().ok()?,
        })
    }

    /// The id of its pointer. There is only one way to write that.
    pub(crate) fn pointer(self, git: &Snapshot<'_>) -> Option<ObjectId> {
        let text = format!(
            "{VERSION_LINE}oid sha256:{}\nsize {}\n",
            self.digest, self.size
        );
        git.blob_id(text.as_bytes(), text.len() as u64)
    }

    pub(crate) fn path_in(self, directory: &Path) -> PathBuf {
        let hex = self.digest.to_string();
        directory.join(&hex[..2]).join(&hex[2..4]).join(&hex)
    }

    /// Whether a file of its name and size is stored.
    pub(crate) fn is_present(self, view: Outlook<'_>, git: &Snapshot<'_>) -> bool {
        let Some(file) = view.file(&self.path_in(&directory(git))) else {
            return false;
        };
        file.metadata().is_ok_and(|info| info.len() == self.size)
    }

    /// Whether the stored file has the right content. This reads all of it.
    pub(crate) fn is_intact(self, view: Outlook<'_>, git: &Snapshot<'_>) -> bool {
        self.is_at(view, &self.path_in(&directory(git)))
    }

    /// Whether the file at `path` is this one. This reads all of it.
    pub(crate) fn is_at(self, view: Outlook<'_>, path: &Path) -> bool {
        let size = view.file(path).and_then(|file| file.metadata().ok());
        if size.map(|info| info.len()) != Some(self.size) {
            return false;
        }
        let Some(file) = view.open(path) else {
            return false;
        };
        state::hash(file, self.size).is_ok_and(|digest| digest == self.digest)
    }

    pub(super) fn read(
        self,
        view: Outlook<'_>,
        git: &Snapshot<'_>,
        bytes_max: u64,
    ) -> Option<Vec<u8>> {
        if self.size > bytes_max {
            return None;
        }
        let content = view.read(&self.path_in(&directory(git)))?;
        (digest_of(&content) == self.digest).then_some(content)
    }
}
