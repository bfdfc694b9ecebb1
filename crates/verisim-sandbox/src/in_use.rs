//! Which files a sandbox's processes hold.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// An open file, a running program or a working directory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileInUse {
    /// The process, as the sandbox numbers it.
    pub pid: u32,
    /// Where the file is now.
    pub path: PathBuf,
    /// Whether it is open for writing.
    pub writing: bool,
}

/// A process of a sandbox.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Process {
    /// As the sandbox numbers it.
    pub pid: u32,
    /// Its command line.
    pub arguments: Vec<OsString>,
    /// What it shares with all that the same command has started.
    pub mark: Option<u64>,
}

/// `proc` is the sandbox's own.
pub(crate) fn list(proc: BorrowedFd<'_>) -> Vec<FileInUse> {
    let mut found = Vec::new();
    for (pid, process) in processes(proc) {
        let descriptors = entries(&process.join("fd")).map(|link| {
            // The link's own mode says how the file was opened.
            let writing = link
                .symlink_metadata()
                .is_ok_and(|info| info.mode() & 0o200 != 0);
            (link, writing)
        });
        let links = descriptors.chain(["exe", "cwd"].map(|name| (process.join(name), false)));
        let held = links.filter_map(|(link, writing)| {
            Some(FileInUse {
                pid,
                path: link.read_link().ok()?,
                writing,
            })
        });
        found.extend(held.filter(|file| file.path.is_absolute()));
    }
    found
}

pub(crate) fn running(proc: BorrowedFd<'_>) -> Vec<Process> {
    let mut list = Vec::new();
    for (pid, directory) in processes(proc) {
        let line = fs::read(directory.join("cmdline")).unwrap_or_default();
        let words = line
            .split(|byte| *byte == 0)
            .filter(|word| !word.is_empty());
        let arguments: Vec<OsString> = words.map(|word| OsStr::from_bytes(word).into()).collect();
        let limits = fs::read_to_string(directory.join("limits")).unwrap_or_default();
        let locks = limits
            .lines()
            .find_map(|line| line.strip_prefix("Max file locks"));
        let mark = locks.and_then(|limits| limits.split_whitespace().next()?.parse().ok());
        // One that has ended has no arguments.
        if !arguments.is_empty() {
            list.push(Process {
                pid,
                arguments,
                mark,
            });
        }
    }
    list
}

pub(crate) fn watched_inodes(proc: BorrowedFd<'_>) -> HashSet<u64> {
    let is_queue = |link: &PathBuf| {
        link.read_link()
            .is_ok_and(|to| to == Path::new("anon_inode:inotify"))
    };
    let mut numbers = HashSet::new();
    for (_, process) in processes(proc) {
        for queue in entries(&process.join("fd")).filter(is_queue) {
            let facts = process
                .join("fdinfo")
                .join(queue.file_name().unwrap_or_default());
            let facts = fs::read_to_string(facts).unwrap_or_default();
            let fields = facts
                .split(' ')
                .filter_map(|field| field.strip_prefix("ino:"));
            numbers.extend(fields.flat_map(|hex| u64::from_str_radix(hex, 16)));
        }
    }
    numbers
}

/// Each but init, with its directory.
fn processes(proc: BorrowedFd<'_>) -> impl Iterator<Item = (u32, PathBuf)> {
    entries(Path::new(&format!("/proc/self/fd/{}", proc.as_raw_fd()))).filter_map(|process| {
        let pid: u32 = process.file_name()?.to_str()?.parse().ok()?;
        (pid > 1).then_some((pid, process))
    })
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}
