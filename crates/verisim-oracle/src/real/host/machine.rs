//! The real processes and files, and how to make a process call the kernel.

use std::collections::{BTreeMap, HashMap};
use std::{fmt, io};

use libc::c_long;
use verisim_world::Error;
use verisim_world::host::{Fd, Ino, Pid, State, Uid};

use crate::real::keeper::{Keeper, Users, garbled};

/// Each has a socket in the keeper, which may be allowed only 1,024 descriptors.
pub(super) const PROCESSES_MAX: usize = 512;
/// The world's descriptors lie above those that a process needs for itself.
const FIRST_FD: i64 = 64;

const LINUX: [(&str, i64); 9] = [
    ("clone", libc::SYS_clone),
    ("close", libc::SYS_close),
    ("getpid", libc::SYS_getpid),
    ("mount", libc::SYS_mount),
    ("pidfd_open", libc::SYS_pidfd_open),
    ("umount2", libc::SYS_umount2),
    ("MNT_DETACH", libc::MNT_DETACH as i64),
    ("NEW_INIT", (libc::CLONE_NEWPID | libc::SIGCHLD) as i64),
    ("FIRST_FD", FIRST_FD),
];

#[derive(Debug)]
pub(super) struct Machine {
    pub(super) keeper: Keeper,
    pub(super) reached: Option<State>,
    /// The kernel's pid for each of the world's.
    pub(super) pids: BTreeMap<Pid, i64>,
    /// The world's number for each of the kernel's inodes.
    pub(super) inodes: HashMap<u64, Ino>,
}

/// Why a system call gave no result.
#[derive(Debug)]
pub(super) enum Failure {
    Errno(i32),
    Broken(Error),
}

pub(super) struct Returned {
    pub(super) value: i64,
    /// The first argument that is [`Bytes`], as the call left it.
    pub(super) buffer: Vec<u8>,
}

/// An argument that is passed by address.
pub(super) struct Bytes<T>(pub(super) T);

pub(super) type Argument<'a> = &'a dyn fmt::Display;

impl Machine {
    pub(super) fn start() -> Result<Self, Error> {
        let setting = std::fs::read_to_string("/proc/sys/fs/protected_hardlinks");
        if setting.is_ok_and(|setting| setting.trim() == "0") {
            return Err(Error::backend(
                "the host world protects hard links; set fs.protected_hardlinks to 1",
            ));
        }
        let keeper = Keeper::start(include_str!("keeper.pl"), &LINUX, Users::AsManyAsAllowed)?;
        Ok(Self {
            keeper,
            reached: None,
            pids: BTreeMap::new(),
            inodes: HashMap::new(),
        })
    }

    /// A call that ends its process returns 0, once it has ended.
    pub(super) fn syscall(
        &mut self,
        pid: Pid,
        number: c_long,
        arguments: &[Argument],
    ) -> Result<Returned, Failure> {
        let caller = self.pids.get(&pid).ok_or(Error::Unknown {
            what: "process",
            id: pid.into(),
        })?;
        let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
        let answer = self
            .keeper
            .ask(&format!("call {caller} {number} {}", arguments.join(" ")))?;
        let parse = || {
            let mut words = answer.split(' ');
            Some((
                words.next()?.parse().ok()?,
                words.next()?.parse().ok()?,
                hex::decode(words.next()?).ok()?,
            ))
        };
        match parse().ok_or_else(|| garbled(&answer))? {
            (value, 0, buffer) => Ok(Returned { value, buffer }),
            (_, errno, _) => Err(Failure::Errno(errno)),
        }
    }

    /// A pid that the world does not know becomes one that no process has, and never 0, which means many.
    pub(super) fn real_pid(&self, pid: Pid) -> i64 {
        self.pids.get(&pid).copied().unwrap_or(i32::MAX.into())
    }

    pub(super) fn check_user(&self, uid: Uid) -> Result<(), Error> {
        match self.keeper.users() {
            users if uid < users => Ok(()),
            1 => Err(Error::backend(format!(
                "the kernel lets this account be root only, not user {uid}; install the package uidmap and \
                 give the account ids in /etc/subuid and /etc/subgid, or run as root"
            ))),
            users => Err(Error::Invalid(format!(
                "the real host has no user {uid}; use one below {users}"
            ))),
        }
    }
}

pub(super) fn real_fd(fd: Fd) -> i64 {
    FIRST_FD + i64::from(fd)
}

impl<T: AsRef<[u8]>> fmt::Display for Bytes<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "x{}", hex::encode(&self.0))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Broken(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Errno(errno) => Self::backend(format!(
                "the kernel gave an error that the host world does not have: {}",
                io::Error::from_raw_os_error(errno)
            )),
            Failure::Broken(error) => error,
        }
    }
}
