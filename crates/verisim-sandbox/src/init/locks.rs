//! Makes `flock` heed a lock on the real file, which a lock through the overlay would not.
//!
//! The real lock is only tried, and never kept.

use std::ffi::CStr;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::fs::{CWD, FlockOperation, Mode, OFlags, ResolveFlags};
use rustix::io::{Errno, Result};

use super::notify;
use super::plan::Plan;
use super::rename::PATH_BYTES_MAX;
use crate::sys::ShortPath;

/// How often a lock that a process waits for is tried again.
pub(super) const RETRY: Duration = Duration::from_millis(10);
/// Further ones are refused, as when the kernel is out of locks.
const WAITERS_MAX: usize = 64;
/// The kernel makes this `EINTR`, or repeats the call, as the signal that is pending demands.
const RESTART: Errno = Errno::from_raw_os_error(512);

/// The calls that wait for a real lock.
pub(super) struct Waiters([Option<Waiter>; WAITERS_MAX]);

struct Waiter {
    /// Which of init's listeners is to answer.
    listener: usize,
    call: u64,
    thread: u32,
    real: OwnedFd,
    operation: FlockOperation,
}

impl Waiters {
    pub(super) fn new() -> Self {
        Self([const { None }; WAITERS_MAX])
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    /// Answers `call`, a `flock` that has come from the listener at `index`, or has it wait.
    pub(super) fn answer(
        &mut self,
        plan: &Plan,
        call: &libc::seccomp_notif,
        (index, listener): (usize, BorrowedFd<'_>),
    ) {
        let [descriptor, flags, ..] = call.data.args.map(|argument| argument as i32);
        let operation = if flags & libc::LOCK_EX == 0 {
            FlockOperation::NonBlockingLockShared
        } else {
            FlockOperation::NonBlockingLockExclusive
        };
        let real = real_file(plan, call.pid, descriptor);
        let Some(real) = real.filter(|real| is_taken(real, operation)) else {
            notify::reply(listener, call.id, None);
            return;
        };
        if flags & libc::LOCK_NB != 0 {
            notify::reply(listener, call.id, Some(Err(Errno::WOULDBLOCK)));
            return;
        }
        let Some(free) = self.0.iter_mut().find(|slot| slot.is_none()) else {
            notify::reply(listener, call.id, Some(Err(Errno::NOLCK)));
            return;
        };
        *free = Some(Waiter {
            listener: index,
            call: call.id,
            thread: call.pid,
            real,
            operation,
        });
    }

    /// Lets those go on whose lock is free, or who have a signal to handle.
    pub(super) fn retry<'a>(&mut self, listener_at: impl Fn(usize) -> Option<BorrowedFd<'a>>) {
        for slot in &mut self.0 {
            let Some(waiter) = slot else {
                continue;
            };
            let outcome = match has_signal(waiter.thread) {
                Ok(false) if is_taken(&waiter.real, waiter.operation) => continue,
                Ok(false) => None,
                Ok(true) => Some(Err(RESTART)),
                Err(_) => Some(Err(Errno::NOLCK)),
            };
            if let Some(listener) = listener_at(waiter.listener) {
                notify::reply(listener, waiter.call, outcome);
            }
            *slot = None;
        }
    }
}

/// A lock that is had ends as the file is closed.
fn is_taken(real: &OwnedFd, operation: FlockOperation) -> bool {
    rustix::fs::flock(real, operation) == Err(Errno::WOULDBLOCK)
}

/// The real file under the one that a process has open on an overlay.
fn real_file(plan: &Plan, pid: u32, descriptor: i32) -> Option<OwnedFd> {
    let link = ShortPath::new(format_args!("/proc/{pid}/fd/{descriptor}"));
    let mut buffer = [0; PATH_BYTES_MAX + 1];
    let length = rustix::fs::readlinkat_raw(CWD, link.get(), &mut buffer[..PATH_BYTES_MAX]).ok()?;
    let path = buffer.get(..=length)?;
    let within = plan.layers.iter().filter_map(|layer| {
        let relative = match path.strip_prefix(layer.root.to_bytes())? {
            [b'/', relative @ ..] => CStr::from_bytes_until_nul(relative).ok()?,
            [0] => c".",
            _ => return None,
        };
        Some((layer, relative))
    });
    let (layer, relative) = within.max_by_key(|(layer, _)| layer.root.count_bytes())?;
    let real = rustix::fs::openat2(
        &layer.overlay.as_ref()?.real,
        relative,
        OFlags::NONBLOCK | OFlags::CLOEXEC,
        Mode::empty(),
        ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS,
    );
    // Where a layer shows the real file itself, the kernel's own lock will do.
    let is_staged = rustix::fs::statfs(link.get()).ok()?.f_type == libc::OVERLAYFS_SUPER_MAGIC;
    let (seen, real) = (rustix::fs::stat(link.get()).ok()?, real.ok()?);
    (is_staged && seen.st_dev != rustix::fs::fstat(&real).ok()?.st_dev).then_some(real)
}

/// A call that init has taken up sleeps through all signals but the fatal ones.
fn has_signal(thread: u32) -> Result<bool> {
    let path = ShortPath::new(format_args!("/proc/{thread}/status"));
    let file = rustix::fs::open(path.get(), OFlags::CLOEXEC, Mode::empty())?;
    let mut buffer = [0; 4096];
    let length = rustix::io::read(file, &mut buffer[..])?;
    let field = |name: &[u8]| {
        let mut lines = buffer.get(..length)?.split(|byte| *byte == b'\n');
        let value = lines.find_map(|line| line.strip_prefix(name))?;
        u64::from_str_radix(str::from_utf8(value).ok()?.trim(), 16).ok()
    };
    let mut pending = field(b"SigPnd:").unwrap_or(0);
    // Otherwise another thread may take it.
    if field(b"Threads:") == Some(1) {
        pending |= field(b"ShdPnd:").unwrap_or(0);
    }
    Ok(pending & !field(b"SigBlk:").unwrap_or(0) != 0)
}
