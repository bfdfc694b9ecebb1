//! Reads the file system as it is before a change, or as it would be after.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use verisim_gate::NodeKind;

use crate::copy;
use crate::entry::{self, Entry, Side};
use crate::staged::Staged;
use crate::state::State;
use crate::tree::{Place, Tree};

/// Git's own files, and the user's files that are compared with them, are read up to this size.
const READ_BYTES_MAX: u64 = 256 << 20;

/// The file system on one side of a change. Paths are absolute.
#[derive(Clone, Copy, Debug)]
pub struct Outlook<'a> {
    /// `None` is the real tree.
    change: Option<&'a Staged>,
}

enum Found<'a> {
    Real,
    Staged(&'a Staged, &'a Entry),
    Missing,
}

impl<'a> Outlook<'a> {
    pub(crate) const REAL: Self = Self { change: None };

    /// The side before is the real tree.
    pub fn new(change: &'a Staged, side: Side) -> Self {
        Self {
            change: (side == Side::After).then_some(change),
        }
    }

    /// What is at `path`, with no link followed on the way, and its target if it is a link.
    ///
    /// # Errors
    /// If it cannot be read.
    pub fn kind(&self, path: &Path) -> io::Result<Option<(NodeKind, Option<PathBuf>)>> {
        let Some((place, state)) = self.locate(path)? else {
            return Ok(None);
        };
        let target = place
            .filter(|_| state.node.kind == NodeKind::Symlink)
            .map(|link| link.link_target());
        Ok(Some((
            state.node.kind,
            target
                .transpose()?
                .map(|target| OsString::from_vec(target).into()),
        )))
    }

    /// The start of the regular file at `path`, with no link followed.
    ///
    /// # Errors
    /// If it cannot be read.
    pub fn read_start(&self, path: &Path, bytes_max: u64) -> io::Result<Option<Vec<u8>>> {
        let Some((Some(place), _)) = self.locate(path)?.filter(|(_, state)| state.is_file()) else {
            return Ok(None);
        };
        let is_staged = matches!(self.find(path), Found::Staged(..));
        let (file, mut content) = (
            if is_staged {
                copy::open_stored(&place)
            } else {
                place.open()
            },
            Vec::new(),
        );
        file?
            .take(bytes_max)
            .read_to_end(&mut content)
            .map(|_| Some(content))
    }

    /// A staged directory has no place.
    pub(crate) fn locate(&self, path: &Path) -> io::Result<Option<(Option<Place>, State)>> {
        match self.find(path) {
            Found::Real => {
                let real = Tree::real()?;
                real.stat(path)?
                    .map(|info| Ok((Some(real.place(path)?), State::glance(&info))))
                    .transpose()
            }
            Found::Staged(change, entry) => {
                let stored = |_| change.new_place(&Tree::open(&change.directory)?, entry);
                let place = entry.stored(Side::After).map(stored).transpose()?;
                Ok(entry.after.clone().map(|state| (place, state)))
            }
            Found::Missing => Ok(None),
        }
    }

    /// Where the regular file at `path` can be opened. A staged link is never followed.
    pub(crate) fn file(&self, path: &Path) -> Option<PathBuf> {
        match self.find(path) {
            Found::Real => fs::metadata(path)
                .is_ok_and(|info| info.is_file())
                .then(|| path.into()),
            Found::Staged(change, entry) => {
                entry.file(Side::After)?;
                Some(change.directory.join(change.new_name(entry).ok()?))
            }
            Found::Missing => None,
        }
    }

    pub(crate) fn open(&self, path: &Path) -> Option<fs::File> {
        let nonblocking = rustix::fs::OFlags::NONBLOCK.bits() as i32;
        fs::File::options()
            .read(true)
            .custom_flags(nonblocking)
            .open(self.file(path)?)
            .ok()
    }

    pub(crate) fn read(&self, path: &Path) -> Option<Vec<u8>> {
        let file = self.open(path)?;
        let size = file
            .metadata()
            .ok()
            .map(|info| info.len())
            .filter(|size| *size <= READ_BYTES_MAX)?;
        let mut content = Vec::with_capacity(size as usize);
        file.take(READ_BYTES_MAX)
            .read_to_end(&mut content)
            .ok()
            .map(|_| content)
    }

    /// Whether `path` is a directory itself, not a link to one.
    pub(crate) fn is_directory(&self, path: &Path) -> bool {
        match self.find(path) {
            Found::Real => fs::symlink_metadata(path).is_ok_and(|info| info.is_dir()),
            Found::Staged(_, entry) => entry.is_directory(Side::After),
            Found::Missing => false,
        }
    }

    pub(crate) fn exists(&self, path: &Path) -> bool {
        match self.find(path) {
            Found::Real => fs::symlink_metadata(path).is_ok(),
            Found::Staged(_, entry) => entry.after.is_some(),
            Found::Missing => false,
        }
    }

    /// The paths in `directory`.
    pub fn list(&self, directory: &Path) -> Vec<PathBuf> {
        let real = fs::read_dir(directory)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name());
        let staged = self
            .change
            .map_or(&[][..], |change| entry::subtree(&change.entries, directory));
        let staged = staged
            .iter()
            .filter(|entry| entry.path.parent() == Some(directory));
        let names: BTreeSet<OsString> = real
            .chain(staged.filter_map(|entry| Some(entry.path.file_name()?.into())))
            .collect();
        let paths = names.into_iter().map(|name| directory.join(name));
        paths
            .filter(|path| self.change.is_none() || self.exists(path))
            .collect()
    }

    /// Everything below `top` that is not a directory.
    pub(crate) fn files_below(&self, top: &Path) -> Vec<PathBuf> {
        let (mut files, mut pending) = (Vec::new(), vec![top.to_path_buf()]);
        while let Some(directory) = pending.pop() {
            for path in self.list(&directory) {
                if self.is_directory(&path) {
                    pending.push(path)
                } else {
                    files.push(path)
                }
            }
        }
        files
    }

    fn find(&self, path: &Path) -> Found<'a> {
        let Some(change) = self.change else {
            return Found::Real;
        };
        let nearest = path
            .ancestors()
            .find_map(|above| entry::position(&change.entries, above));
        match nearest.map(|index| &change.entries[index]) {
            Some(entry) if entry.path == path => Found::Staged(change, entry),
            Some(above)
                if !(above.is_directory(Side::Before) && above.is_directory(Side::After)) =>
            {
                Found::Missing
            }
            _ => Found::Real,
        }
    }
}
