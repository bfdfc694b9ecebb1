//! System calls that `rustix` does not wrap. None allocates, so init may use them all.

use std::ffi::CStr;
use std::fmt::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::ptr;

use rustix::io::{Errno, Result};
use rustix::process::Pid;

pub(crate) fn checked(returned: impl Into<i64>) -> Result<i64> {
    match returned.into() {
        -1 => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)),
        value => Ok(value),
    }
}

/// Takes ownership of the descriptor that a system call has just returned.
///
/// # Safety
/// `returned` must be -1 or a descriptor that nothing else owns.
pub(crate) unsafe fn new_fd(returned: impl Into<i64>) -> Result<OwnedFd> {
    // SAFETY: the caller promises that the descriptor is fresh.
    checked(returned).map(|fd| unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

/// Forks, bypassing libc's handlers. Returns `None` in the child, whose signals are all blocked.
///
/// # Safety
/// Other threads may hold locks at the moment of the fork, so the child must not allocate, lock, unwind
/// or return into the caller's code: it ends with [`exit`] or `execve`.
pub(crate) unsafe fn fork(flags: libc::c_int) -> Result<Option<Pid>> {
    let before = set_signal_mask(!0);
    // SAFETY: without CLONE_VM and with a null stack this is fork(2); the caller answers for the child.
    let forked =
        checked(unsafe { libc::syscall(libc::SYS_clone, flags as libc::c_ulong, 0, 0, 0, 0) });
    if forked != Ok(0) {
        set_signal_mask(before);
    }
    forked.map(|pid| Pid::from_raw(pid as i32))
}

/// Runs `child` in a new process that borrows this one's memory, and waits until it has executed a program.
/// That spares copying the page tables. The child's stack is never freed.
///
/// # Safety
/// As [`fork`], and `child` must not change what the caller goes on using. All signals must be blocked.
pub(crate) unsafe fn vfork(mut child: &mut dyn FnMut()) -> Result<Pid> {
    const STACK_BYTES: usize = 256 << 10;
    extern "C" fn enter(child: *mut libc::c_void) -> libc::c_int {
        // SAFETY: this is the pointer passed below, whose owner is suspended.
        unsafe { (*child.cast::<&mut dyn FnMut()>())() };
        1
    }
    let stack = map(
        STACK_BYTES,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK,
        -1,
    )?;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the stack is fresh and grows down from its end; the caller answers for the child.
    let cloned = unsafe {
        libc::clone(
            enter,
            stack.byte_add(STACK_BYTES),
            flags,
            (&raw mut child).cast(),
        )
    };
    Pid::from_raw(checked(cloned)? as i32).ok_or(Errno::INVAL)
}

pub(crate) fn exit(status: i32) -> ! {
    // SAFETY: _exit(2) runs no handlers and touches no memory.
    unsafe { libc::_exit(status) }
}

/// Replaces this thread's mask of blocked signals and returns the old one.
pub(crate) fn set_signal_mask(mask: u64) -> u64 {
    let mut before = 0_u64;
    // SAFETY: both pointers are to the 8 bytes that the kernel's signal set occupies.
    unsafe {
        libc::syscall(
            libc::SYS_rt_sigprocmask,
            libc::SIG_SETMASK,
            &mask,
            &mut before,
            8,
        )
    };
    before
}

/// Forgets the handlers and ignored signals that were inherited from the embedding program.
pub(crate) fn reset_signal_handlers() {
    for signal in 1..32 {
        // SAFETY: SIG_DFL is valid for every signal; the call fails harmlessly for SIGKILL and SIGSTOP.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// A descriptor that is readable when a child has changed state.
pub(crate) fn child_signals() -> Result<OwnedFd> {
    let mask = 1_u64 << (libc::SIGCHLD - 1);
    let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
    // SAFETY: the mask has the size given, and the call returns a fresh descriptor.
    unsafe { new_fd(libc::syscall(libc::SYS_signalfd4, -1, &mask, 8, flags)) }
}

/// Signals every process of this pid namespace but the caller. Returns whether there was one.
pub(crate) fn signal_all(signal: libc::c_int) -> bool {
    // SAFETY: kill(2) touches no memory.
    rustix::process::getpid().is_init() && unsafe { libc::kill(-1, signal) } == 0
}

pub(crate) fn signal_group(leader: Pid, signal: libc::c_int) {
    // SAFETY: kill(2) touches no memory.
    unsafe { libc::kill(-leader.as_raw_nonzero().get(), signal) };
}

/// Closes every descriptor from `first` upward except those in `keep`.
///
/// # Safety
/// The owners of the closed descriptors must never use or drop them afterwards.
pub(crate) unsafe fn close_all_but<const N: usize>(
    mut first: RawFd,
    mut keep: [RawFd; N],
) -> Result<()> {
    let close = |from: RawFd, to: RawFd| {
        // SAFETY: the caller gives these descriptors up.
        checked(unsafe { libc::syscall(libc::SYS_close_range, from, to, 0) })
    };
    keep.sort_unstable();
    for kept in keep {
        if kept > first {
            close(first, kept - 1)?;
        }
        first = first.max(kept + 1);
    }
    close(first, RawFd::MAX).map(drop)
}

/// Has the next `execve` close all but the standard streams.
pub(crate) fn close_all_on_exec() -> Result<()> {
    let flags = libc::CLOSE_RANGE_CLOEXEC;
    // SAFETY: with this flag the call closes nothing now, and touches no memory.
    checked(unsafe { libc::syscall(libc::SYS_close_range, 3, RawFd::MAX, flags) }).map(drop)
}

/// The hard limit on the file locks of another process.
pub(crate) fn limit_on_locks(pid: Pid) -> Result<u64> {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: with no new limit, the call only fills `limit`.
    let returned = unsafe {
        libc::prlimit(
            pid.as_raw_pid(),
            libc::RLIMIT_LOCKS,
            ptr::null(),
            &mut limit,
        )
    };
    checked(returned).map(|_| limit.rlim_max)
}

/// Adds `attributes`, a set of `MOUNT_ATTR_*`, to the mount at `path`, and with `recursive` to all below.
pub(crate) fn restrict_mount(path: &CStr, attributes: u64, recursive: bool) -> Result<()> {
    let change = libc::mount_attr {
        attr_set: attributes,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let flags = if recursive { libc::AT_RECURSIVE } else { 0 };
    let size = size_of_val(&change);
    // SAFETY: the path is terminated and the structure has the size given.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &change,
            size,
        )
    })
    .map(drop)
}

pub(crate) fn unshare_network() -> Result<()> {
    // SAFETY: a new network namespace changes no memory and no descriptor.
    checked(unsafe { libc::unshare(libc::CLONE_NEWNET) }).map(drop)
}

pub(crate) fn unshare_mounts() -> Result<()> {
    // SAFETY: a new mount namespace changes no memory and no descriptor.
    checked(unsafe { libc::unshare(libc::CLONE_NEWNS) }).map(drop)
}

/// A private copy of a whole file, which is never unmapped. It begins at a page.
pub(crate) fn map_file(file: &OwnedFd) -> Result<&'static mut [u8]> {
    let length = rustix::fs::fstat(file)?.st_size as usize;
    let base = map(length, libc::MAP_PRIVATE, file.as_raw_fd())?;
    // SAFETY: the mapping is fresh and this long, and only a host that has finished with it has the file.
    Ok(unsafe { std::slice::from_raw_parts_mut(base.cast(), length) })
}

/// An array that is never dropped, made without the allocator.
pub(crate) fn leak_array<T>(
    count: usize,
    mut next: impl FnMut() -> Result<T>,
) -> Result<&'static mut [T]> {
    if count == 0 {
        return Ok(&mut []);
    }
    let length = count.checked_mul(size_of::<T>()).ok_or(Errno::NOMEM)?;
    let base = map(length, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)?.cast::<T>();
    for index in 0..count {
        let item = next()?;
        // SAFETY: the mapping is page-aligned and has room for `count` items.
        unsafe { base.add(index).write(item) };
    }
    // SAFETY: every item has been written, and nothing else refers to the mapping.
    Ok(unsafe { std::slice::from_raw_parts_mut(base, count) })
}

fn map(length: usize, flags: libc::c_int, file: RawFd) -> Result<*mut libc::c_void> {
    // SAFETY: a mapping at an address of the kernel's choice overlaps nothing.
    let base = unsafe {
        libc::mmap(
            ptr::null_mut(),
            length,
            libc::PROT_READ | libc::PROT_WRITE,
            flags,
            file,
            0,
        )
    };
    checked(base as i64).map(|_| base)
}

/// Empties the bounding set, but for `kept`.
pub(crate) fn drop_bounding_capabilities(kept: Option<caps::Capability>) -> Result<()> {
    for number in (0..64).filter(|number| Some(*number) != kept.map(|kept| kept.index())) {
        // SAFETY: this request takes a number and touches no memory.
        match checked(unsafe {
            libc::prctl(libc::PR_CAPBSET_DROP, libc::c_ulong::from(number), 0, 0, 0)
        }) {
            // Past the last one that this kernel knows.
            Err(Errno::INVAL) if number > 0 => break,
            dropped => dropped?,
        };
    }
    Ok(())
}

pub(crate) fn raise_loopback(socket: BorrowedFd<'_>) -> Result<()> {
    // SAFETY: all zeroes is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { MaybeUninit::zeroed().assume_init() };
    request.ifr_name[0] = b'l' as libc::c_char;
    request.ifr_name[1] = b'o' as libc::c_char;
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as libc::c_short;
    // SAFETY: SIOCSIFFLAGS reads one `ifreq`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }).map(drop)
}

pub(crate) fn landlock_abi() -> Result<i32> {
    const VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call reads no memory and returns a number, not a descriptor.
    checked(unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            ptr::null::<u8>(),
            0,
            VERSION,
        )
    })
    .map(|abi| abi as i32)
}

/// Copies from another process's memory, stopping at the first unmapped page.
pub(crate) fn read_memory(pid: u32, address: u64, into: &mut [u8]) -> Result<usize> {
    let local = libc::iovec {
        iov_base: into.as_mut_ptr().cast(),
        iov_len: into.len(),
    };
    let remote = libc::iovec {
        iov_base: address as *mut libc::c_void,
        iov_len: into.len(),
    };
    // SAFETY: the kernel writes only to `into`, and checks the remote address itself.
    let read = unsafe { libc::process_vm_readv(pid as libc::pid_t, &local, 1, &remote, 1, 0) };
    checked(read as i64).map(|count| count as usize)
}

/// A short C string formatted on the stack.
pub(crate) struct ShortPath {
    bytes: [u8; 96],
    length: usize,
}

impl ShortPath {
    pub(crate) fn new(text: fmt::Arguments<'_>) -> Self {
        let mut path = Self {
            bytes: [0; 96],
            length: 0,
        };
        if path.write_fmt(text).is_err() {
            // The empty path names nothing, where a truncated one might.
            path.bytes[0] = 0;
        }
        path
    }

    pub(crate) fn of_fd(fd: BorrowedFd<'_>) -> Self {
        Self::new(format_args!("/proc/self/fd/{}", fd.as_raw_fd()))
    }

    pub(crate) fn get(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }
}

impl Write for ShortPath {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let end = self.length + text.len();
        self.bytes[..63]
            .get_mut(self.length..end)
            .ok_or(fmt::Error)?
            .copy_from_slice(text.as_bytes());
        self.length = end;
        Ok(())
    }
}
