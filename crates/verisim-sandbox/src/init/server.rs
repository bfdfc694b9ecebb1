//! What init keeps, and how it stops, resumes and kills processes for its hosts.

use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::io::{Errno, Result};
use rustix::process::{Signal, WaitOptions};

use super::drain::Drain;
use super::hosts::{HOSTS_MAX, Host};
use super::locks::Waiters;
use super::plan::Plan;
use super::ports::Ports;
use super::processes::{self, Label};
use crate::wire::{self, End, Tag};
use crate::{HELD_FILES_MAX, sys};

/// Past this many output streams of background processes, further ones are closed.
pub(super) const DRAINS_MAX: usize = 128;
/// So many commands may have processes at once.
pub(super) const FILTERS_MAX: usize = 192;
const FREEZE_PATIENCE: Duration = Duration::from_millis(500);
/// If a command's processes are not gone by then, all are killed.
const KILL_PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_micros(200);
const KILLED: i32 = 128 + libc::SIGKILL;

pub(super) struct Server<'a> {
    pub(super) plan: &'a Plan,
    /// Dropped before `hosts`, so that published ports are free once those see the end.
    pub(super) ports: Ports,
    pub(super) hosts: [Option<Host>; HOSTS_MAX],
    pub(super) hosts_so_far: u32,
    /// Where further hosts connect once the first has detached. Until then the sandbox ends with that one.
    pub(super) listener: Option<OwnedFd>,
    pub(super) children: OwnedFd,
    /// Each new command sends its filter's listener into the one, and init reads it from the other.
    pub(super) new_filters: (OwnedFd, OwnedFd),
    pub(super) filters: [Option<Filter>; FILTERS_MAX],
    /// Where the writes of commands whose hosts have left are noted, while another command has a record.
    pub(super) older_record: Option<OwnedFd>,
    /// Where the files that commands read are noted.
    pub(super) read_log: Option<OwnedFd>,
    pub(super) unanswered: Option<super::notify::Unanswered>,
    pub(super) waiters: Waiters,
    pub(super) drains: [Option<Drain>; DRAINS_MAX],
    /// Files that the overlays are to keep cached.
    pub(super) held: [Option<OwnedFd>; HELD_FILES_MAX],
    pub(super) idle_limit: Duration,
    /// It counts only while no host is at work.
    pub(super) idle_deadline: Option<Instant>,
    pub(super) has_gone_idle: bool,
    /// Dropped after `hosts`, since closing it may be slow.
    pub(super) deposit: Option<OwnedFd>,
    pub(super) sink: Option<OwnedFd>,
}

/// The seccomp filter of one command and all that it starts.
pub(super) struct Filter {
    pub(super) listener: OwnedFd,
    pub(super) host: u32,
}

impl<'a> Server<'a> {
    pub(super) fn new(plan: &'a Plan, first: OwnedFd) -> Result<Self> {
        let mut hosts = [const { None }; HOSTS_MAX];
        hosts[0] = Some(Host::new(first, Label::FIRST.host));
        Ok(Self {
            plan,
            ports: Ports::new(),
            hosts,
            hosts_so_far: 1,
            listener: None,
            children: sys::child_signals()?,
            new_filters: wire::pair()?,
            filters: [const { None }; FILTERS_MAX],
            older_record: None,
            read_log: None,
            unanswered: None,
            waiters: Waiters::new(),
            drains: [const { None }; DRAINS_MAX],
            held: [const { None }; HELD_FILES_MAX],
            idle_limit: Duration::ZERO,
            idle_deadline: None,
            has_gone_idle: false,
            deposit: None,
            sink: None,
        })
    }

    pub(super) fn host(&mut self, slot: usize) -> Result<&mut Host> {
        let host = self.hosts.get_mut(slot).and_then(Option::as_mut);
        host.ok_or(Errno::NOTCONN)
    }

    pub(super) fn host_numbered(&self, number: u32) -> Option<&Host> {
        let mut hosts = self.hosts.iter().flatten();
        hosts.find(|host| host.label.host == number)
    }

    pub(super) fn has_host_at_work(&self) -> bool {
        self.hosts.iter().flatten().any(|host| !host.only_watches)
    }

    pub(super) fn is_frozen(&self) -> bool {
        self.hosts.iter().flatten().any(|host| host.has_frozen)
    }

    /// Closes a host's connection. The processes of its commands go on.
    pub(super) fn dismiss(&mut self, slot: usize) {
        let Some(host) = self.hosts.get_mut(slot).and_then(Option::take) else {
            return;
        };
        if !host.only_watches {
            self.idle_deadline = Instant::now().checked_add(self.idle_limit);
            self.has_gone_idle = false;
        }
        self.close_unused_ports();
    }

    /// The proxy's port of a host that has left is kept for as long as its commands have processes.
    pub(super) fn close_unused_ports(&mut self) {
        let (hosts, filters) = (&self.hosts, &self.filters);
        self.ports.close_proxies(|number| {
            hosts.iter().flatten().all(|host| host.label.host != number)
                && filters.iter().flatten().all(|filter| filter.host != number)
        });
    }

    pub(super) fn reap(&mut self) {
        while rustix::io::read(&self.children, &mut [0; 1024]).is_ok() {}
        let mut statuses = [None; HOSTS_MAX];
        while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
            for (host, ended) in self.hosts.iter_mut().zip(&mut statuses) {
                if let Some(host) = host.as_mut().filter(|host| host.running == Some(pid)) {
                    host.end_command();
                    *ended = Some(processes::shell_status(status));
                }
            }
        }
        for (host, status) in self.hosts.iter().zip(statuses) {
            if let (Some(host), Some(status)) = (host, status) {
                report_exit(host, status, End::Finished);
            }
        }
    }

    /// Kills what the last command of the host at `slot` has started, or with `all` what any of its commands has.
    pub(super) fn abort(&mut self, slot: usize, all: bool, end: End) -> Result<()> {
        let host = self.host(slot)?;
        let (label, running) = (host.label, host.running);
        host.end_command();
        // It may have had no time yet to put its label on.
        if let Some(command) = running {
            let _ = rustix::process::kill_process(command, Signal::KILL);
        }
        if self.listener.is_none() && (all || label == Label::FIRST) {
            processes::kill_all();
        }
        let chosen = |other: Label| other == label || (all && other.host == label.host);
        let began = Instant::now();
        while processes::signal_labelled(Some(Signal::KILL), chosen) {
            if began.elapsed() > KILL_PATIENCE {
                self.kill_all();
            }
            std::thread::sleep(PAUSE);
            self.reap();
        }
        if running.is_some() {
            report_exit(self.host(slot)?, KILLED, end);
        }
        Ok(())
    }

    /// Commands that other hosts are running are cut short.
    pub(super) fn kill_all(&mut self) {
        processes::kill_all();
        for host in self.hosts.iter_mut().flatten() {
            if host.end_command() {
                report_exit(host, KILLED, End::Killed);
            }
        }
    }

    /// Sends `signal` to every process, for the host at `slot`. Returns whether there is one.
    pub(super) fn broadcast(&mut self, slot: usize, mut signal: i32) -> Result<bool> {
        match signal {
            libc::SIGKILL => self.kill_all(),
            libc::SIGSTOP => self.host(slot)?.has_frozen = true,
            libc::SIGCONT => self.host(slot)?.has_frozen = false,
            _ => {}
        }
        if signal == libc::SIGCONT && self.is_frozen() {
            signal = 0;
        }
        self.reap();
        let any = sys::signal_all(signal);
        let began = Instant::now();
        while any
            && signal == libc::SIGSTOP
            && processes::any_busy()
            && began.elapsed() < FREEZE_PATIENCE
        {
            self.retry_locks();
            std::thread::sleep(PAUSE);
        }
        Ok(any)
    }

    pub(super) fn retry_locks(&mut self) {
        let filters = &self.filters;
        self.waiters
            .retry(|index| Some(filters.get(index)?.as_ref()?.listener.as_fd()));
    }
}

fn report_exit(host: &Host, status: i32, end: End) {
    let survivors = sys::signal_all(0);
    host.tell(
        Tag::Exited,
        [status.into(), end as i64, survivors.into()],
        &[],
    );
}
