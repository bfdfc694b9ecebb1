//! Makes `rename(2)` work on directories that an unprivileged overlay refuses to move.
//!
//! Init has no more rights than the command, so acting on its behalf grants nothing. Whenever anything
//! is unusual, the kernel is told to carry on as if init were not there.

use std::ffi::CStr;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, ResolveFlags, Stat};
use rustix::io::{Errno, Result};

use super::rebuild::{Place, rebuild, rename_or_leave_no_trace};
use crate::sys::{self, ShortPath};

pub(super) const PATH_BYTES_MAX: usize = 4096;
const HANDLE: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// `None` leaves the call to the kernel.
pub(super) fn rename_directory(call: &libc::seccomp_notif) -> Option<Result<()>> {
    #[cfg(target_arch = "x86_64")]
    const CWD: u64 = libc::AT_FDCWD as u64;
    let [a, b, c, d, e, _] = call.data.args;
    let (from, to, flags) = match libc::c_long::from(call.data.nr) {
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename => ((CWD, a), (CWD, b), 0),
        libc::SYS_renameat2 => ((a, b), (c, d), e as u32),
        _ => ((a, b), (c, d), 0),
    };
    let exchange = flags & libc::RENAME_EXCHANGE != 0;
    let (mut from_path, mut to_path) = ([0; PATH_BYTES_MAX + 1], [0; PATH_BYTES_MAX + 1]);
    let (from_parent, from_name, from_slash) = resolve(call.pid, from, &mut from_path)?;
    let from = Place {
        parent: from_parent.as_fd(),
        name: from_name,
    };
    let source = stat(from)?;
    let is_directory = FileType::from_raw_mode(source.st_mode).is_dir();
    if !is_directory && !exchange && source.st_nlink == 1 {
        return None;
    }
    let (to_parent, to_name, to_slash) = resolve(call.pid, to, &mut to_path)?;
    if !is_directory && (from_slash || to_slash) {
        return None;
    }
    let to = Place {
        parent: to_parent.as_fd(),
        name: to_name,
    };
    let first_try = rename_or_leave_no_trace(from, to, flags);
    // Renaming one name of a file onto another does nothing. After a copy-up the overlay takes the two for
    // different files until it is too late, and then says this.
    if first_try == Err(Errno::STALE) && source.st_nlink > 1 && !is_directory {
        return Some(Ok(()));
    }
    if first_try != Err(Errno::XDEV) {
        return Some(first_try);
    }
    if rustix::fs::fstat(from.parent).ok()?.st_dev != rustix::fs::fstat(to.parent).ok()?.st_dev {
        return None;
    }
    for place in [Some(from), exchange.then_some(to)].into_iter().flatten() {
        // The rebuilt directory is another one, which would strand a process that works inside it.
        if directory(place)
            .is_some_and(|info| works_inside(call.pid, &info) || rebuild(place).is_err())
        {
            return None;
        }
    }
    Some(rename_or_leave_no_trace(from, to, flags))
}

/// The parent directory and last name of a path that lies in another process's memory, and whether it
/// ends in a slash.
fn resolve(
    pid: u32,
    (base, address): (u64, u64),
    buffer: &mut [u8],
) -> Option<(OwnedFd, &CStr, bool)> {
    let read = sys::read_memory(pid, address, buffer.get_mut(..PATH_BYTES_MAX)?).ok()?;
    CStr::from_bytes_until_nul(buffer.get(..read)?).ok()?;
    split(base_directory(pid, base)?, buffer)
}

/// The directory that a call names by `descriptor`.
pub(super) fn base_directory(pid: u32, descriptor: u64) -> Option<OwnedFd> {
    match descriptor as i32 {
        libc::AT_FDCWD => working_directory(pid),
        fd => open_link(&ShortPath::new(format_args!("/proc/{pid}/fd/{fd}"))),
    }
}

/// As [`resolve`], for the terminated path in `buffer`, from `base`.
pub(super) fn split(base: OwnedFd, buffer: &mut [u8]) -> Option<(OwnedFd, &CStr, bool)> {
    let path = CStr::from_bytes_until_nul(buffer).ok()?.to_bytes();
    let end = path.iter().rposition(|&byte| byte != b'/')? + 1;
    let ends_in_slash = end < path.len();
    let slash = path.get(..end)?.iter().rposition(|&byte| byte == b'/');
    *buffer.get_mut(end)? = 0;
    if let Some(slash) = slash {
        *buffer.get_mut(slash)? = 0;
    }
    let (parent, name) = match slash {
        None => (c".", &*buffer),
        Some(0) => (c"/", buffer.get(1..)?),
        Some(slash) => (
            CStr::from_bytes_until_nul(buffer).ok()?,
            buffer.get(slash + 1..)?,
        ),
    };
    // /proc/self would lead to init's descriptors, not to the caller's.
    let parent = rustix::fs::openat2(
        base,
        parent,
        HANDLE,
        Mode::empty(),
        ResolveFlags::NO_MAGICLINKS,
    )
    .ok()?;
    Some((
        parent,
        CStr::from_bytes_until_nul(name).ok()?,
        ends_in_slash,
    ))
}

fn stat(place: Place<'_>) -> Option<Stat> {
    rustix::fs::statat(place.parent, place.name, AtFlags::SYMLINK_NOFOLLOW).ok()
}

fn directory(place: Place<'_>) -> Option<Stat> {
    stat(place).filter(|info| FileType::from_raw_mode(info.st_mode).is_dir())
}

fn works_inside(pid: u32, directory: &Stat) -> bool {
    let mut below = None;
    let mut current = working_directory(pid);
    while let Some(info) = current.as_ref().and_then(|fd| rustix::fs::fstat(fd).ok()) {
        let identity = (info.st_dev, info.st_ino);
        if identity == (directory.st_dev, directory.st_ino) {
            return true;
        }
        if below.replace(identity) == Some(identity) {
            break;
        }
        current = current.and_then(|fd| rustix::fs::openat(fd, c"..", HANDLE, Mode::empty()).ok());
    }
    false
}

fn working_directory(pid: u32) -> Option<OwnedFd> {
    open_link(&ShortPath::new(format_args!("/proc/{pid}/cwd")))
}

pub(super) fn open_link(path: &ShortPath) -> Option<OwnedFd> {
    rustix::fs::open(path.get(), HANDLE, Mode::empty()).ok()
}
