//! Starts a program that is to outlive its caller.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::Pid;

use crate::{reaper, sys};

/// Starts `command` in a session of its own and with none of this process's descriptors, so that whoever waits
/// for this process's output does not wait for it. The caller chooses its input.
///
/// # Errors
/// If it cannot be started.
pub fn spawn_detached(mut command: Command) -> io::Result<()> {
    let detach = || {
        rustix::process::setsid()?;
        Ok(sys::close_all_on_exec()?)
    };
    // SAFETY: between fork and exec the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(detach) };
    command.stdout(Stdio::null()).stderr(Stdio::null());
    reaper::reap_later(Pid::from_child(&command.spawn()?));
    Ok(())
}
