//! Learns from the kernel which sensitive files a sandbox has opened.
//!
//! The watches are on the overlay's own files, so what the user opens does not count. An event is queued
//! before `open` returns, and so before the reader can send or print a byte of the file. Truncating counts too,
//! since a file that is renamed and cut would no longer be known by its content.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use verisim_gate::Policy;

use super::index::FILES_MAX;
use crate::Error;
use crate::error::{Doing, Lift};
use crate::run::Stage;

/// Stands for a file whose name is lost, or for files that could not be watched.
pub(super) const UNKNOWN: &str = "(a sensitive file that could not be watched)";
/// On a shared stage: one line of names, then whatever was still queued when the sandbox ended.
const FILE: &str = "opens";
const EVENT_BYTES: usize = 16;
/// An overlay may forget a file that was renamed or has several names, and its watch with it, unless it is held.
const HELD_MAX: usize = 128;

#[derive(Default)]
pub(super) struct Opens {
    /// Shared with init, which keeps it between commands.
    queue: Option<OwnedFd>,
    names: BTreeMap<i32, String>,
    /// Not yet taken.
    found: BTreeSet<String>,
    held: Vec<OwnedFd>,
}

impl Opens {
    /// Takes up the stage's watches, with what was opened while no host was there.
    pub(super) fn resume(stage: &Stage) -> Result<Self, Error> {
        let mut opens = Self {
            queue: stage.deposited()?,
            ..Self::default()
        };
        let path = stage.directory.join(FILE);
        let text = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(opens),
            text => text.doing("read", &path)?,
        };
        let (names, events) = text.split_at(
            text.iter()
                .position(|&byte| byte == b'\n')
                .map_or(0, |at| at + 1),
        );
        opens.names = serde_json::from_slice(names).unwrap_or_default();
        match events.strip_suffix(verisim_sandbox::DEPOSIT_END) {
            Some(events) => opens.note(events),
            None if opens.queue.is_none() => _ = opens.found.insert(UNKNOWN.into()),
            None => {}
        }
        Ok(opens)
    }

    /// The inner error says why not all of `files` are watched.
    pub(super) fn watch(
        &mut self,
        files: &BTreeSet<PathBuf>,
        stage: &Stage,
        policy: &Policy,
    ) -> Result<Result<(), String>, Error> {
        if files.len() > FILES_MAX {
            return Ok(Err(format!(
                "there are over {FILES_MAX} sensitive files; list their directories as `hidden`"
            )));
        }
        let failed = |errno| {
            Err(format!(
                "the sensitive files cannot be watched: {errno}; raise the limits in /proc/sys/fs/inotify"
            ))
        };
        let Some(sandbox) = stage.sandbox.as_ref().filter(|_| !files.is_empty()) else {
            return Ok(Ok(()));
        };
        if self.queue.is_none() {
            match inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK) {
                Ok(queue) => sandbox
                    .deposit(self.queue.insert(queue).as_fd(), None)
                    .lift()?,
                Err(errno) => return Ok(failed(errno)),
            }
        }
        let mut views = BTreeMap::new();
        for file in files {
            let root = stage.root_of(file);
            if let Some(root) = root.filter(|root| !views.contains_key(root)) {
                views.insert(root, stage.layer_at(root)?);
            }
            // Outside the layers, the sandbox has the very file that the host has.
            let place = root
                .and_then(|root| Some((views.get(root)?.view(), file.strip_prefix(root).ok()?)));
            match self.add(place.unwrap_or((rustix::fs::CWD, file))) {
                Ok(watch) => _ = self.names.insert(watch, policy.show(file)),
                Err(Errno::ACCESS)
                    if file
                        .metadata()
                        .is_ok_and(|info| info.uid() == rustix::process::geteuid().as_raw()) =>
                {
                    return Ok(Err(format!(
                        "{file:?} is yours and unreadable, so it cannot be watched; list it as `hidden`"
                    )));
                }
                // What cannot be reached or read from here cannot be from inside.
                Err(
                    Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::ACCESS | Errno::NAMETOOLONG,
                ) => {}
                Err(errno) => return Ok(failed(errno)),
            }
        }
        Ok(Ok(()))
    }

    /// Leaves the watches to init, and has it save what is queued should the sandbox end without a host.
    pub(super) fn leave(self, stage: &Stage) -> Result<(), Error> {
        let Some((queue, sandbox)) = self.queue.zip(stage.sandbox.as_ref()) else {
            return Ok(());
        };
        let path = stage.directory.join(FILE);
        let create = || -> io::Result<File> {
            let mut file = File::create(&path)?;
            file.write_all(&[serde_json::to_vec(&self.names)?, vec![b'\n']].concat())
                .map(|()| file)
        };
        sandbox
            .deposit(queue.as_fd(), Some(create().doing("write", &path)?.as_fd()))
            .lift()
    }

    pub(super) fn queue(&self) -> Option<BorrowedFd<'_>> {
        self.queue.as_ref().map(AsFd::as_fd)
    }

    /// The files that were opened since the last call.
    pub(super) fn take(&mut self) -> BTreeSet<String> {
        let mut buffer = [0; 64 * EVENT_BYTES];
        while let Some(queue) = &self.queue {
            match rustix::io::retry_on_intr(|| rustix::io::read(queue, &mut buffer)) {
                Ok(length) => self.note(&buffer[..length]),
                Err(Errno::AGAIN) => break,
                Err(_) => {
                    self.found.insert(UNKNOWN.into());
                    break;
                }
            }
        }
        std::mem::take(&mut self.found)
    }

    fn add(&mut self, (directory, path): (BorrowedFd<'_>, &Path)) -> Result<i32, Errno> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let file = rustix::fs::openat2(
            directory,
            path,
            flags,
            Mode::empty(),
            ResolveFlags::NO_SYMLINKS,
        )?;
        let info = rustix::fs::fstat(&file)?;
        let queue = self
            .queue
            .as_ref()
            .filter(|_| rustix::fs::FileType::from_raw_mode(info.st_mode).is_file());
        let watch = inotify::add_watch(
            queue.ok_or(Errno::NOENT)?,
            format!("/proc/self/fd/{}", file.as_raw_fd()),
            // To the overlay a new hard link is another file, and all that shows here is a changed link count.
            WatchFlags::OPEN | WatchFlags::MODIFY | WatchFlags::ATTRIB,
        )?;
        let room = if info.st_nlink > 1 {
            2 * HELD_MAX
        } else {
            HELD_MAX
        };
        self.held.extend((self.held.len() < room).then_some(file));
        Ok(watch)
    }

    /// Only files are watched, so no event has a name after it.
    fn note(&mut self, events: &[u8]) {
        for event in events.as_chunks::<EVENT_BYTES>().0 {
            let [watch, mask, ..] = event.as_chunks::<4>().0 else {
                continue;
            };
            if ReadFlags::from_bits_retain(u32::from_ne_bytes(*mask)).intersects(
                ReadFlags::OPEN | ReadFlags::MODIFY | ReadFlags::ATTRIB | ReadFlags::QUEUE_OVERFLOW,
            ) {
                let name = self.names.get(&i32::from_ne_bytes(*watch));
                self.found.insert(name.map_or(UNKNOWN.into(), Clone::clone));
            }
        }
    }
}
