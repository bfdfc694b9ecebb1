//! An open file, as the loss rule reads it.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use verisim_loss::{Content, SMALL_BYTES_MAX};

use crate::sqlite::names;
use crate::view::Outlook;

/// A regular file on one side of a change. Once it has been read whole, it is not read again.
pub(crate) struct OpenFile<'a> {
    view: Outlook<'a>,
    path: PathBuf,
    file: File,
    size: u64,
    small_bytes: OnceCell<Option<Vec<u8>>>,
    log: OnceCell<Option<Box<OpenFile<'a>>>>,
}

impl<'a> OpenFile<'a> {
    /// `None` if no regular file can be opened at `path`.
    pub(crate) fn open(view: Outlook<'a>, path: &Path) -> Option<Self> {
        let file = view.open(path)?;
        let size = file.metadata().ok()?.len();
        Some(Self::new(view, path, file, size))
    }

    /// `file` has just been opened, and is what `view` shows at `path`.
    pub(crate) fn new(view: Outlook<'a>, path: &Path, file: File, size: u64) -> Self {
        Self {
            view,
            path: path.into(),
            file,
            size,
            small_bytes: OnceCell::new(),
            log: OnceCell::new(),
        }
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    /// All of it. `None` if it is large or cannot be read.
    pub(crate) fn small_bytes(&self) -> Option<&[u8]> {
        self.small_bytes
            .get_or_init(|| self.read_small())
            .as_deref()
    }

    /// The file, to be read from its start.
    pub(crate) fn rewound(&self) -> io::Result<&File> {
        let mut file = &self.file;
        file.rewind()?;
        Ok(file)
    }

    fn read_small(&self) -> Option<Vec<u8>> {
        if self.size > SMALL_BYTES_MAX {
            return None;
        }
        let mut bytes = vec![0; self.size as usize];
        self.file.read_exact_at(&mut bytes, 0).ok()?;
        Some(bytes)
    }
}

impl Content for OpenFile<'_> {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self.small_bytes.get() {
            Some(Some(bytes)) => bytes.read_at(buffer, offset),
            _ => self.file.read_at(buffer, offset),
        }
    }

    fn write_ahead_log(&self) -> Option<&dyn Content> {
        let log = self.log.get_or_init(|| {
            let path = names::beside(&self.path, names::LOG);
            Self::open(self.view, &path).map(Box::new)
        });
        Some(log.as_deref()?)
    }
}
