//! The processes of the sandbox, as init sees them.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use rustix::fs::{Mode, OFlags, RawDir};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus};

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

/// Kills what `first` started, daemons included, and leaves the processes of earlier commands alone.
///
/// Pids rise within a namespace, and a process whose parent dies becomes init's child, so it is enough
/// to kill init's newer children until there are none.
pub(super) fn kill_since(first: Pid) {
    let mut found = true;
    while std::mem::take(&mut found) {
        for_each_process(|pid, stat| {
            if pid.as_raw_pid() >= first.as_raw_pid() && stat.number(PARENT) == Some(1) {
                let killed = rustix::process::kill_process(pid, Signal::KILL);
                found |= killed
                    .and_then(|()| rustix::process::waitpid(Some(pid), WaitOptions::empty()))
                    .is_ok();
            }
        });
    }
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
