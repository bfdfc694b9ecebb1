//! The task's list of sensitive files, so that no command has to walk the tree for them.
//!
//! It is made by one walk. Each command looks only at some directories' times, and lists those that have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirEntry};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use verisim_gate::{Digest, Pattern};

use crate::Workspace;
use crate::store::Bytes;

/// Each takes a watch of the kernel's at every command.
pub(super) const FILES_MAX: usize = 20_000;
/// Where reads have consequences, this many more directories are looked at, the shallowest first.
const THOROUGH_DIRECTORIES_MAX: usize = 500;
/// The walk is repeated after this long, or after so many times what it took, whichever is longer.
const LIFE: Duration = Duration::from_secs(300);
const LIFE_IN_WALKS: u32 = 200;
/// File systems' clocks lag a little.
const CLOCK_SLACK: Duration = Duration::from_millis(50);

/// A cache: one that cannot be read is made anew.
#[derive(Serialize, Deserialize)]
struct Index {
    /// Covers Verisim's version too.
    policy: Digest,
    is_thorough: bool,
    checked: SystemTime,
    expires: SystemTime,
    /// By their real paths.
    files: BTreeMap<Bytes, Identity>,
    directories: BTreeMap<Bytes, Option<Stamp>>,
}

/// An inode's number is soon used again, but not with the same birth.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Identity {
    inode: u64,
    born: Option<SystemTime>,
    names: u64,
}

/// Inode and change time.
type Stamp = (u64, i64, i64);

struct Search<'a> {
    workspace: &'a Workspace,
    index: Index,
    /// Files that are sensitive under any name.
    sought: BTreeMap<u64, Identity>,
}

impl Workspace {
    /// Past [`FILES_MAX`], the list is incomplete.
    pub(super) fn indexed_secrets(&self, life: &str, is_thorough: bool) -> Vec<PathBuf> {
        let (path, now, policy) = (
            self.state.of_life(life, "index"),
            SystemTime::now(),
            self.policies.digest(),
        );
        let stored = fs::read(&path)
            .ok()
            .and_then(|text| serde_json::from_slice::<Index>(&text).ok());
        let index = stored
            .filter(|index| index.policy == policy)
            .unwrap_or_else(|| {
                let (files, directories) = Default::default();
                Index {
                    policy,
                    is_thorough,
                    checked: now,
                    expires: now,
                    files,
                    directories,
                }
            });
        let is_fresh =
            (index.checked..index.expires).contains(&now) && (index.is_thorough || !is_thorough);
        let sought = index
            .files
            .values()
            .map(|identity| (identity.inode, *identity))
            .collect();
        let mut search = Search {
            workspace: self,
            index: Index {
                is_thorough: is_thorough || index.is_thorough,
                ..index
            },
            sought,
        };
        // One that has gone, or has a new name, may be anywhere now.
        let has_strayed = search.revise_files();
        let has_changed = match is_fresh && !has_strayed {
            true => search.update(),
            false => {
                search.walk();
                true
            }
        };
        if has_changed {
            // Truncating would make ext4 flush it.
            let _ = fs::remove_file(&path);
            let _ = serde_json::to_vec(&search.index).map(|text| fs::write(&path, text));
        }
        search.index.files.keys().map(Bytes::to_path).collect()
    }
}

impl Search<'_> {
    fn revise_files(&mut self) -> bool {
        let mut has_strayed = false;
        self.index.files.retain(|path, known| {
            let found = identity(&path.to_path());
            has_strayed |= found.is_none_or(|found| found != *known);
            found.inspect(|found| *known = *found).is_some()
        });
        has_strayed
    }

    fn walk(&mut self) {
        let (workspace, started) = (self.workspace, SystemTime::now());
        let named = workspace.policy().sensitive().iter().map(Pattern::anchor);
        let roots = workspace
            .policy()
            .roots()
            .iter()
            .map(PathBuf::as_path)
            .chain([workspace.root()]);
        let tops: BTreeSet<&Path> = roots.chain(named).collect();
        self.index.directories.clear();
        loop {
            let mut seen = BTreeSet::new();
            for top in &tops {
                self.index.directories.insert((*top).into(), stamp(top));
                self.search(top, &mut |directory| seen.insert(directory.to_path_buf()));
            }
            // Their other names may have been passed before they were known.
            let linked = self
                .index
                .files
                .values()
                .filter(|file| file.names > 1 && !self.sought.contains_key(&file.inode));
            let linked: Vec<_> = linked.map(|file| (file.inode, *file)).collect();
            if linked.is_empty() {
                break;
            }
            self.sought.extend(linked);
        }
        self.index.checked = started;
        self.index.expires =
            started + LIFE.max(started.elapsed().unwrap_or_default() * LIFE_IN_WALKS);
    }

    /// Returns whether anything has changed.
    fn update(&mut self) -> bool {
        let stamps = self
            .index
            .directories
            .iter()
            .map(|(directory, old)| (directory.to_path(), *old));
        let changed: Vec<_> = stamps
            .filter(|(directory, old)| stamp(directory) != *old)
            .collect();
        let since = std::mem::replace(&mut self.index.checked, SystemTime::now()) - CLOCK_SLACK;
        for (top, old) in &changed {
            let new = stamp(top);
            let is_another = old.map(|old| old.0) != new.map(|new| new.0);
            self.index.directories.insert(top.as_path().into(), new);
            // A directory that was made or moved here has a later time.
            let is_new =
                |directory: &Path| stamp(directory).is_some_and(|found| time_of(found) >= since);
            self.search(top, &mut |directory| {
                is_another || directory.parent() != Some(top) || is_new(directory)
            });
        }
        !changed.is_empty()
    }

    fn search(&mut self, top: &Path, enters: &mut dyn FnMut(&Path) -> bool) {
        let (policy, state) = (self.workspace.policy(), self.workspace.state.root());
        if !top.is_dir() && policy.is_sensitive(top) {
            return self.add(top);
        }
        let mut pending = std::collections::VecDeque::from([top.to_path_buf()]);
        while let Some(directory) = pending
            .pop_front()
            .filter(|_| self.index.files.len() <= FILES_MAX)
        {
            if self.index.is_thorough && self.index.directories.len() < THOROUGH_DIRECTORIES_MAX {
                self.index
                    .directories
                    .insert(directory.as_path().into(), stamp(&directory));
            }
            for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
                let (path, kind) = (entry.path(), entry.file_type().ok());
                // A link that the policy names leads to more of the same. Other links are not followed.
                let is_linked = || {
                    kind.is_some_and(|kind| kind.is_symlink())
                        && directory == top
                        && policy.is_sensitive(&path)
                        && path.is_dir()
                };
                if kind.is_some_and(|kind| kind.is_dir()) || is_linked() {
                    let is_searched =
                        policy.may_hold_sensitive(&path) && !policy.hides(&path) && path != state;
                    pending.extend((is_searched && enters(&path)).then_some(path));
                } else if policy.is_sensitive(&path) || self.is_sought(&entry) {
                    self.add(&path);
                }
            }
        }
    }

    fn is_sought(&self, entry: &DirEntry) -> bool {
        let is_it = |sought: &Identity| {
            identity(&entry.path())
                .is_some_and(|found| (found.inode, found.born) == (sought.inode, sought.born))
        };
        self.sought.get(&entry.ino()).is_some_and(is_it)
    }

    fn add(&mut self, path: &Path) {
        let real = path
            .canonicalize()
            .ok()
            .filter(|real| !self.workspace.policy().hides(real));
        if let Some((identity, real)) = real.and_then(|real| Some((identity(&real)?, real))) {
            self.index.files.insert(real.as_path().into(), identity);
            let parent = path.parent().unwrap_or(path);
            self.index
                .directories
                .entry(parent.into())
                .or_insert_with(|| stamp(parent));
        }
    }
}

fn identity(path: &Path) -> Option<Identity> {
    let info = path.symlink_metadata().ok().filter(|info| info.is_file())?;
    Some(Identity {
        inode: info.ino(),
        born: info.created().ok(),
        names: info.nlink(),
    })
}

fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata()
        .ok()
        .map(|info| (info.ino(), info.ctime(), info.ctime_nsec()))
}

fn time_of((_, seconds, nanoseconds): Stamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(seconds.max(0).unsigned_abs(), nanoseconds as u32)
}
