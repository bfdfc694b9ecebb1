//! Gives a command a terminal of its own that mirrors the caller's.
//!
//! The command never holds the caller's terminal, so it cannot inject input into it, and a background
//! process cannot read what is typed after the command has returned.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::OFlags;
use rustix::io::Result;
use rustix::pty::OpenptFlags;
use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios};

use crate::input::Feed;

pub(crate) struct Terminal<'a> {
    outer: BorrowedFd<'a>,
    master: OwnedFd,
    settings: Termios,
    /// Whether the outer terminal was made raw, which leaves line editing and Ctrl-C to the inner one.
    raw: bool,
}

impl<'a> Terminal<'a> {
    /// Returns the terminal and the command's side of it.
    /// `interactive` says that both the input and the output of the command are `outer`.
    pub(crate) fn new(
        outer: BorrowedFd<'a>,
        master: OwnedFd,
        interactive: bool,
    ) -> Result<(Self, OwnedFd)> {
        rustix::pty::unlockpt(&master)?;
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let inner = rustix::pty::ioctl_tiocgptpeer(&master, flags)?;
        rustix::fs::fcntl_setfl(&master, OFlags::NONBLOCK)?;
        let settings = termios::tcgetattr(outer)?;
        let terminal = Self {
            outer,
            master,
            settings,
            raw: interactive && in_foreground(outer),
        };
        let (mut inside, mut outside) = (terminal.settings.clone(), terminal.settings.clone());
        if terminal.raw {
            outside.make_raw();
            termios::tcsetattr(outer, OptionalActions::Drain, &outside)?;
        } else {
            // The outer terminal does both already.
            inside.local_modes.remove(LocalModes::ECHO);
            inside.output_modes.remove(OutputModes::OPOST);
        }
        termios::tcsetattr(&inner, OptionalActions::Now, &inside)?;
        terminal.resize();
        Ok((terminal, inner))
    }

    pub(crate) fn master(&self) -> Result<OwnedFd> {
        rustix::io::fcntl_dupfd_cloexec(self.master.as_fd(), 3)
    }

    /// Relays what is typed at `input`, unless reading it would stop this process as a background job.
    pub(crate) fn feed(&self, input: BorrowedFd<'a>) -> Result<Feed<'a>> {
        let end_of_file = self.settings.special_codes[SpecialCodeIndex::VEOF];
        Ok(if in_foreground(input) {
            Feed::to_terminal(input, self.master()?, end_of_file)
        } else {
            Feed::idle()
        })
    }

    pub(crate) fn resize(&self) {
        // A terminal without a size leaves the command's without one too.
        let _ = termios::tcgetwinsize(self.outer)
            .and_then(|size| termios::tcsetwinsize(&self.master, size));
    }

    /// The signal with which `typed` will interrupt the command, if any.
    pub(crate) fn interruption(&self, typed: &[u8]) -> Option<i32> {
        let inner = termios::tcgetattr(&self.master)
            .ok()
            .filter(|inner| inner.local_modes.contains(LocalModes::ISIG))?;
        let keys = [
            (SpecialCodeIndex::VINTR, libc::SIGINT),
            (SpecialCodeIndex::VQUIT, libc::SIGQUIT),
        ];
        let pressed = |key: u8| key != 0 && typed.contains(&key);
        keys.into_iter()
            .find(|(key, _)| pressed(inner.special_codes[*key]))
            .map(|(_, signal)| signal)
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if self.raw {
            let _ = termios::tcsetattr(self.outer, OptionalActions::Drain, &self.settings);
        }
    }
}

/// Job control applies only to the controlling terminal, for which alone the question has an answer.
fn in_foreground(terminal: BorrowedFd<'_>) -> bool {
    termios::tcgetpgrp(terminal).map_or(true, |group| group == rustix::process::getpgrp())
}
