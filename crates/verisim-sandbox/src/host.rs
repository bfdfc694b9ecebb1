//! What this machine offers, found by asking the kernel.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use crate::cgroup::Controller;
use crate::{Error, LimitMechanism, Step, sys};

/// Below this, Landlock forbids every rename between directories.
const LANDLOCK_ABI_MIN: i32 = 2;
/// The newest version whose rights this crate handles.
const LANDLOCK_ABI_MAX: i32 = 9;
/// From this version, Landlock stops connections to host sockets.
const LANDLOCK_ABI_SOCKETS: i32 = 9;

/// The protections that sandboxes get on this machine.
#[derive(Clone, Copy, Debug)]
pub struct Host {
    pub(crate) landlock_abi: i32,
}

impl Host {
    /// For an enclosure, which has to hide the host's sockets as an old kernel does.
    pub(crate) const WITHOUT_LANDLOCK: Self = Self { landlock_abi: 0 };

    /// Asks the kernel.
    ///
    /// # Errors
    /// If Landlock is missing or too old.
    pub fn probe() -> Result<Self, Error> {
        match sys::landlock_abi() {
            Ok(abi) if abi >= LANDLOCK_ABI_MIN => Ok(Self {
                landlock_abi: abi.min(LANDLOCK_ABI_MAX),
            }),
            Ok(_) => Err(Step::Landlock.failed(Errno::NOTSUP)),
            Err(errno) => Err(Step::Landlock.failed(errno)),
        }
    }

    /// The Landlock version whose write rights are enforced.
    pub fn landlock_abi(&self) -> i32 {
        self.landlock_abi
    }

    /// Whether Landlock stops every connection to a host socket. If not, known sockets are hidden.
    pub fn landlock_guards_sockets(&self) -> bool {
        self.landlock_abi >= LANDLOCK_ABI_SOCKETS
    }

    /// Whether a sandbox can be told of its commands' system calls. It cannot under another program's seccomp listener.
    ///
    /// # Errors
    /// If no process can be started.
    pub fn can_listen(&self) -> Result<bool, Error> {
        crate::seccomp::can_listen().map_err(|errno| Step::Seccomp.failed(errno))
    }

    /// What would enforce a memory limit.
    pub fn memory_mechanism(&self) -> LimitMechanism {
        Controller::Memory.mechanism()
    }

    /// What would enforce a limit on processes.
    pub fn process_mechanism(&self) -> LimitMechanism {
        Controller::Pids.mechanism()
    }
}

/// Every place where a file system is mounted.
///
/// # Errors
/// If /proc cannot be read.
pub fn mount_points() -> Result<Vec<PathBuf>, Error> {
    let table = read_table("/proc/self/mountinfo").map_err(|error| Step::Proc.failed(error))?;
    let fields = table
        .split(|&byte| byte == b'\n')
        .filter_map(|line| line.split(|&b| b == b' ').nth(4));
    Ok(fields.map(unescape).collect())
}

/// The kernel writes spaces, tabs, newlines and backslashes as a backslash and three octal digits.
fn unescape(mut field: &[u8]) -> PathBuf {
    let mut path = Vec::with_capacity(field.len());
    loop {
        field = match field {
            [
                b'\\',
                a @ b'0'..=b'3',
                b @ b'0'..=b'7',
                c @ b'0'..=b'7',
                rest @ ..,
            ] => {
                path.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
                rest
            }
            [byte, rest @ ..] => {
                path.push(*byte);
                rest
            }
            [] => return OsString::from_vec(path).into(),
        };
    }
}

/// Sockets that are bound in this network namespace, and those under /run, which may belong to another.
pub(crate) fn sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let mut found: Vec<PathBuf> = table
        .split(|&byte| byte == b'\n')
        .filter_map(|line| {
            line.windows(2)
                .position(|pair| pair == b" /")
                .map(|at| &line[at + 1..])
        })
        .filter_map(|path| fs::canonicalize(OsString::from_vec(path.to_vec())).ok())
        .collect();
    find_sockets(Path::new("/run"), 4, &mut found);
    found.sort();
    found.dedup();
    found
}

fn find_sockets(directory: &Path, depth: u32, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        match entry.file_type() {
            Ok(kind) if kind.is_socket() => found.push(entry.path()),
            Ok(kind) if kind.is_dir() && depth > 1 => find_sockets(&entry.path(), depth - 1, found),
            _ => {}
        }
    }
}

/// A file of /proc has no size, so `fs::read` would take it in many small pieces.
pub(crate) fn read_table(path: &str) -> std::io::Result<Vec<u8>> {
    let mut table = Vec::with_capacity(8192);
    std::io::Read::read_to_end(&mut fs::File::open(path)?, &mut table).map(|_| table)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_point_with_a_space_is_read_whole() {
        assert_eq!(
            unescape(br"/mnt/my\040disk\134x"),
            Path::new(r"/mnt/my disk\x")
        );
    }
}
