//! Finds the programs outside whose hold on a file makes a commit unsafe.
//!
//! One that merely has a file open is no hindrance, since the commit does to the file what the command did. A lock or a
//! mapping is: the command has run without regard to it.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::FlockOperation;
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, fcntl_getlk};

use crate::entry::{Entry, Side};
use crate::inodes::Inodes;
use crate::staged::Staged;
use crate::state::Identity;
use crate::tree::Tree;
use crate::view::Outlook;
use crate::wholes::{Whole, Wholes};

/// Whether some other descriptor or mapping of this file may exist. It is asked of every displaced file.
pub type MayBeOpen = fn(&File) -> bool;

/// How processes hold one file.
#[derive(Default)]
struct Use {
    is_mapped: bool,
    is_mapped_for_writing: bool,
    is_open_for_writing: bool,
    programs: BTreeSet<String>,
}

impl Staged {
    /// The displaced files that must stay as they are for now.
    pub(crate) fn held_files(&self, real: &Tree, may_be_open: MayBeOpen) -> Vec<PathBuf> {
        let inodes = Inodes::of(&self.entries);
        let mut held = Vec::new();
        let mut open: Vec<(&Entry, Identity)> = Vec::new();
        for entry in &self.entries {
            let Some(old) = entry.file(Side::Before) else {
                continue;
            };
            let inode = inodes.at(entry, Side::Before);
            if inode.is_some_and(|inode| !inode.gets_new_content()) {
                continue;
            }
            let file = real.place(&entry.path).and_then(|place| place.open());
            match file.ok().filter(may_be_open) {
                Some(file) if is_locked(&file) => held.push(entry.path.clone()),
                Some(_) => open.push((entry, old.identity)),
                None => {}
            }
        }

        let uses = uses_of(open.iter().map(|(_, identity)| *identity));
        let wholes = Wholes::on(Outlook::REAL);
        for (entry, identity) in open {
            let how = &uses[&identity];
            let is_written_in_place = inodes.at(entry, Side::Before).is_some();
            let is_a_servers = || matches!(wholes.of(&entry.path), Whole::DataDirectory(_));
            if how.is_mapped_for_writing
                || (how.is_mapped && is_written_in_place)
                || (how.is_open_for_writing && is_a_servers())
            {
                held.push(entry.path.clone());
            }
        }
        held
    }

    /// The lock files that the command may have taken on its stage, while another program has the real one.
    pub(crate) fn locks_taken_twice(&self, real: &Tree) -> Vec<PathBuf> {
        let touched = self.entries.iter().filter(|entry| entry.is_in_place());
        let opened = self.run.opened.iter();
        let mut taken = Vec::new();
        for path in opened.chain(touched.map(|entry| &entry.path)) {
            let Ok(file) = real.place(path).and_then(|place| place.open()) else {
                continue;
            };
            // A database's locks are on bytes further in.
            let holder = fcntl_getlk(&file, &Flock::from(FlockType::ReadLock));
            if matches!(holder, Ok(Some(lock)) if lock.start == 0) {
                taken.push(path.clone());
            }
        }
        taken
    }
}

/// The programs that have any of these real files open or mapped, each as its name and process id.
pub fn holders_of(paths: &[PathBuf]) -> Vec<String> {
    let found = paths.iter().flat_map(|path| path.symlink_metadata());
    let files = found.filter(fs::Metadata::is_file);
    let uses = uses_of(files.map(|info| (info.dev(), info.ino())));
    let programs = uses.into_values().flat_map(|how| how.programs);
    Vec::from_iter(programs.collect::<BTreeSet<_>>())
}

fn is_locked(file: &File) -> bool {
    let holder = fcntl_getlk(file, &Flock::from(FlockType::WriteLock));
    if matches!(holder, Ok(Some(_))) {
        return true;
    }
    let taken = rustix::fs::flock(file, FlockOperation::NonBlockingLockExclusive);
    // Closing would not end our lock, if another thread has forked meanwhile.
    let _ = rustix::fs::flock(file, FlockOperation::Unlock);
    taken == Err(Errno::WOULDBLOCK)
}

/// Another user's processes cannot be seen.
fn uses_of(files: impl Iterator<Item = Identity>) -> HashMap<Identity, Use> {
    let mut uses: HashMap<Identity, Use> = files.map(|file| (file, Use::default())).collect();
    if uses.is_empty() {
        return uses;
    }
    for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Ok(pid) = process.file_name().to_string_lossy().parse::<u32>() else {
            continue;
        };
        let directory = process.path();
        let program = || {
            let name = fs::read_to_string(directory.join("comm")).unwrap_or_default();
            format!("{} (process {pid})", name.trim_end().escape_debug())
        };
        for descriptor in fs::read_dir(directory.join("fd")).into_iter().flatten() {
            if let Ok(descriptor) = descriptor
                && let Some(how) = identity_at(&descriptor.path()).and_then(|id| uses.get_mut(&id))
            {
                // The link's own mode says how the file was opened.
                let mode = descriptor.metadata().map_or(0, |link| link.mode());
                how.is_open_for_writing |= mode & 0o200 != 0;
                how.programs.insert(program());
            }
        }
        let mappings = fs::read(directory.join("maps")).unwrap_or_default();
        for (identity, rights) in String::from_utf8_lossy(&mappings)
            .lines()
            .filter_map(mapping)
        {
            if let Some(how) = uses.get_mut(&identity) {
                how.is_mapped = true;
                how.is_mapped_for_writing |= rights.contains('w') && rights.contains('s');
                how.programs.insert(program());
            }
        }
    }
    uses
}

/// It does not ask the file's server, which may hang.
fn identity_at(link: &Path) -> Option<Identity> {
    use rustix::fs::{AtFlags, CWD, StatxFlags};
    let info = rustix::fs::statx(CWD, link, AtFlags::STATX_DONT_SYNC, StatxFlags::INO).ok()?;
    let device = rustix::fs::makedev(info.stx_dev_major, info.stx_dev_minor);
    Some((device, info.stx_ino))
}

/// The file and the rights in a line of /proc/PID/maps.
fn mapping(line: &str) -> Option<(Identity, &str)> {
    let mut fields = line.split_ascii_whitespace();
    let rights = fields.nth(1)?;
    let (major, minor) = fields.nth(1)?.split_once(':')?;
    let number = |hex| u32::from_str_radix(hex, 16).ok();
    let device = rustix::fs::makedev(number(major)?, number(minor)?);
    Some(((device, fields.next()?.parse().ok()?), rights))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn asking_leaves_no_lock_with_a_child_that_has_inherited_the_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let asked = file.reopen().unwrap();
        let _inherited = asked.try_clone().unwrap();

        assert!(!is_locked(&asked));
        drop(asked);

        assert!(!is_locked(&file.reopen().unwrap()));
    }
}
