//! Learns from the kernel which files of the real tree change.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use verisim_gate::{Disposable, Policy};

use crate::epoch::Epoch;
use crate::repository_names::System;
use crate::state::Time;
use crate::tree::Tree;

/// The user's editor needs watches too, from the same limit. The directories nearest the top come first.
const DIRECTORIES_MAX: usize = 8192;
const REMEMBERED_FILES_MAX: usize = 50_000;
const EVENTS: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);

/// Watches a workspace, but for its repositories, dependencies and hidden paths.
#[derive(Debug)]
pub struct Watch<'a> {
    policy: &'a Policy,
    queue: OwnedFd,
    directories: HashMap<i32, PathBuf>,
    /// The paths that have changed, until the caller takes them.
    pub changed: BTreeSet<PathBuf>,
}

impl<'a> Watch<'a> {
    /// Begins to watch. What has changed `since` counts already.
    ///
    /// # Errors
    /// If the user has no queue left.
    pub fn new(policy: &'a Policy, since: Epoch) -> io::Result<Self> {
        let mut watch = Self {
            policy,
            queue: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?,
            directories: HashMap::new(),
            changed: BTreeSet::new(),
        };
        watch.add_tree(policy.places().workspace(), since.0);
        Ok(watch)
    }

    /// Readable when there is something to [read](Watch::read).
    pub fn queue(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }

    /// Takes in the events so far.
    pub fn read(&mut self) {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.queue, &mut buffer);
        let mut new_directories = Vec::new();
        while let Ok(event) = events.next() {
            let flags = event.events();
            if flags.contains(ReadFlags::IGNORED) {
                self.directories.remove(&event.wd());
            }
            let Some((directory, name)) = self.directories.get(&event.wd()).zip(event.file_name())
            else {
                continue;
            };
            let path = directory.join(OsStr::from_bytes(name.to_bytes()));
            let is_directory = flags.contains(ReadFlags::ISDIR);
            if !self.is_watched(&path, is_directory)
                || (is_directory && flags.contains(ReadFlags::ATTRIB))
            {
                continue;
            }
            if is_directory && flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) {
                new_directories.push(path.clone());
            }
            self.changed.insert(path);
        }
        for directory in new_directories {
            self.add_tree(&directory, Time::default());
        }
    }

    /// Looks each file up in `view`, an overlay over the workspace. That then keeps the file that a process inside
    /// watches under its name, though it be replaced outside, until the edit is [replayed](crate::View::replay).
    pub fn remind(&self, view: BorrowedFd<'_>) {
        let Ok(view) = Tree::borrowed(view) else {
            return;
        };
        let directories = self.directories.values().flat_map(fs::read_dir);
        for child in directories.flatten().flatten().take(REMEMBERED_FILES_MAX) {
            if let Ok(relative) = child.path().strip_prefix(self.policy.places().workspace()) {
                let _ = view.stat(relative);
            }
        }
    }

    fn add_tree(&mut self, top: &Path, since: Time) {
        let mut pending = VecDeque::from([top.to_path_buf()]);
        while let Some(directory) = pending.pop_front()
            && self.directories.len() < DIRECTORIES_MAX
        {
            let Ok(number) = inotify::add_watch(&self.queue, &directory, EVENTS) else {
                continue;
            };
            for child in fs::read_dir(&directory).into_iter().flatten().flatten() {
                let (path, Ok(info)) = (child.path(), child.metadata()) else {
                    continue;
                };
                if !self.is_watched(&path, info.is_dir()) {
                    continue;
                }
                if info.is_dir() {
                    pending.push_back(path);
                } else if Time(info.ctime(), info.ctime_nsec() as u32) >= since {
                    self.changed.insert(path);
                }
            }
            self.directories.insert(number, directory);
        }
    }

    fn is_watched(&self, path: &Path, is_directory: bool) -> bool {
        let name = path.file_name().unwrap_or_default();
        // npm's settings may have a token, which only the next command masks.
        let is_passed_over = name.as_bytes().starts_with(b".verisim-") || name == ".npmrc";
        let is_a_tools =
            is_directory && self.policy.disposable_by_default(path, true) == Disposable::Yes;
        !(System::by_name(name).is_some()
            || is_passed_over
            || is_a_tools
            || self.policy.hides(path))
    }
}
