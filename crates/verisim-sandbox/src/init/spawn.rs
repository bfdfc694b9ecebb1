//! Starts one command.
//!
//! A request is a memory file of machine words followed by C strings. The words are the umask, the number
//! of words, the positions of the arguments and of the variables, and then a table of offsets to strings:
//! the directory, the programs to try, 0, a spare word, the arguments, 0, the variables, 0.

use std::ffi::{CStr, c_char};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::ptr;

use rustix::fs::Mode;
use rustix::io::{Errno, FdFlags, Result};
use rustix::process::{Pid, Signal, WaitOptions};

use super::plan::Plan;
use super::processes::Label;
use super::{confine, processes};
use crate::seccomp::{self, Notices};
use crate::sys;
use crate::wire::{self, Tag};

pub(crate) const HEADER_WORDS: usize = 4;
/// Where a command finds its extra descriptor: above those that scripts and shells pick.
pub(crate) const EXTRA_FD: RawFd = 253;

const CANNOT_EXECUTE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// What a command is started with, beside its request.
#[derive(Clone, Copy)]
pub(super) struct Start<'a> {
    pub(super) plan: &'a Plan,
    pub(super) label: Label,
    pub(super) notices: Notices,
    /// Where it sends the descriptor on which its notices arrive.
    pub(super) to_init: BorrowedFd<'a>,
    /// The standard stream that is to be the controlling terminal.
    pub(super) terminal: Option<RawFd>,
}

/// `fds` are the request, the three standard streams and perhaps the extra descriptor.
pub(super) fn start(start: Start<'_>, fds: &[Option<OwnedFd>]) -> Result<Pid> {
    let [Some(request), streams @ ..] = fds else {
        return Err(Errno::MFILE);
    };
    // Init waits for a borrower of its memory, which a survivor could stop, and a terminal's leader never ends.
    if start.label == Label::FIRST && start.terminal.is_none() {
        // SAFETY: the child makes only system calls, writes only to its own mapping, and ends in execve or exit.
        return unsafe { sys::vfork(&mut || become_command(start, request, streams)) };
    }
    // SAFETY: as above.
    let Some(command) = unsafe { sys::fork(libc::SIGCHLD) }? else {
        become_command(start, request, streams)
    };
    Ok(command)
}

fn become_command(start: Start<'_>, request: &OwnedFd, streams: &[Option<OwnedFd>]) -> ! {
    let prepared = Request::map(request).and_then(|request| {
        start.label.wear()?;
        if start.plan.enclosed.is_none() {
            install_filter(start)?;
        }
        rustix::process::setsid()?;
        install(streams)?;
        start.terminal.map_or(Ok(()), become_foreground_job)?;
        confine::apply_rlimits(start.plan)?;
        Ok(request)
    });
    match prepared {
        Ok(request) => request.execute(),
        Err(_) => fail(c"the command", c"cannot be started", CANNOT_EXECUTE),
    }
}

/// Until `execve` this process cannot be traced, so no older one can make it skip this.
fn install_filter(start: Start<'_>) -> Result<()> {
    let filter = start
        .plan
        .filters
        .get(start.notices.position())
        .ok_or(Errno::INVAL)?;
    let host = start.label.host.into();
    let failure = match seccomp::install(filter) {
        Ok(notices) => {
            return wire::send(start.to_init, Tag::Done, [host, 0, 0], &[notices.as_fd()]);
        }
        // No promise rests on the plain notices, as it does on the records of writes and reads.
        Err(Errno::BUSY) if start.notices == Notices::default() => {
            seccomp::install_without_listener(start.plan.filter_without_notices).err()
        }
        Err(errno) => Some(errno),
    };
    let Some(errno) = failure else { return Ok(()) };
    let numbers = [host, errno.raw_os_error().into(), 0];
    wire::send(start.to_init, Tag::Failed, numbers, &[]).and(Err(errno))
}

fn install(streams: &[Option<OwnedFd>]) -> Result<()> {
    // Init's own descriptors are the lowest, so no source is among the targets 0 to 2.
    for (stream, target) in streams.iter().zip([0, 1, 2, EXTRA_FD]) {
        if let Some(stream) = stream {
            // SAFETY: whatever is replaced belongs to init's code, which never runs again in this process.
            sys::checked(unsafe { libc::dup2(stream.as_raw_fd(), target) })?;
            if stream.as_raw_fd() == target {
                rustix::io::fcntl_setfd(stream, FdFlags::empty())?;
            }
        }
    }
    let extra = if streams.iter().flatten().count() > 3 {
        EXTRA_FD
    } else {
        0
    };
    // SAFETY: as above.
    unsafe { sys::close_all_but(3, [extra]) }
}

/// Returns in a new process that has the terminal. The session's leader stays behind, as a shell would:
/// if the command led the session, its exit would hang up on its background processes.
fn become_foreground_job(terminal: RawFd) -> Result<()> {
    // SAFETY: `install` has just made this standard stream, and nothing closes it.
    let terminal = unsafe { BorrowedFd::borrow_raw(terminal) };
    rustix::process::ioctl_tiocsctty(terminal)?;
    // SAFETY: both processes go on making only system calls.
    let Some(job) = unsafe { sys::fork(libc::SIGCHLD) }? else {
        rustix::process::setpgid(None, None)?;
        return rustix::termios::tcsetpgrp(terminal, rustix::process::getpid());
    };
    loop {
        match rustix::process::waitpid(Some(job), WaitOptions::NOHANG | WaitOptions::UNTRACED)? {
            // No shell is here to resume a job that Ctrl-Z has stopped.
            Some((_, status)) if status.stopped() => {
                rustix::process::kill_process_group(job, Signal::CONT)?
            }
            Some((_, status)) => {
                let _ = rustix::termios::tcsetpgrp(terminal, rustix::process::getpid());
                sys::exit(processes::shell_status(status));
            }
            None => match next_signal() {
                libc::SIGCHLD | -1 => {}
                signal => sys::signal_group(job, signal),
            },
        }
    }
}

fn next_signal() -> i32 {
    let all = !0_u64;
    // SAFETY: the set has the size given, and the other pointers may be null.
    unsafe {
        libc::syscall(
            libc::SYS_rt_sigtimedwait,
            &all,
            ptr::null::<u8>(),
            ptr::null::<u8>(),
            8,
        ) as i32
    }
}

struct Request {
    umask: Mode,
    arguments: usize,
    variables: usize,
    table: &'static mut [*const c_char],
}

impl Request {
    fn map(file: &OwnedFd) -> Result<Self> {
        let base = sys::map_file(file)?.as_mut_ptr();
        // SAFETY: the mapping is page-aligned and is never unmapped. Only a host can reach init's socket,
        // and `Command::encode` writes the layout that this module describes.
        let ([umask, _, arguments, variables], table) = unsafe {
            let header = base.cast::<[usize; HEADER_WORDS]>().read();
            (
                header,
                std::slice::from_raw_parts_mut(
                    base.cast::<*const c_char>().add(HEADER_WORDS),
                    header[1],
                ),
            )
        };
        for entry in table.iter_mut().filter(|entry| !entry.is_null()) {
            *entry = base.cast::<c_char>().wrapping_add(entry.addr());
        }
        Ok(Self {
            umask: Mode::from_raw_mode(umask as u32),
            arguments,
            variables,
            table,
        })
    }

    fn string(&self, position: usize) -> Option<&'static CStr> {
        // SAFETY: every entry that is not null points to a terminated string in the mapping.
        self.table
            .get(position)
            .filter(|entry| !entry.is_null())
            .map(|entry| unsafe { CStr::from_ptr(*entry) })
    }

    /// Tries each candidate as execvp(3) does, which cannot be used because it reads the host's PATH.
    fn execute(mut self) -> ! {
        let name = self.string(self.arguments).unwrap_or_default();
        let directory = self.string(0).unwrap_or_default();
        if rustix::process::chdir(directory).is_err() {
            fail(directory, c"cannot enter this directory", CANNOT_EXECUTE);
        }
        rustix::process::umask(self.umask);
        sys::set_signal_mask(0);
        let mut outcome = (c"command not found", NOT_FOUND);
        let mut candidate = 1;
        while let Some(program) = self.string(candidate) {
            match self.execve(program, self.arguments) {
                Errno::NOENT | Errno::NOTDIR => {}
                Errno::NOEXEC => self.execute_as_script(program),
                Errno::ACCESS => outcome = (c"permission denied", CANNOT_EXECUTE),
                Errno::TOOBIG => outcome = (c"argument list too long", CANNOT_EXECUTE),
                _ => outcome = (c"cannot be executed", CANNOT_EXECUTE),
            }
            candidate += 1;
        }
        fail(name, outcome.0, outcome.1)
    }

    fn execute_as_script(&mut self, script: &CStr) -> ! {
        if let Some([spare, first, ..]) = self.table.get_mut(self.arguments - 1..) {
            (*spare, *first) = (c"sh".as_ptr(), script.as_ptr());
        }
        self.execve(c"/bin/sh", self.arguments - 1);
        fail(script, c"cannot be executed", CANNOT_EXECUTE)
    }

    fn execve(&self, program: &CStr, arguments: usize) -> Errno {
        let table = self.table.as_ptr();
        // SAFETY: both positions start lists of strings that end in a null pointer within the table.
        let returned = unsafe {
            libc::execve(
                program.as_ptr(),
                table.add(arguments),
                table.add(self.variables),
            )
        };
        sys::checked(returned).err().unwrap_or(Errno::INVAL)
    }
}

/// Reports on the command's own standard error, as a shell does.
fn fail(subject: &CStr, problem: &CStr, status: i32) -> ! {
    for part in [subject.to_bytes(), b": ", problem.to_bytes(), b"\n"] {
        // SAFETY: the pointer and length are those of a live slice.
        unsafe { libc::write(2, part.as_ptr().cast(), part.len()) };
    }
    sys::exit(status)
}
