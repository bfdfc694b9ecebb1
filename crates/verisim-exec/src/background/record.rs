//! The paths that each command on a shared stage has written, in a file that the sandbox's init appends to.
//!
//! The command's host keeps the file locked. One that can be locked is that of a host that has died, and what it
//! names must never commit.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use verisim_sandbox::{RECORDED_PATH, RECORDED_TREE};
use verisim_stage::Claims;
use verisim_store::{Doing, entries, new_id};

use crate::error::Error;

const DIRECTORY: &str = "commands";
/// What older processes have written while commands ran, as far as init is told of that.
const OLDER: &str = "older";

/// The record of this process's command. Unless it is [removed](Record::remove), it ends as a dead one.
#[derive(Debug)]
pub(crate) struct Record {
    path: PathBuf,
    _lock: File,
}

/// The records of a stage's other commands.
#[derive(Default)]
pub(super) struct Others {
    pub(super) running: Claims,
    pub(super) is_any_running: bool,
    pub(super) dead: Claims,
    pub(super) dead_files: Vec<PathBuf>,
}

impl Record {
    /// The caller has the stage's lock.
    pub(super) fn begin(stage: &Path) -> Result<Self, Error> {
        let directory = stage.join(DIRECTORY);
        let path = directory.join(new_id()?);
        let create = || {
            fs::create_dir_all(&directory)?;
            let file = File::create_new(&path)?;
            file.lock().map(|()| file)
        };
        let lock = create().doing("create", &path)?;
        Ok(Self { path, _lock: lock })
    }

    /// A descriptor that does not share the lock.
    pub(super) fn open_to_append(&self) -> Result<File, Error> {
        let opened = File::options().append(true).open(&self.path);
        Ok(opened.doing("open", &self.path)?)
    }

    pub(super) fn add(&self, paths: &[PathBuf]) -> Result<(), Error> {
        Ok(append(&self.path, paths).doing("write", &self.path)?)
    }

    pub(crate) fn claims(&self) -> Result<Claims, Error> {
        read(&self.path)
    }

    pub(super) fn remove(self) -> Result<(), Error> {
        Ok(fs::remove_file(&self.path).doing("remove", &self.path)?)
    }
}

impl Others {
    /// The caller has the stage's lock.
    pub(super) fn read(stage: &Path, own: Option<&Record>) -> Result<Self, Error> {
        let mut others = Self::default();
        for path in entries(&stage.join(DIRECTORY)) {
            if own.is_some_and(|own| own.path == path) {
                continue;
            }
            if File::open(&path).doing("open", &path)?.try_lock().is_ok() {
                others.dead.extend(read(&path)?);
                others.dead_files.push(path);
            } else {
                others.running.extend(read(&path)?);
                others.is_any_running = true;
            }
        }
        Ok(others)
    }
}

/// The record of the older processes, to append to. It begins afresh unless a command `is_running`.
pub(super) fn open_older(stage: &Path, is_running: bool) -> Result<File, Error> {
    let path = stage.join(OLDER);
    let open = || {
        let file = File::options().create(true).append(true).open(&path)?;
        if !is_running {
            file.set_len(0)?;
        }
        io::Result::Ok(file)
    };
    Ok(open().doing("open", &path)?)
}

pub(super) fn read_older(stage: &Path) -> Result<Claims, Error> {
    read(&stage.join(OLDER))
}

/// Adds `paths` to a file in the records' format.
pub(super) fn append(file: &Path, paths: &[PathBuf]) -> io::Result<()> {
    let mut bytes = Vec::new();
    for path in paths {
        bytes.push(RECORDED_PATH);
        bytes.extend(path.as_os_str().as_bytes());
        bytes.push(0);
    }
    let mut file = File::options().create(true).append(true).open(file)?;
    file.write_all(&bytes)
}

/// A file that is missing claims nothing.
pub(super) fn read(file: &Path) -> Result<Claims, Error> {
    let bytes = match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        bytes => bytes.doing("read", file)?,
    };
    let mut claims = Claims::default();
    for (mark, path) in bytes
        .split(|byte| *byte == 0)
        .filter_map(<[u8]>::split_first)
    {
        let path = PathBuf::from(OsStr::from_bytes(path));
        if *mark == RECORDED_TREE {
            claims.add_tree(path);
        } else {
            claims.add(path);
        }
    }
    Ok(claims)
}
