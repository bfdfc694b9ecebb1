//! Carries signals to a running command.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, OnceLock};

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH, c_int};
use rustix::pipe::PipeFlags;

const FORWARDED: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH];

static OF_PROCESS: OnceLock<Signals> = OnceLock::new();

/// A way to signal a running command from another thread.
///
/// `SIGINT`, `SIGTERM`, `SIGHUP` and `SIGQUIT` end it as [`Ending::Interrupted`], by force if need be.
/// `SIGWINCH` resizes its terminal. Others are only passed on.
#[derive(Clone, Debug)]
pub struct Signals(Arc<(PipeReader, PipeWriter)>);

impl Signals {
    /// A channel with nothing sent yet.
    ///
    /// # Errors
    /// If the process has no descriptors left.
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        Ok(Self(Arc::new((reader.into(), writer.into()))))
    }

    /// The channel into which this process's own signals of those kinds, `SIGUSR1` and `SIGUSR2` go from now on.
    ///
    /// # Errors
    /// If the process has no descriptors left.
    pub fn of_process() -> io::Result<Self> {
        let fresh = Self::new()?;
        if OF_PROCESS.set(fresh.clone()).is_ok() {
            for signal in FORWARDED {
                // SAFETY: the handler only reads a value that is set, and writes to a pipe.
                unsafe {
                    libc::signal(
                        signal,
                        forward as extern "C" fn(c_int) as libc::sighandler_t,
                    )
                };
            }
        }
        Ok(OF_PROCESS.get().cloned().unwrap_or(fresh))
    }

    /// Queues `signal` for the running command, or for the next one.
    pub fn send(&self, signal: u8) {
        // A full pipe already holds more signals than anybody will read.
        let _ = (&self.0.1).write(&[signal]);
    }

    pub(crate) fn fd(&self) -> BorrowedFd<'_> {
        self.0.0.as_fd()
    }

    pub(crate) fn next(&self) -> Option<i32> {
        let mut signal = [0];
        (rustix::io::read(self.fd(), &mut signal) == Ok(1)).then_some(signal[0].into())
    }
}

extern "C" fn forward(signal: c_int) {
    // SAFETY: `errno` is this thread's own, and the interrupted code must find it as it was.
    let before = unsafe { *libc::__errno_location() };
    OF_PROCESS
        .get()
        .into_iter()
        .for_each(|signals| signals.send(signal as u8));
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = before };
}
