//! Carries signals to a running command.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use libc::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH, c_int};
use rustix::pipe::PipeFlags;

const FORWARDED: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH];

static OF_PROCESS: OnceLock<Signals> = OnceLock::new();

/// A way to signal running commands from another thread.
///
/// `SIGINT`, `SIGTERM`, `SIGHUP`, `SIGQUIT` and `SIGKILL` end one as [`Ending::Interrupted`](crate::Ending), by force if
/// need be. `SIGWINCH` resizes its terminal, and 0 only wakes whoever runs it. Others are passed on.
#[derive(Clone, Debug)]
pub struct Signals(Arc<Channel>);

/// A signal's handler can do no more than write to a pipe, so whoever reads that hands each signal to all its branches.
#[derive(Debug)]
struct Channel {
    reader: PipeReader,
    writer: PipeWriter,
    parent: Option<Signals>,
    branches: Mutex<Vec<Weak<Channel>>>,
}

impl Signals {
    /// A channel with nothing sent yet.
    ///
    /// # Errors
    /// If the process has no descriptors left.
    pub fn new() -> io::Result<Self> {
        Self::below(None)
    }

    /// A channel for one call. It gets all that is sent to this one, and what is sent to it goes nowhere else.
    ///
    /// # Errors
    /// If the process has no descriptors left.
    pub fn branch(&self) -> io::Result<Self> {
        let branch = Self::below(Some(self.clone()))?;
        let mut branches = self.branches();
        branches.retain(|other| other.strong_count() > 0);
        branches.push(Arc::downgrade(&branch.0));
        Ok(branch)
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

    /// Queues `signal` for the running commands, or for the next one.
    pub fn send(&self, signal: u8) {
        // A full pipe already holds more signals than anybody will read.
        let _ = (&self.0.writer).write(&[signal]);
    }

    /// Takes all that has been sent, and returns the first signal that interrupts.
    pub fn take_interruption(&self) -> Option<i32> {
        let sent: Vec<i32> = std::iter::from_fn(|| self.next()).collect();
        sent.into_iter().find(|signal| interrupts(*signal))
    }

    /// One of these is readable when there is a signal.
    pub(crate) fn fds(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let chain = std::iter::successors(Some(self), |signals| signals.0.parent.as_ref());
        chain.map(|signals| signals.0.reader.as_fd())
    }

    pub(crate) fn next(&self) -> Option<i32> {
        if let Some(parent) = &self.0.parent {
            parent.hand_down();
        }
        let mut signal = [0];
        (rustix::io::read(&self.0.reader, &mut signal) == Ok(1)).then_some(signal[0].into())
    }

    fn hand_down(&self) {
        let branches = self.branches();
        while let Some(signal) = self.next() {
            for branch in branches.iter().filter_map(Weak::upgrade) {
                Self(branch).send(signal as u8);
            }
        }
    }

    fn branches(&self) -> MutexGuard<'_, Vec<Weak<Channel>>> {
        self.0
            .branches
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn below(parent: Option<Self>) -> io::Result<Self> {
        let (reader, writer) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        Ok(Self(Arc::new(Channel {
            reader: reader.into(),
            writer: writer.into(),
            parent,
            branches: Mutex::default(),
        })))
    }
}

pub(crate) fn interrupts(signal: c_int) -> bool {
    matches!(signal, SIGINT | SIGTERM | SIGHUP | SIGQUIT | SIGKILL)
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
