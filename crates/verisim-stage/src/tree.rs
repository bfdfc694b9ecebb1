//! Reaches paths of any depth below a directory without following a symbolic link.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, ResolveFlags, Statx, StatxFlags};
use rustix::io::Errno;

const HANDLE: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);
/// The kernel takes paths shorter than 4,096 bytes, so longer ones are opened in pieces.
const PIECE_BYTES_MAX: usize = 4000;
const LEASE_RETRIES: usize = 500;
const LEASE_RETRY: Duration = Duration::from_millis(1);

/// A directory. Paths are relative to it, with or without a leading slash.
pub(crate) struct Tree {
    root: Rc<OwnedFd>,
    /// Paths mostly come in order, so the last directory is usually the next one too.
    last: RefCell<Option<(OsString, Rc<OwnedFd>)>>,
}

/// A name in an open directory.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) parent: Rc<OwnedFd>,
    pub(crate) name: OsString,
}

impl Tree {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self::of(rustix::fs::open(path, HANDLE, Mode::empty())?))
    }

    pub(crate) fn real() -> io::Result<Self> {
        Self::open(Path::new("/"))
    }

    /// For another thread to [borrow](Self::borrowed).
    pub(crate) fn root(&self) -> BorrowedFd<'_> {
        self.root.as_fd()
    }

    pub(crate) fn borrowed(root: BorrowedFd<'_>) -> io::Result<Self> {
        Ok(Self::of(root.try_clone_to_owned()?))
    }

    fn of(root: OwnedFd) -> Self {
        Self {
            root: root.into(),
            last: RefCell::default(),
        }
    }

    pub(crate) fn place(&self, path: &Path) -> io::Result<Place> {
        let parent = self.directory(path.parent().unwrap_or(Path::new("")))?;
        Ok(Place {
            parent,
            name: path.file_name().unwrap_or(OsStr::new(".")).into(),
        })
    }

    /// `None` if nothing is there, or if something other than a directory is above it.
    pub(crate) fn stat(&self, path: &Path) -> io::Result<Option<Statx>> {
        match self.place(path).and_then(|place| place.stat()) {
            Err(error) if is_absent(&error) => Ok(None),
            found => found.map(Some),
        }
    }

    pub(crate) fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        self.place(path)?.list()
    }

    /// Call it after removing or replacing a directory.
    pub(crate) fn forget(&self) {
        self.last.take();
    }

    pub(crate) fn make_directories(&self, path: &Path) -> io::Result<()> {
        let missing: Vec<&Path> = path
            .ancestors()
            .take_while(|path| self.directory(path).is_err())
            .collect();
        missing
            .into_iter()
            .rev()
            .try_for_each(|path| self.place(path)?.make_directory())
    }

    /// Removes `top` and all below it, whatever their modes.
    pub(crate) fn remove(&self, top: &Path) -> io::Result<()> {
        let mut pending = vec![(top.to_path_buf(), false)];
        while let Some((path, emptied)) = pending.pop() {
            let place = self.place(&path)?;
            let removed = if emptied {
                place.remove(true)
            } else {
                place.remove(false)
            };
            match removed {
                Err(error)
                    if error.kind() == io::ErrorKind::IsADirectory
                        && place.remove(true).is_err() =>
                {
                    let names = place.set_mode(0o700).and_then(|()| place.list())?;
                    pending.push((path.clone(), true));
                    pending.extend(names.into_iter().map(|name| (path.join(name), false)));
                }
                Err(error)
                    if !matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::IsADirectory
                    ) =>
                {
                    return Err(error);
                }
                _ => {}
            }
        }
        self.forget();
        Ok(())
    }

    fn directory(&self, path: &Path) -> io::Result<Rc<OwnedFd>> {
        if let Some((_, fd)) = self
            .last
            .borrow()
            .as_ref()
            .filter(|(known, _)| known == path.as_os_str())
        {
            return Ok(fd.clone());
        }
        let mut rest = path
            .strip_prefix("/")
            .unwrap_or(path)
            .as_os_str()
            .as_bytes();
        let mut fd = self.root.clone();
        while !rest.is_empty() {
            let cut = rest
                .get(..PIECE_BYTES_MAX)
                .and_then(|head| head.iter().rposition(|&byte| byte == b'/'));
            let piece = &rest[..cut.unwrap_or(rest.len())];
            fd = rustix::fs::openat2(&fd, piece, HANDLE, Mode::empty(), ResolveFlags::NO_SYMLINKS)?
                .into();
            rest = rest.get(piece.len() + 1..).unwrap_or_default();
        }
        self.last.replace(Some((path.into(), fd.clone())));
        Ok(fd)
    }
}

impl Place {
    pub(crate) fn sibling(&self, name: impl Into<OsString>) -> Self {
        Self {
            parent: self.parent.clone(),
            name: name.into(),
        }
    }

    /// For the calls that take no directory, on what cannot be opened.
    pub(crate) fn path(&self) -> PathBuf {
        Path::new(&format!("/proc/self/fd/{}", self.parent.as_raw_fd())).join(&self.name)
    }

    pub(crate) fn stat(&self) -> io::Result<Statx> {
        let wanted = StatxFlags::BASIC_STATS | StatxFlags::BTIME | StatxFlags::MNT_ID;
        Ok(rustix::fs::statx(
            &self.parent,
            &self.name,
            AtFlags::SYMLINK_NOFOLLOW,
            wanted,
        )?)
    }

    /// Opens a file or directory for reading. A FIFO in its place does not block.
    pub(crate) fn open(&self) -> io::Result<File> {
        self.open_with(OFlags::RDONLY)
    }

    pub(crate) fn open_with(&self, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let open = || rustix::fs::openat(&self.parent, &self.name, flags, Mode::RUSR | Mode::WUSR);
        // Another commit may have a lease on it for a moment, to ask who holds it.
        for _ in 0..LEASE_RETRIES {
            match open() {
                Err(Errno::WOULDBLOCK) => std::thread::sleep(LEASE_RETRY),
                opened => return Ok(opened?.into()),
            }
        }
        Ok(open()?.into())
    }

    pub(crate) fn list(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in Dir::new(self.open_with(OFlags::DIRECTORY)?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            names.extend((name != "." && name != "..").then(|| name.to_owned()));
        }
        Ok(names)
    }

    pub(crate) fn link_target(&self) -> io::Result<Vec<u8>> {
        Ok(rustix::fs::readlinkat(&self.parent, &self.name, Vec::new())?.into_bytes())
    }

    pub(crate) fn make_directory(&self) -> io::Result<()> {
        Ok(rustix::fs::mkdirat(&self.parent, &self.name, Mode::RWXU)?)
    }

    pub(crate) fn remove(&self, directory: bool) -> io::Result<()> {
        let flags = if directory {
            AtFlags::REMOVEDIR
        } else {
            AtFlags::empty()
        };
        Ok(rustix::fs::unlinkat(&self.parent, &self.name, flags)?)
    }

    pub(crate) fn set_mode(&self, mode: u32) -> io::Result<()> {
        Ok(rustix::fs::chmodat(
            &self.parent,
            &self.name,
            Mode::from_raw_mode(mode),
            AtFlags::empty(),
        )?)
    }

    /// Gives this file the further name `to`.
    pub(crate) fn link(&self, to: &Self) -> io::Result<()> {
        Ok(rustix::fs::linkat(
            &self.parent,
            &self.name,
            to.parent.as_fd(),
            &to.name,
            AtFlags::empty(),
        )?)
    }

    pub(crate) fn rename(&self, to: &Self) -> io::Result<()> {
        Ok(rustix::fs::renameat(
            &self.parent,
            &self.name,
            &to.parent,
            &to.name,
        )?)
    }
}

pub(crate) fn file_type(info: &Statx) -> FileType {
    FileType::from_raw_mode(info.stx_mode.into())
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)
    )
}

/// The disk space taken below a directory that may be changing. What cannot be read is not counted.
pub fn allocated_bytes(directory: BorrowedFd<'_>) -> u64 {
    let Ok(tree) = Tree::borrowed(directory) else {
        return 0;
    };
    let (mut total, mut pending) = (0, vec![PathBuf::new()]);
    while let Some(directory) = pending.pop() {
        for path in tree
            .list(&directory)
            .into_iter()
            .flatten()
            .map(|name| directory.join(name))
        {
            if let Ok(Some(info)) = tree.stat(&path) {
                total += allocated(&info);
                pending.extend(file_type(&info).is_dir().then_some(path));
            }
        }
    }
    total
}

/// Each name of a linked file bears its share.
pub(crate) fn allocated(info: &Statx) -> u64 {
    let names = if file_type(info).is_dir() {
        1
    } else {
        info.stx_nlink.max(1)
    };
    info.stx_blocks * 512 / u64::from(names)
}
