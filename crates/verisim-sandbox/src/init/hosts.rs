//! The processes outside that are connected to init. Each may run one command at a time.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Instant;

use rustix::process::Pid;

use super::processes::Label;
use crate::seccomp::Notices;
use crate::wire::{self, Tag};

/// Further ones wait to be accepted.
pub(super) const HOSTS_MAX: usize = 64;

pub(super) struct Host {
    pub(super) socket: OwnedFd,
    /// That of its last command.
    pub(super) label: Label,
    pub(super) running: Option<Pid>,
    /// When the running command's time is up.
    pub(super) deadline: Option<Instant>,
    pub(super) notices: Notices,
    /// Where the paths that its commands write are noted.
    pub(super) record: Option<OwnedFd>,
    /// No process goes on while any host has this.
    pub(super) has_frozen: bool,
    /// It does not keep the sandbox from ending.
    pub(super) only_watches: bool,
}

impl Host {
    pub(super) fn new(socket: OwnedFd, number: u32) -> Self {
        Self {
            socket,
            label: Label {
                host: number,
                command: 0,
            },
            running: None,
            deadline: None,
            notices: Notices::default(),
            record: None,
            has_frozen: false,
            only_watches: false,
        }
    }

    /// A host that has gone is noticed when its socket is next read.
    pub(super) fn tell(&self, tag: Tag, numbers: [i64; 3], fds: &[BorrowedFd<'_>]) {
        let _ = wire::send(self.socket.as_fd(), tag, numbers, fds);
    }

    /// Ends its command, which is then no longer reported when it is reaped. Returns whether there was one.
    pub(super) fn end_command(&mut self) -> bool {
        self.deadline = None;
        self.running.take().is_some()
    }
}
