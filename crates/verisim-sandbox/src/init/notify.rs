//! Answers the system calls that init is told of: those that an unprivileged overlay would get wrong by itself, and
//! those that are to be recorded.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};

use super::rename::{PATH_BYTES_MAX, rename_directory};
use crate::seccomp;
use crate::sys::{self, ShortPath};

/// A call that init has carried out, and whose caller a signal has taken away meanwhile. It will ask again.
pub(super) struct Unanswered {
    pub(super) call: libc::seccomp_notif,
    pub(super) outcome: Result<()>,
}

impl Unanswered {
    pub(super) fn is(&self, call: &libc::seccomp_notif) -> bool {
        let key = |call: &libc::seccomp_notif| (call.pid, call.data.nr, call.data.args);
        key(&self.call) == key(call)
    }
}

/// Asks the kernel to switch straight between a calling process and init. Linux 6.6 and later can.
pub(super) fn wake_promptly(listener: BorrowedFd<'_>) {
    const SET_FLAGS: u32 = 0x4008_2104;
    const SYNC_WAKE_UP: u64 = 1;
    // SAFETY: this request takes its flags by value.
    unsafe { libc::ioctl(listener.as_raw_fd(), SET_FLAGS as _, SYNC_WAKE_UP) };
}

/// `None` if the caller has been interrupted meanwhile.
pub(super) fn receive(listener: BorrowedFd<'_>) -> Option<libc::seccomp_notif> {
    // SAFETY: all zeroes is a valid notification, and the kernel demands it.
    let mut call: libc::seccomp_notif = unsafe { MaybeUninit::zeroed().assume_init() };
    let request = libc::SECCOMP_IOCTL_NOTIF_RECV;
    // SAFETY: the request fills one `seccomp_notif`.
    let returned = unsafe { libc::ioctl(listener.as_raw_fd(), request, &mut call) };
    (returned == 0).then_some(call)
}

/// Without an `outcome`, the kernel carries the call out. Returns whether the caller was still waiting.
pub(super) fn reply(listener: BorrowedFd<'_>, id: u64, outcome: Option<Result<()>>) -> bool {
    let mut reply = libc::seccomp_notif_resp {
        id,
        val: 0,
        error: 0,
        flags: 0,
    };
    match outcome {
        Some(Ok(())) => {}
        Some(Err(errno)) => reply.error = -errno.raw_os_error(),
        None => reply.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
    }
    // SAFETY: the request reads one `seccomp_notif_resp`.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &reply) == 0 }
}

/// The outcome of `call`, if init stands in for the overlay.
pub(super) fn stand_in(call: &libc::seccomp_notif) -> Option<Result<()>> {
    match libc::c_long::from(call.data.nr) {
        seccomp::LINK => refuse_clone_link(call),
        number if seccomp::is_rename(number) => rename_directory(call),
        _ => None,
    }
}

/// A local `git clone` links each object, and dies if the link has another inode number than the original
/// had, as it does after a copy-up. Told that it cannot link, git copies instead.
fn refuse_clone_link(call: &libc::seccomp_notif) -> Option<Result<()>> {
    let mut buffer = [0; PATH_BYTES_MAX];
    let source = call.data.args[usize::from(cfg!(target_arch = "aarch64"))];
    let read = sys::read_memory(call.pid, source, &mut buffer).ok()?;
    let path = CStr::from_bytes_until_nul(buffer.get(..read)?)
        .ok()?
        .to_bytes();
    let contains = |part: &[u8]| path.windows(part.len()).any(|window| window == part);
    // Git also links its own temporary objects into place.
    if !contains(b"/objects/")
        || path
            .rsplit(|&byte| byte == b'/')
            .next()?
            .starts_with(b"tmp")
    {
        return None;
    }
    let name = ShortPath::new(format_args!("/proc/{}/comm", call.pid));
    let mut program = [0; 16];
    let length = rustix::io::read(
        rustix::fs::open(name.get(), OFlags::CLOEXEC, Mode::empty()).ok()?,
        &mut program,
    )
    .ok()?;
    (program.get(..length)? == b"git\n").then_some(Err(Errno::XDEV))
}
