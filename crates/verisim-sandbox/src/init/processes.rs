//! The processes of the sandbox, as init sees them.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use rustix::fs::{Mode, OFlags, RawDir};
use rustix::io::Errno;
use rustix::process::{Pid, Resource, Rlimit, Signal, WaitOptions, WaitStatus};

use crate::sys::{self, ShortPath};

/// Positions in /proc/PID/stat, counted from 1.
const STATE: usize = 3;
const PARENT: usize = 4;
const ARGUMENTS_START: usize = 48;
const ARGUMENTS_END: usize = 49;

/// The status that a shell would report.
pub(super) fn shell_status(status: WaitStatus) -> i32 {
    status
        .exit_status()
        .or(status.terminating_signal().map(|signal| 128 + signal))
        .unwrap_or(1)
}

/// Kills every process and returns once none is left.
pub(super) fn kill_all() {
    while sys::signal_all(libc::SIGKILL) && rustix::process::wait(WaitOptions::empty()).is_ok() {}
}

/// Tells which command a process comes from, whoever its parent has become.
///
/// It is kept as the limit on file locks, which is inherited and which the kernel ignores. A process that sheds it
/// counts as an older one, whose writes are judged all the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Label {
    pub(super) host: u32,
    pub(super) command: u16,
}

impl Label {
    /// That of a sandbox's first command, beside which nothing runs.
    pub(super) const FIRST: Self = Self {
        host: 0,
        command: 1,
    };

    /// The limit that stands for it.
    pub(super) fn mark(self) -> u64 {
        let number = (u64::from(self.host) << u16::BITS) + u64::from(self.command) + 1;
        highest_limit().saturating_sub(number)
    }

    /// Gives it to this process.
    pub(super) fn wear(self) -> Result<(), Errno> {
        let limit = Some(self.mark());
        let limits = Rlimit {
            current: limit,
            maximum: limit,
        };
        rustix::process::setrlimit(Resource::Locks, limits)
    }

    fn of(pid: Pid) -> Option<Self> {
        let limit = sys::limit_on_locks(pid).ok()?;
        let number = highest_limit().checked_sub(limit)?.checked_sub(1)?;
        Some(Self {
            host: u32::try_from(number >> u16::BITS).ok()?,
            command: number as u16,
        })
    }
}

fn highest_limit() -> u64 {
    let own = rustix::process::getrlimit(Resource::Locks).maximum;
    own.unwrap_or(i64::MAX as u64)
}

/// Sends `signal` to each process whose label is `chosen`. Returns whether one of those is alive, or init's to reap.
pub(super) fn signal_labelled(signal: Option<Signal>, chosen: impl Fn(Label) -> bool) -> bool {
    let mut found = false;
    for_each_process(|pid, stat| {
        if !pid.is_init() && Label::of(pid).is_some_and(&chosen) {
            if let Some(signal) = signal {
                let _ = rustix::process::kill_process(pid, signal);
            }
            found |= stat.field(STATE) != Some(b"Z") || stat.number(PARENT) == Some(1);
        }
    });
    found
}

/// Whether some process is still running or in the middle of a write, after all were told to stop.
pub(super) fn any_busy() -> bool {
    let mut busy = false;
    for_each_process(|pid, stat| {
        busy |= !pid.is_init() && matches!(stat.field(STATE), Some(b"R" | b"D"))
    });
    busy
}

/// Overwrites the host's command line, which may hold secrets and which every process may read.
pub(super) fn forget_arguments(name: &CStr) -> Result<(), Errno> {
    let stat = Stat::read(&ShortPath::new(format_args!("/proc/self/stat")))?;
    let (start, end) = stat
        .number(ARGUMENTS_START)
        .zip(stat.number(ARGUMENTS_END))
        .ok_or(Errno::INVAL)?;
    if start != 0 && start < end {
        // SAFETY: the kernel reports this range as our arguments, on the writable initial stack. It is our
        // private copy since the fork, and nothing in init refers to it.
        let arguments = unsafe { std::slice::from_raw_parts_mut(start as *mut u8, end - start) };
        arguments.fill(0);
        arguments
            .iter_mut()
            .zip(name.to_bytes())
            .take(end - start - 1)
            .for_each(|(byte, letter)| *byte = *letter);
    }
    rustix::thread::set_name(name)
}

fn for_each_process(mut visit: impl FnMut(Pid, &Stat)) {
    let Ok(directory) =
        rustix::fs::open(c"/proc", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
    else {
        return;
    };
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut entries = RawDir::new(directory, &mut buffer);
    while let Some(Ok(entry)) = entries.next() {
        let Some(pid) = entry
            .file_name()
            .to_str()
            .ok()
            .and_then(|name| Pid::from_raw(name.parse().ok()?))
        else {
            continue;
        };
        if let Ok(stat) = Stat::read(&ShortPath::new(format_args!(
            "/proc/{}/stat",
            pid.as_raw_pid()
        ))) {
            visit(pid, &stat);
        }
    }
}

struct Stat {
    bytes: [u8; 1280],
    length: usize,
}

impl Stat {
    fn read(path: &ShortPath) -> Result<Self, Errno> {
        let file = rustix::fs::open(path.get(), OFlags::CLOEXEC, Mode::empty())?;
        let mut bytes = [0; 1280];
        let length = rustix::io::read(file, &mut bytes[..])?;
        Ok(Self { bytes, length })
    }

    fn field(&self, position: usize) -> Option<&[u8]> {
        // The second field is the program's name, which may hold spaces and parentheses.
        let after_name = self
            .bytes
            .get(..self.length)?
            .rsplit(|&byte| byte == b')')
            .next()?;
        after_name.split(|&byte| byte == b' ').nth(position - 2)
    }

    fn number(&self, position: usize) -> Option<usize> {
        str::from_utf8(self.field(position)?).ok()?.parse().ok()
    }
}
