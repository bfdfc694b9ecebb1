//! Finds the repositories from which git is pushing, as its sandbox shows them.
//!
//! A push may be of commits that exist only on the stage, or in a clone under the sandbox's own `/tmp`. Nothing that
//! is found here is trusted: a commit is read only if it matches its id.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::net::TcpStream;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use verisim_store::entries;

const PROCESSES_MAX: usize = 64;
const POINTER_BYTES_MAX: u64 = 4096;
/// The place of a socket's inode on a line of `/proc/net/tcp`.
const INODE_FIELD: usize = 9;

/// The directories of objects of each git in the sandbox that `client` comes from. They last as long as that git.
pub(super) fn object_directories(client: &TcpStream) -> Vec<PathBuf> {
    let Ok(socket) = rustix::fs::fstat(client) else {
        return Vec::new();
    };
    let inode = socket.st_ino.to_string();
    let gits = entries(Path::new("/proc"))
        .filter(|process| is_git(process) && sees_socket(process, &inode));
    gits.take(PROCESSES_MAX)
        .filter_map(|process| objects_of(&process))
        .collect()
}

fn is_git(process: &Path) -> bool {
    fs::read(process.join("comm")).is_ok_and(|name| name.starts_with(b"git"))
}

/// The proxy's socket belongs to the sandbox's network, so only processes in there list it.
fn sees_socket(process: &Path, inode: &str) -> bool {
    ["net/tcp", "net/tcp6"].into_iter().any(|table| {
        let text = fs::read_to_string(process.join(table)).unwrap_or_default();
        text.lines()
            .any(|line| line.split_whitespace().nth(INODE_FIELD) == Some(inode))
    })
}

/// Git works from the top of its work tree, or in a bare repository, and tells its helpers where else.
fn objects_of(process: &Path) -> Option<PathBuf> {
    let directory = process.join("cwd");
    let environment = fs::read(process.join("environ")).unwrap_or_default();
    let mut variables = environment.split(|byte| *byte == 0);
    let mut candidates = Vec::new();
    if let Some(named) = variables.find_map(|variable| variable.strip_prefix(b"GIT_DIR=")) {
        candidates.push(follow(process, &directory, named));
    }
    if let Some(named) = read_pointer(&directory.join(".git")).strip_prefix(b"gitdir:") {
        candidates.push(follow(process, &directory, named));
    }
    candidates.extend([directory.join(".git"), directory]);

    for candidate in candidates {
        let common = follow(
            process,
            &candidate,
            &read_pointer(&candidate.join("commondir")),
        );
        let objects = common.join("objects");
        if objects.is_dir() {
            return Some(objects);
        }
    }
    None
}

/// Where `process` would arrive by the path `named`, from `directory`.
fn follow(process: &Path, directory: &Path, named: &[u8]) -> PathBuf {
    let named = Path::new(OsStr::from_bytes(named.trim_ascii()));
    match named.strip_prefix("/") {
        Ok(from_root) => process.join("root").join(from_root),
        Err(_) => directory.join(named),
    }
}

/// Empty unless `path` is a regular file.
fn read_pointer(path: &Path) -> Vec<u8> {
    let flags = OFlags::NONBLOCK | OFlags::NOFOLLOW;
    let mut text = Vec::new();
    if let Ok(file) = File::options()
        .read(true)
        .custom_flags(flags.bits() as i32)
        .open(path)
    {
        // A directory fails here.
        let _ = file.take(POINTER_BYTES_MAX).read_to_end(&mut text);
    }
    text
}
