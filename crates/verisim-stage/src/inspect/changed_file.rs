//! Reads the two sides of a file that a change touches. Each is opened once, when it is first needed.

use std::cell::OnceCell;
use std::io;
use std::path::Path;

use crate::content::OpenFile;
use crate::copy;
use crate::entry::{Entry, Side};
use crate::error::{Context, Error};
use crate::staged::{OLD, Staged, old_place};
use crate::tree::Tree;
use crate::view::Outlook;

/// The places that hold the old and the new files of a change.
pub(super) struct ChangedFiles<'a> {
    change: &'a Staged,
    real: Tree,
    store: Tree,
    /// The old files have left the real tree.
    is_committed: bool,
}

pub(super) struct ChangedFile<'a> {
    pub(super) entry: &'a Entry,
    files: &'a ChangedFiles<'a>,
    before: OnceCell<Option<OpenFile<'a>>>,
    after: OnceCell<Option<OpenFile<'a>>>,
}

impl<'a> ChangedFiles<'a> {
    pub(super) fn new(change: &'a Staged) -> Result<Self, Error> {
        Ok(Self {
            change,
            real: Tree::real().doing("open", Path::new("/"))?,
            store: change.store()?,
            is_committed: change.directory.join(OLD).exists(),
        })
    }

    pub(super) fn real(&self) -> &Tree {
        &self.real
    }

    pub(super) fn get<'f>(&'f self, entry: &'f Entry) -> ChangedFile<'f> {
        ChangedFile {
            entry,
            files: self,
            before: OnceCell::new(),
            after: OnceCell::new(),
        }
    }

    /// `None` if that side is no regular file, or cannot be opened.
    pub(super) fn open(&self, entry: &Entry, side: Side) -> Option<OpenFile<'a>> {
        let size = entry.file(side)?.node.size;
        let file = self.open_without_following(entry, side).ok()?;
        let view = Outlook::new(self.change, side);
        Some(OpenFile::new(view, &entry.path, file, size))
    }

    fn open_without_following(&self, entry: &Entry, side: Side) -> io::Result<std::fs::File> {
        match side {
            Side::Before if self.is_committed => copy::open_stored(&old_place(&self.store, entry)?),
            Side::Before => self.real.place(&entry.path)?.open(),
            Side::After => copy::open_stored(&self.change.new_place(&self.store, entry)?),
        }
    }
}

impl<'a> ChangedFile<'a> {
    pub(super) fn path(&self) -> &'a Path {
        &self.entry.path
    }

    /// The file on `side`, however long it would take to read it all.
    pub(super) fn opened(&self, side: Side) -> Option<&OpenFile<'a>> {
        let cell = match side {
            Side::Before => &self.before,
            Side::After => &self.after,
        };
        cell.get_or_init(|| self.files.open(self.entry, side))
            .as_ref()
    }

    /// The file on `side`, if it can be read to its end. One without a hash is unreadable, or mostly holes.
    pub(super) fn content(&self, side: Side) -> Option<&OpenFile<'a>> {
        self.entry.digest(side)?;
        self.opened(side)
    }

    pub(super) fn small_bytes(&self, side: Side) -> Option<&[u8]> {
        self.content(side)?.small_bytes()
    }
}
