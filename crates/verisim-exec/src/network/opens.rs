//! Learns from the kernel which sensitive files a sandbox has opened.
//!
//! The watches are on the overlay's own files, so what the user opens does not count. An event is queued
//! before `open` returns, and so before the reader can send or print a byte of the file. Truncating counts too,
//! since a file that is renamed and cut would no longer be known by its content.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use verisim_gate::Policy;
use verisim_store::Doing;

use super::index::FILES_MAX;
use super::read_log::{Opened, ReadLog};
use crate::error::Error;
use crate::stage::Stage;

/// Stands for a file whose name is lost, or for files that could not be watched.
pub(super) const UNKNOWN: &str = "(a sensitive file that could not be watched)";
/// On a shared stage: one line of names, then whatever was still queued when the sandbox ended.
const FILE: &str = "opens";
/// On a shared stage, several processes read the one queue. Each has this locked until it has noted what it read, or
/// another could let a secret leave meanwhile.
const LOCK: &str = "opens.lock";
/// Exists once one of them has found the budget overspent.
const OVERSPENT: &str = "overspent";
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
    /// Of all files that are opened, where that is noted.
    pub(super) log: Option<ReadLog>,
    /// The directory of a shared stage, and its lock.
    shared: Option<(PathBuf, Arc<File>)>,
}

/// The right to read the queue, until it is dropped.
pub(super) struct Turn(Option<Arc<File>>);

/// Whether every sensitive file is watched.
pub(super) enum Coverage {
    Complete,
    /// With the cause and the remedy.
    Partial(String),
}

impl Opens {
    /// Takes up the stage's watches, with what was opened while no host was there.
    pub(super) fn resume(stage: &Stage) -> Result<Self, Error> {
        let mut opens = Self {
            queue: stage.deposited()?,
            // On a shared stage, any command may have begun it.
            log: stage.is_shared().then(|| ReadLog::of(stage)),
            ..Self::default()
        };
        if stage.is_shared() {
            let path = stage.directory.join(LOCK);
            let lock = File::options().create(true).append(true).open(&path);
            opens.shared = Some((stage.directory.clone(), lock.doing("open", &path)?.into()));
        }
        let _turn = opens.turn();
        let path = stage.directory.join(FILE);
        let text = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(opens),
            text => text.doing("read", &path)?,
        };
        let mut parts = text.splitn(2, |&byte| byte == b'\n');
        let names = parts.next().unwrap_or_default();
        let events = parts.next().unwrap_or_default();
        opens.names = serde_json::from_slice(names).unwrap_or_default();
        if let Some(events) = events.strip_suffix(verisim_sandbox::DEPOSIT_END) {
            opens.note(events);
        } else if opens.queue.is_none() {
            // The sandbox has ended without saving its queue.
            opens.found.insert(UNKNOWN.into());
        }
        Ok(opens)
    }

    /// Waits until no other process reads the queue. If that fails, everything counts as read.
    pub(super) fn turn(&mut self) -> Turn {
        let lock = self.shared.as_ref().map(|(_, lock)| lock.clone());
        if lock.as_ref().is_some_and(|lock| lock.lock().is_err()) {
            self.found.insert(UNKNOWN.into());
        }
        Turn(lock)
    }

    /// Whether another reader of the queue has found the budget overspent.
    pub(super) fn is_overspent(&self) -> bool {
        let shared = self.shared.as_ref();
        shared.is_some_and(|(directory, _)| directory.join(OVERSPENT).exists())
    }

    pub(super) fn tell_overspent(&self) -> io::Result<()> {
        match &self.shared {
            Some((directory, _)) => File::create(directory.join(OVERSPENT)).map(drop),
            None => Ok(()),
        }
    }

    /// Has every file noted that this process's further commands open.
    pub(super) fn note_all(&mut self, stage: &Stage) -> Result<(), Error> {
        let _turn = self.turn();
        self.log = Some(ReadLog::of(stage));
        ReadLog::begin(stage)
    }

    /// Those that were noted since the last call.
    pub(super) fn take_noted(&mut self) -> Vec<Opened> {
        match self.log.as_mut().map(ReadLog::take) {
            Some(Ok(opened)) => return opened,
            Some(Err(_)) => _ = self.found.insert(UNKNOWN.into()),
            None => {}
        }
        Vec::new()
    }

    /// Makes the queue though there is nothing to watch yet, so that a supervisor has it when there is.
    pub(super) fn ensure_queue(&mut self, stage: &Stage) -> Result<(), Error> {
        if self.queue.is_none()
            && let Some(sandbox) = &stage.sandbox
            && let Ok(queue) = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
        {
            sandbox.deposit(queue.as_fd(), None)?;
            self.queue = Some(queue);
        }
        Ok(())
    }

    pub(super) fn watch(
        &mut self,
        files: &BTreeSet<PathBuf>,
        stage: &Stage,
        policy: &Policy,
    ) -> Result<Coverage, Error> {
        if files.len() > FILES_MAX {
            return Ok(Coverage::Partial(format!(
                "there are over {FILES_MAX} sensitive files; list their directories as `hidden`"
            )));
        }
        if files.is_empty() || stage.sandbox.is_none() {
            return Ok(Coverage::Complete);
        }
        self.ensure_queue(stage)?;
        if self.queue.is_none() {
            return Ok(out_of_watches(Errno::MFILE));
        }
        let mut layers = BTreeMap::new();
        for file in files {
            let added = match stage.root_of(file) {
                Some(root) => {
                    let layer = match layers.entry(root) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(new) => new.insert(stage.layer_at(root)?),
                    };
                    self.add(layer.view(), file.strip_prefix(root).unwrap_or(file))
                }
                // Outside the layers, the sandbox has the very file that the host has.
                None => self.add(rustix::fs::CWD, file),
            };
            match added {
                Ok(watch) => _ = self.names.insert(watch, policy.show(file)),
                Err(Errno::ACCESS) if is_ours(file) => {
                    return Ok(Coverage::Partial(format!(
                        "{file:?} is yours and unreadable, so it cannot be watched; list it as `hidden`"
                    )));
                }
                // What cannot be reached or read from here cannot be from inside.
                Err(
                    Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::ACCESS | Errno::NAMETOOLONG,
                ) => {}
                Err(errno) => return Ok(out_of_watches(errno)),
            }
        }
        Ok(Coverage::Complete)
    }

    /// Leaves the watches to init, and has it save what is queued should the sandbox end without a host.
    pub(super) fn leave(&self, stage: &Stage) -> Result<(), Error> {
        let (Some(queue), Some(sandbox)) = (&self.queue, &stage.sandbox) else {
            return Ok(());
        };
        let path = stage.directory.join(FILE);
        let file = self.write_names(&path).doing("write", &path)?;
        Ok(sandbox.deposit(queue.as_fd(), Some(file.as_fd()))?)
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

    /// Another process may have added watches.
    fn read_new_names(&mut self) {
        if let Some((directory, _)) = &self.shared
            && let Ok(text) = fs::read(directory.join(FILE))
            && let Some(line) = text.split(|&byte| byte == b'\n').next()
        {
            let names: BTreeMap<i32, String> = serde_json::from_slice(line).unwrap_or_default();
            self.names.extend(names);
        }
    }

    fn write_names(&self, path: &Path) -> io::Result<File> {
        let mut line = serde_json::to_vec(&self.names)?;
        line.push(b'\n');
        let mut file = File::create(path)?;
        file.write_all(&line)?;
        Ok(file)
    }

    fn add(&mut self, directory: BorrowedFd<'_>, path: &Path) -> Result<i32, Errno> {
        let queue = self.queue.as_ref().ok_or(Errno::NOENT)?;
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let file = rustix::fs::openat2(
            directory,
            path,
            flags,
            Mode::empty(),
            ResolveFlags::NO_SYMLINKS,
        )?;
        let info = rustix::fs::fstat(&file)?;
        if !FileType::from_raw_mode(info.st_mode).is_file() {
            return Err(Errno::NOENT);
        }
        // To the overlay a new hard link is another file, and all that shows here is a changed link count.
        let events = WatchFlags::OPEN | WatchFlags::MODIFY | WatchFlags::ATTRIB;
        let watch =
            inotify::add_watch(queue, format!("/proc/self/fd/{}", file.as_raw_fd()), events)?;
        let room = if info.st_nlink > 1 {
            2 * HELD_MAX
        } else {
            HELD_MAX
        };
        if self.held.len() < room {
            self.held.push(file);
        }
        Ok(watch)
    }

    /// Only files are watched, so no event has a name after it.
    fn note(&mut self, events: &[u8]) {
        let counted =
            ReadFlags::OPEN | ReadFlags::MODIFY | ReadFlags::ATTRIB | ReadFlags::QUEUE_OVERFLOW;
        for event in events.as_chunks::<EVENT_BYTES>().0 {
            let [watch, mask, ..] = event.as_chunks::<4>().0 else {
                continue;
            };
            if ReadFlags::from_bits_retain(u32::from_ne_bytes(*mask)).intersects(counted) {
                let watch = i32::from_ne_bytes(*watch);
                if !self.names.contains_key(&watch) {
                    self.read_new_names();
                }
                let name = self.names.get(&watch);
                self.found
                    .insert(name.map_or(UNKNOWN, String::as_str).into());
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some(lock) = &self.0 {
            let _ = lock.unlock();
        }
    }
}

fn out_of_watches(errno: Errno) -> Coverage {
    Coverage::Partial(format!(
        "the sensitive files cannot be watched: {errno}; raise the limits in /proc/sys/fs/inotify"
    ))
}

fn is_ours(file: &Path) -> bool {
    file.metadata()
        .is_ok_and(|info| info.uid() == rustix::process::geteuid().as_raw())
}
