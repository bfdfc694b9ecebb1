//! The task's list of sensitive files, so that no command has to walk the tree for them.
//!
//! It is made by one walk. Each command looks only at some directories' times, and lists those that have changed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::{self, DirEntry};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use verisim_gate::{Digest, Pattern, Policy};
use verisim_secret::Sort;
use verisim_store::{Bytes, Error, TaskId};

use super::content::{has_secret, is_only_named};
use super::exposure::Exposure;
use crate::home::Masked;
use crate::paths::follow_links;
use crate::runner::Runner;

/// Each takes a watch of the kernel's at every command. Past this many, the list is incomplete.
pub(super) const FILES_MAX: usize = 20_000;
/// Where reads have consequences, this many more directories are looked at, the shallowest first.
const THOROUGH_DIRECTORIES_MAX: usize = 500;
/// The walk is repeated after this long, or after so many times what it took, whichever is longer.
const AGE_MAX: Duration = Duration::from_secs(300);
const AGE_MAX_IN_WALKS: u32 = 200;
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

/// A directory's inode, and its change time in seconds and nanoseconds.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Stamp(u64, i64, i64);

struct Search<'a> {
    policy: &'a Policy,
    index: Index,
    /// Files that are sensitive under any name, by inode.
    sought: BTreeMap<u64, Identity>,
}

/// The real paths of the files that the task must be seen to open.
pub fn secrets(runner: &Runner, task: &TaskId) -> Result<BTreeSet<PathBuf>, Error> {
    Ok(secrets_with(runner, task, &Exposure::load(runner, task)?))
}

/// As [`secrets`], for a caller that has read the task's notes.
pub(super) fn secrets_with(
    runner: &Runner,
    task: &TaskId,
    exposure: &Exposure,
) -> BTreeSet<PathBuf> {
    let policy = &runner.policy_with_work_trees();
    let mut secrets = indexed(runner, policy, task, exposure.reads_matter(policy));
    for (path, &has_moved_content) in &exposure.added {
        if has_moved_content || policy.is_sensitive(path) {
            let real = follow_links(path);
            if !policy.hides(&real) {
                secrets.insert(real);
            }
        }
    }
    secrets
}

fn indexed(
    runner: &Runner,
    policy: &Policy,
    task: &TaskId,
    is_thorough: bool,
) -> BTreeSet<PathBuf> {
    let path = runner.store.secrets_index(task);
    let mut index = Index::load(&path, runner.policy_digest);
    let is_recent = (index.checked..index.expires).contains(&SystemTime::now());
    let is_walked = |root: &PathBuf| index.directories.contains_key(&root.as_path().into());
    let has_all_roots = policy.roots().iter().all(is_walked);
    let is_usable = is_recent && has_all_roots && (index.is_thorough || !is_thorough);
    index.is_thorough |= is_thorough;
    let sought = index
        .files
        .values()
        .map(|identity| (identity.inode, *identity))
        .collect();
    let mut search = Search {
        policy,
        index,
        sought,
    };

    // One that has gone, or has a new name, may be anywhere now.
    let has_strayed = search.revise_files();
    if has_strayed || !is_usable {
        search.walk();
        search.index.save(&path);
    } else if search.update() {
        search.index.save(&path);
    }
    search.index.files.keys().map(Bytes::to_path).collect()
}

impl Index {
    fn load(path: &Path, policy: Digest) -> Self {
        if let Ok(text) = fs::read(path)
            && let Ok(index) = serde_json::from_slice::<Self>(&text)
            && index.policy == policy
        {
            return index;
        }
        let now = SystemTime::now();
        Self {
            policy,
            is_thorough: false,
            checked: now,
            expires: now,
            files: BTreeMap::new(),
            directories: BTreeMap::new(),
        }
    }

    /// If this fails, the next command walks again.
    fn save(&self, path: &Path) {
        // Truncating would make ext4 flush it.
        let _ = fs::remove_file(path);
        if let Ok(text) = serde_json::to_vec(self) {
            let _ = fs::write(path, text);
        }
    }
}

impl Search<'_> {
    /// Returns whether any file is no longer what it was.
    fn revise_files(&mut self) -> bool {
        let mut has_strayed = false;
        for (path, known) in std::mem::take(&mut self.index.files) {
            let found = Identity::of(&path.to_path());
            has_strayed |= found != Some(known);
            if let Some(found) = found {
                self.index.files.insert(path, found);
            }
        }
        has_strayed
    }

    fn walk(&mut self) {
        let policy = self.policy;
        let started = SystemTime::now();
        let mut tops: BTreeSet<&Path> = policy.sensitive().iter().map(Pattern::anchor).collect();
        tops.extend(policy.roots().iter().map(PathBuf::as_path));
        tops.insert(policy.places().workspace());
        self.index.directories.clear();
        loop {
            let mut seen = BTreeSet::new();
            for &top in &tops {
                self.index.directories.insert(top.into(), Stamp::of(top));
                self.search(top, &mut |directory| seen.insert(directory.to_path_buf()));
            }
            // The other names of a file may have been passed before it was known.
            let sought_before = self.sought.len();
            for file in self.index.files.values().filter(|file| file.names > 1) {
                self.sought.entry(file.inode).or_insert(*file);
            }
            if self.sought.len() == sought_before {
                break;
            }
        }
        let took = started.elapsed().unwrap_or_default();
        self.index.checked = started;
        self.index.expires = started + AGE_MAX.max(took * AGE_MAX_IN_WALKS);
    }

    /// Searches the directories that have changed. Returns whether there was any.
    fn update(&mut self) -> bool {
        let changed: Vec<(PathBuf, Option<Stamp>)> = self
            .index
            .directories
            .iter()
            .map(|(directory, old)| (directory.to_path(), *old))
            .filter(|(directory, old)| Stamp::of(directory) != *old)
            .collect();
        let since = self.index.checked - CLOCK_SLACK;
        self.index.checked = SystemTime::now();
        // A directory that was made or moved here has a later time.
        let is_new =
            |directory: &Path| Stamp::of(directory).is_some_and(|stamp| stamp.time() >= since);
        for (top, old) in &changed {
            let new = Stamp::of(top);
            let is_another = old.map(Stamp::inode) != new.map(Stamp::inode);
            self.index.directories.insert(top.as_path().into(), new);
            self.search(top, &mut |directory| {
                is_another || directory.parent() != Some(top) || is_new(directory)
            });
        }
        !changed.is_empty()
    }

    fn search(&mut self, top: &Path, enters: &mut dyn FnMut(&Path) -> bool) {
        let policy = self.policy;
        if !top.is_dir() && policy.is_sensitive(top) {
            return self.add(top);
        }
        let mut pending = VecDeque::from([top.to_path_buf()]);
        while self.index.files.len() <= FILES_MAX
            && let Some(directory) = pending.pop_front()
        {
            if self.index.is_thorough && self.index.directories.len() < THOROUGH_DIRECTORIES_MAX {
                self.index
                    .directories
                    .insert(directory.as_path().into(), Stamp::of(&directory));
            }
            for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
                let path = entry.path();
                let is_directory = match entry.file_type() {
                    // A link that the policy names leads to more of the same. Other links are not followed.
                    Ok(kind) if kind.is_symlink() => {
                        directory == top && policy.is_sensitive(&path) && path.is_dir()
                    }
                    Ok(kind) => kind.is_dir(),
                    Err(_) => false,
                };
                if is_directory {
                    if policy.may_hold_sensitive(&path) && !policy.hides(&path) && enters(&path) {
                        pending.push_back(path);
                    }
                } else if (policy.is_sensitive(&path) && !is_only_named(policy, &path))
                    || self.is_sought(&entry)
                    || self.has_credentials(&path)
                {
                    self.add(&path);
                }
            }
        }
    }

    /// Only a file whose name suggests it is read here. Any other is when a command opens it.
    fn has_credentials(&self, path: &Path) -> bool {
        let is_likely =
            Sort::suggests_credentials(path) && self.policy.sort_of(path) == Sort::Credentials;
        let is_masked = || {
            Masked::in_workspace(self.policy)
                .iter()
                .any(|file| file.path == path)
        };
        is_likely && has_secret(self.policy, path) && !is_masked()
    }

    fn is_sought(&self, entry: &DirEntry) -> bool {
        let Some(sought) = self.sought.get(&entry.ino()) else {
            return false;
        };
        Identity::of(&entry.path())
            .is_some_and(|found| (found.inode, found.born) == (sought.inode, sought.born))
    }

    fn add(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize()
            && !self.policy.hides(&real)
            && let Some(identity) = Identity::of(&real)
        {
            self.index.files.insert(real.as_path().into(), identity);
            let parent = path.parent().unwrap_or(path);
            self.index
                .directories
                .entry(parent.into())
                .or_insert_with(|| Stamp::of(parent));
        }
    }
}

impl Identity {
    fn of(path: &Path) -> Option<Self> {
        let info = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
        Some(Self {
            inode: info.ino(),
            born: info.created().ok(),
            names: info.nlink(),
        })
    }
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let info = path.metadata().ok()?;
        Some(Self(info.ino(), info.ctime(), info.ctime_nsec()))
    }

    fn inode(self) -> u64 {
        self.0
    }

    fn time(self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::new(self.1.max(0).unsigned_abs(), self.2 as u32)
    }
}
