//! What a repository answers about a file.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::PathBuf;

use verisim_loss::Content;

use crate::content::OpenFile;
use crate::entry::Side;
use crate::git::ObjectId;
use crate::git::checkout::CONVERTED_BYTES_MAX;
use crate::inspect::changed_file::ChangedFile;

/// A repository has the content, so the change need not be held for it.
pub(in crate::inspect::loss) struct Saved {
    pub(super) repository: PathBuf,
    pub(super) certainty: Certainty,
}

/// Only what is lasting need not be kept as well.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Certainty {
    /// The very bytes come back, from a place that ordinary work leaves alone.
    Lasting,
    /// They are in an index, a stash, a reflog, a shelf or a bundle, which ordinary work lets go of.
    Passing,
    /// The text comes back, but with other line endings, keywords or byte order.
    TextOnly,
}

/// The version from which a file's unsaved lines are counted, as it would be checked out.
pub(in crate::inspect::loss) struct SavedVersion<'a> {
    pub(in crate::inspect::loss) blob: ObjectId,
    pub(in crate::inspect::loss) content: SavedContent<'a>,
}

pub(in crate::inspect::loss) enum SavedContent<'a> {
    Bytes(Vec<u8>),
    /// A file of Git LFS, which may be too large to read at once.
    File(OpenFile<'a>),
}

impl Content for SavedContent<'_> {
    fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.size(),
            Self::File(file) => file.size(),
        }
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self {
            Self::Bytes(bytes) => bytes.read_at(buffer, offset),
            Self::File(file) => file.read_at(buffer, offset),
        }
    }
}

/// One side of a file, if it is small enough to be compared with what a repository would write.
pub(super) fn whole_content<'f>(file: &'f ChangedFile<'_>, side: Side) -> Option<Cow<'f, [u8]>> {
    let content = file.content(side)?;
    if let Some(bytes) = content.small_bytes() {
        return Some(bytes.into());
    }
    if content.size() > CONVERTED_BYTES_MAX {
        return None;
    }
    let mut bytes = Vec::new();
    let mut reader = content.rewound().ok()?.take(CONVERTED_BYTES_MAX);
    reader.read_to_end(&mut bytes).ok()?;
    Some(bytes.into())
}
