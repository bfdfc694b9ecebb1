//! The system call filter.
//!
//! It is written by hand because it needs user notification and a guard against x32 numbers, and
//! filter compilers offer neither. Each command gets one of its own, so that init knows whose call it is told of.

use std::os::fd::OwnedFd;

use libc::sock_filter;
use rustix::io::{Errno, Result};
use rustix::process::WaitOptions;

use crate::sys;
use crate::writing_calls::{RENAMEAT, UNREADING_FLAGS, WRITING_CALLS, WRITING_FLAGS};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xC000_003E;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xC000_00B7;
const X32_NUMBERS: u32 = 0x4000_0000;

#[cfg(target_arch = "x86_64")]
const RENAMES: [libc::c_long; 3] = [libc::SYS_rename, RENAMEAT, libc::SYS_renameat2];
#[cfg(target_arch = "aarch64")]
const RENAMES: [libc::c_long; 2] = [RENAMEAT, libc::SYS_renameat2];

/// The call that the C library's `link` makes.
#[cfg(target_arch = "x86_64")]
pub(crate) const LINK: libc::c_long = libc::SYS_link;
#[cfg(target_arch = "aarch64")]
pub(crate) const LINK: libc::c_long = libc::SYS_linkat;

/// Refused as if they did not exist, which makes programs fall back to calls that can be filtered.
const MISSING: [libc::c_long; 4] = [
    libc::SYS_clone3, // Its flags lie in memory, where a filter cannot read them.
    libc::SYS_io_uring_setup, // A ring makes system calls that no filter sees.
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
];

const FORBIDDEN: [libc::c_long; 9] = [
    libc::SYS_add_key, // The caller's session keyring is inherited and may hold credentials.
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_setns,             // No namespace is to be left.
    libc::SYS_open_by_handle_at, // A handle bypasses the mounts that hide a file.
    libc::SYS_syslog,            // The kernel's log describes the host.
    libc::SYS_bpf,               // These three are common first steps of kernel exploits.
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
];

/// The families that a network namespace confines. AF_VSOCK, for one, would reach the hypervisor.
const SOCKET_FAMILIES: [libc::c_int; 4] = [
    libc::AF_UNIX,
    libc::AF_INET,
    libc::AF_INET6,
    libc::AF_NETLINK,
];

/// Each pushes input into a terminal.
const TERMINAL_INJECTION: [u32; 2] = [libc::TIOCSTI as u32, libc::TIOCLINUX as u32];

const ALLOW: sock_filter = verdict(libc::SECCOMP_RET_ALLOW);
const REFUSE: sock_filter = fail(libc::EPERM);
const NOTIFY: sock_filter = verdict(libc::SECCOMP_RET_USER_NOTIF);

/// Which calls init is told of, beside those that an overlay would get wrong by itself.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Notices {
    /// All that may change a file, but for writes to one that is open.
    pub(crate) writes: bool,
    /// All that open a file for reading, or give it another name.
    pub(crate) reads: bool,
}

impl Notices {
    pub(crate) const ALL: [Self; 4] = [
        Self {
            writes: false,
            reads: false,
        },
        Self {
            writes: true,
            reads: false,
        },
        Self {
            writes: false,
            reads: true,
        },
        Self {
            writes: true,
            reads: true,
        },
    ];

    /// Its place among [`Notices::ALL`].
    pub(crate) fn position(self) -> usize {
        usize::from(self.writes) + 2 * usize::from(self.reads)
    }
}

pub(crate) fn is_rename(call: libc::c_long) -> bool {
    RENAMES.contains(&call)
}

pub(crate) fn program(notices: Notices) -> Vec<sock_filter> {
    let mut code = vec![
        load(4),
        test(libc::BPF_JEQ, ARCHITECTURE, 1, 0),
        fail(libc::ENOSYS),
    ];
    code.extend([
        load(0),
        test(libc::BPF_JGE, X32_NUMBERS, 0, 1),
        fail(libc::ENOSYS),
    ]);
    let mut on = |call: libc::c_long, body: &[sock_filter]| {
        code.push(test(libc::BPF_JEQ, call as u32, 0, body.len() as u8));
        code.extend(body);
    };
    MISSING
        .into_iter()
        .for_each(|call| on(call, &[fail(libc::ENOSYS)]));
    FORBIDDEN.into_iter().for_each(|call| on(call, &[REFUSE]));
    // A nested user namespace would give the capabilities back.
    for call in [libc::SYS_clone, libc::SYS_unshare] {
        on(
            call,
            &[
                argument(0),
                test(libc::BPF_JSET, libc::CLONE_NEWUSER as u32, 0, 1),
                REFUSE,
                ALLOW,
            ],
        );
    }
    let families = SOCKET_FAMILIES.map(|family| family as u32);
    on(
        libc::SYS_socket,
        &choose(0, &families, ALLOW, fail(libc::EAFNOSUPPORT)),
    );
    on(
        libc::SYS_ioctl,
        &choose(1, &TERMINAL_INJECTION, REFUSE, ALLOW),
    );
    for call in RENAMES.into_iter().chain([LINK]) {
        on(call, &[NOTIFY]);
    }
    let if_any = |index, bits, then, otherwise| {
        [
            argument(index),
            test(libc::BPF_JSET, bits, 0, 1),
            then,
            otherwise,
        ]
    };
    on(
        libc::SYS_flock,
        &if_any(1, libc::LOCK_UN as u32, ALLOW, NOTIFY),
    );
    for call in WRITING_CALLS {
        let gives_content = [libc::SYS_openat2, libc::SYS_linkat].contains(&call.number);
        match call.flags {
            Some(index) if notices.writes || notices.reads => {
                let mut body = vec![argument(index)];
                if notices.writes {
                    body.extend([test(libc::BPF_JSET, WRITING_FLAGS, 0, 1), NOTIFY]);
                }
                if notices.reads {
                    body.extend([test(libc::BPF_JSET, UNREADING_FLAGS, 1, 0), NOTIFY]);
                }
                body.push(ALLOW);
                on(call.number, &body);
            }
            None if notices.writes || (notices.reads && gives_content) => {
                on(call.number, &[NOTIFY])
            }
            _ => {}
        }
    }
    code.push(ALLOW);
    code
}

/// The plain program, for where init cannot be told of any call. The overlay then answers them all by itself.
pub(crate) fn program_without_notices() -> Vec<sock_filter> {
    let mut code = program(Notices::default());
    for step in &mut code {
        if (step.code, step.k) == (NOTIFY.code, NOTIFY.k) {
            *step = ALLOW;
        }
    }
    code
}

/// Filters this process and its descendants. Returns the descriptor that receives their notices.
///
/// Fails with `EBUSY` if an older filter has a listener, as under WSL's mirrored networking. There can be only one.
pub(crate) fn install(code: &[sock_filter]) -> Result<OwnedFd> {
    const LISTEN: libc::c_ulong = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // Once init has begun a rename for a process, a signal should not make that process ask again.
    let listener = match set_filter(code, LISTEN | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
        // RHEL 9 lacks that flag, and init answers such a call twice.
        Err(Errno::INVAL) => set_filter(code, LISTEN)?,
        installed => installed?,
    };
    // SAFETY: with that flag the kernel returns a fresh descriptor.
    unsafe { sys::new_fd(listener) }
}

pub(crate) fn install_without_listener(code: &[sock_filter]) -> Result<()> {
    set_filter(code, 0).map(drop)
}

/// Whether this process could install a filter with a listener. A child tries, since a filter is for good.
pub(crate) fn can_listen() -> Result<bool> {
    // SAFETY: the child makes only system calls, and exits.
    let Some(child) = unsafe { sys::fork(libc::SIGCHLD) }? else {
        let tried = rustix::thread::set_no_new_privs(true).and_then(|()| install(&[ALLOW]));
        sys::exit(i32::from(matches!(tried, Err(Errno::BUSY))))
    };
    let ended =
        rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(child), WaitOptions::empty()))?;
    Ok(ended.is_some_and(|(_, status)| status.exit_status() == Some(0)))
}

fn set_filter(code: &[sock_filter], flags: libc::c_ulong) -> Result<i64> {
    let program = libc::sock_fprog {
        len: code.len() as u16,
        filter: code.as_ptr().cast_mut(),
    };
    // SAFETY: the kernel only reads the program, which outlives the call.
    sys::checked(unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &program,
        )
    })
}

fn choose(
    index: u32,
    values: &[u32],
    matched: sock_filter,
    otherwise: sock_filter,
) -> Vec<sock_filter> {
    let tests = values
        .iter()
        .flat_map(|&value| [test(libc::BPF_JEQ, value, 0, 1), matched]);
    [argument(index)]
        .into_iter()
        .chain(tests)
        .chain([otherwise])
        .collect()
}

/// The low half of an argument, which is all that the kernel reads of those tested here.
const fn argument(index: u32) -> sock_filter {
    load(16 + 8 * index)
}

const fn load(offset: u32) -> sock_filter {
    sock_filter {
        code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16,
        jt: 0,
        jf: 0,
        k: offset,
    }
}

const fn test(comparison: u32, value: u32, skip_if_true: u8, skip_if_false: u8) -> sock_filter {
    sock_filter {
        code: (libc::BPF_JMP | comparison) as u16,
        jt: skip_if_true,
        jf: skip_if_false,
        k: value,
    }
}

const fn fail(errno: libc::c_int) -> sock_filter {
    verdict(libc::SECCOMP_RET_ERRNO | errno as u32)
}

const fn verdict(action: u32) -> sock_filter {
    sock_filter {
        code: libc::BPF_RET as u16,
        jt: 0,
        jf: 0,
        k: action,
    }
}
