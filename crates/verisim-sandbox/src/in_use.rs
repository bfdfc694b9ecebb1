//! Which files a sandbox's processes hold.

use std::fs;
use std::os::fd::{AsRawFd, BorrowedFd};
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

/// `proc` is the sandbox's own.
pub(crate) fn list(proc: BorrowedFd<'_>) -> Vec<FileInUse> {
    let entries = |directory: &Path| {
        fs::read_dir(directory)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let mut found = Vec::new();
    for process in entries(Path::new(&format!("/proc/self/fd/{}", proc.as_raw_fd()))) {
        let pid = process
            .file_name()
            .and_then(|name| name.to_str()?.parse().ok());
        let Some(pid) = pid.filter(|pid| *pid > 1) else {
            continue;
        };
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
        found.extend(held);
    }
    found
}
