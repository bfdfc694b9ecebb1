//! Gives a command a terminal of its own that mirrors the caller's.
//!
//! The command never holds the caller's terminal, so it cannot inject input into it, and a background
//! process cannot read what is typed after the command has returned.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::OFlags;
use rustix::io::Result;
use rustix::pty::OpenptFlags;
use rustix::termios::{
    self, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios, Winsize,
};

use crate::Input;
use crate::input::Feed;

/// The size of a terminal that mirrors none. After a change, send its command `SIGWINCH`.
#[derive(Debug, Default)]
pub struct Window {
    rows: AtomicU16,
    columns: AtomicU16,
}

impl Window {
    /// Changes its size.
    pub fn resize(&self, rows: u16, columns: u16) {
        self.rows.store(rows, Relaxed);
        self.columns.store(columns, Relaxed);
    }
}

/// What a command's terminal takes after.
#[derive(Clone, Copy)]
enum Model<'a> {
    Outer(BorrowedFd<'a>),
    Window(&'a Window),
}

pub(crate) struct Terminal<'a> {
    model: Model<'a>,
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
        let inner = open_inner(&master)?;
        let settings = termios::tcgetattr(outer)?;
        let terminal = Self {
            model: Model::Outer(outer),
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

    /// Returns a terminal with the usual settings, the command's side of it, and what types `input` there.
    pub(crate) fn of_window(
        window: &'a Window,
        master: OwnedFd,
        input: Input<'a>,
    ) -> Result<(Self, OwnedFd, Feed<'a>)> {
        let inner = open_inner(&master)?;
        let terminal = Self {
            model: Model::Window(window),
            master,
            settings: termios::tcgetattr(&inner)?,
            raw: false,
        };
        terminal.resize();
        let end_of_file = terminal.settings.special_codes[SpecialCodeIndex::VEOF];
        let feed = Feed::to_terminal(input, terminal.master()?, end_of_file);
        Ok((terminal, inner, feed))
    }

    pub(crate) fn master(&self) -> Result<OwnedFd> {
        rustix::io::fcntl_dupfd_cloexec(self.master.as_fd(), 3)
    }

    /// Relays what is typed at `input`, unless reading it would stop this process as a background job.
    pub(crate) fn feed(&self, input: BorrowedFd<'a>) -> Result<Feed<'a>> {
        let end_of_file = self.settings.special_codes[SpecialCodeIndex::VEOF];
        Ok(if in_foreground(input) {
            Feed::to_terminal(Input::Descriptor(input), self.master()?, end_of_file)
        } else {
            Feed::idle()
        })
    }

    pub(crate) fn resize(&self) {
        let size = match self.model {
            Model::Outer(outer) => termios::tcgetwinsize(outer),
            Model::Window(window) => Ok(Winsize {
                ws_row: window.rows.load(Relaxed),
                ws_col: window.columns.load(Relaxed),
                ws_xpixel: 0,
                ws_ypixel: 0,
            }),
        };
        // A terminal without a size leaves the command's without one too.
        let _ = size.and_then(|size| termios::tcsetwinsize(&self.master, size));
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
        if let (Model::Outer(outer), true) = (self.model, self.raw) {
            let _ = termios::tcsetattr(outer, OptionalActions::Drain, &self.settings);
        }
    }
}

fn open_inner(master: &OwnedFd) -> Result<OwnedFd> {
    rustix::pty::unlockpt(master)?;
    rustix::fs::fcntl_setfl(master, OFlags::NONBLOCK)?;
    rustix::pty::ioctl_tiocgptpeer(
        master,
        OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC,
    )
}

/// Job control applies only to the controlling terminal, for which alone the question has an answer.
fn in_foreground(terminal: BorrowedFd<'_>) -> bool {
    termios::tcgetpgrp(terminal).map_or(true, |group| group == rustix::process::getpgrp())
}
