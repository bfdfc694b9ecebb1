//! Init's loop: answer the host, reap children, help with renames and keep the time limit.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::net::SocketFlags;
use rustix::process::{Pid, WaitOptions};

use super::plan::Plan;
use super::ports::{self, Ports};
use super::{Failure, notify, processes, spawn};
use crate::wire::{self, Message, Role, Tag};
use crate::{Step, sys};

/// Past this many output streams of background processes, further ones are closed.
const DRAINS_MAX: usize = 128;
const MEMORY_PATIENCE: Duration = Duration::from_secs(24 * 3600);
const FREEZE_PATIENCE: Duration = Duration::from_millis(500);

/// Positions among the watched descriptors; the drains follow.
const CHILDREN: usize = 0;
const RENAMES: usize = 1;
const HOST: usize = 2;
const PORTS: usize = 3;
const DRAINS: usize = 4;

struct Server<'a> {
    plan: &'a Plan,
    /// Dropped before `host`, so that published ports are free once the host sees the end.
    ports: Ports,
    host: Option<OwnedFd>,
    /// Where the next host connects once this one has detached.
    listener: Option<OwnedFd>,
    children: OwnedFd,
    renames: OwnedFd,
    drains: [Option<OwnedFd>; DRAINS_MAX],
    newest: Option<Pid>,
    running: bool,
    idle: bool,
    /// The running command's time limit, or the idle limit when there is no host.
    deadline: Option<Instant>,
    /// Dropped after `host`, since closing it may be slow.
    deposit: Option<OwnedFd>,
    sink: Option<OwnedFd>,
}

/// Returns when the sandbox is to end, which includes a host that vanished without detaching.
pub(super) fn run(plan: &Plan, host: OwnedFd, renames: OwnedFd) {
    let Ok(children) = sys::child_signals() else {
        return;
    };
    notify::wake_promptly(renames.as_fd());
    let drains = [const { None }; DRAINS_MAX];
    let host = Some(host);
    let mut server = Server {
        plan,
        ports: Ports::new(),
        host,
        listener: None,
        children,
        renames,
        drains,
        newest: None,
        running: false,
        idle: false,
        deadline: None,
        deposit: None,
        sink: None,
    };
    let mut alive = server.reply(Tag::Done, [0; 3], &[]);
    while alive.is_ok() {
        alive = server.turn();
    }
    // The host takes the closing of its connection to mean that nothing runs any more.
    processes::kill_all();
    // Without the end mark, the next host assumes the worst.
    let _ = server.save_deposit();
}

impl Server<'_> {
    fn turn(&mut self) -> Result<()> {
        let ready = self.wait()?;
        if ready[RENAMES] {
            notify::answer(self.renames.as_fd());
        }
        for (drain, _) in self
            .drains
            .iter_mut()
            .zip(&ready[DRAINS..])
            .filter(|(_, ready)| **ready)
        {
            drain.take_if(|fd| {
                matches!(
                    rustix::io::read(fd, &mut [0; 16384]),
                    Ok(0) | Err(Errno::IO)
                )
            });
        }
        if ready[PORTS] {
            self.ports.turn();
        }
        if ready[CHILDREN] {
            self.reap()?;
        }
        if ready[HOST] {
            match (&self.host, &self.listener) {
                (Some(host), _) => self.obey(wire::receive(host.as_fd())?)?,
                (None, Some(listener)) => {
                    self.host = Some(rustix::net::accept_with(listener, SocketFlags::CLOEXEC)?);
                    (self.deadline, self.idle) = (None, false);
                }
                (None, None) => return Err(Errno::NOTCONN),
            }
        }
        if self
            .deadline
            .take_if(|deadline| *deadline <= Instant::now())
            .is_some()
        {
            if self.host.is_some() {
                self.abort(true)?
            } else {
                self.go_idle()?
            }
        }
        // A stage on disk outlives init; one in memory must wait to be collected.
        let finished = self.host.is_none() && !self.plan.in_memory && !sys::signal_all(0);
        if finished { Err(Errno::CHILD) } else { Ok(()) }
    }

    fn wait(&self) -> Result<[bool; DRAINS + DRAINS_MAX]> {
        let watched = |index: usize| match index {
            CHILDREN => Some(&self.children),
            RENAMES => Some(&self.renames),
            HOST => self.host.as_ref().or(self.listener.as_ref()),
            PORTS => self.ports.events(),
            _ => self.drains.get(index - DRAINS)?.as_ref(),
        };
        let mut fds: [PollFd<'_>; DRAINS + DRAINS_MAX] =
            std::array::from_fn(|index| match watched(index) {
                Some(fd) => PollFd::new(fd, PollFlags::IN),
                None => PollFd::new(&self.children, PollFlags::empty()),
            });
        let left = self
            .deadline
            .map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let left = left.and_then(|left| Timespec::try_from(left).ok());
        let count = DRAINS
            + self
                .drains
                .iter()
                .rposition(Option::is_some)
                .map_or(0, |last| last + 1);
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut fds[..count], left.as_ref()))?;
        Ok(fds.map(|fd| !fd.revents().is_empty()))
    }

    fn obey(&mut self, Message { tag, numbers, fds }: Message) -> Result<()> {
        match tag {
            Tag::Spawn => self.spawn(numbers, &fds),
            Tag::Signal => {
                if let Some(command) = self.newest.filter(|_| self.running) {
                    sys::signal_group(command, numbers[0] as i32);
                }
                Ok(())
            }
            Tag::Abort => self
                .abort(false)
                .and_then(|()| self.reply(Tag::Done, [0; 3], &[])),
            Tag::Broadcast => self.broadcast(numbers[0] as i32),
            Tag::OpenTerminal => self.reply_with(c"/dev/pts/ptmx", OFlags::RDWR | OFlags::NOCTTY),
            Tag::OpenProc => self.reply_with(c"/proc", OFlags::DIRECTORY),
            Tag::OpenShared => self.reply_with(c"/dev/shm", OFlags::PATH),
            Tag::Drain => {
                let free = self.drains.iter_mut().filter(|slot| slot.is_none());
                free.zip(fds.into_iter().flatten())
                    .for_each(|(slot, fd)| *slot = Some(fd));
                self.reply(Tag::Done, [0; 3], &[])
            }
            Tag::Describe => self.describe(numbers[0] as usize),
            Tag::OpenSocket => match ports::open_socket(numbers[0] == 1) {
                Ok(socket) => self.reply(Tag::Done, [0; 3], &[socket.as_fd()]),
                Err(errno) => self.reply_outcome(Err(errno)),
            },
            Tag::Keep => {
                let listener = Role::of(numbers[0])
                    .zip(fds.into_iter().flatten().next())
                    .ok_or(Errno::MFILE);
                let kept = listener.and_then(|(role, listener)| self.ports.keep(role, listener));
                self.reply_outcome(kept)
            }
            Tag::FetchListener => match self.ports.listener(numbers[0] as usize) {
                Some((role, listener)) => self.reply(Tag::Done, [role as i64, 0, 0], &[listener]),
                None => self.reply(Tag::Done, [0; 3], &[]),
            },
            Tag::Deposit => {
                let [deposit, sink, ..] = fds;
                self.reply_outcome(deposit.as_ref().map(drop).ok_or(Errno::MFILE))?;
                (self.deposit, self.sink) = (deposit, sink);
                Ok(())
            }
            Tag::FetchDeposit => {
                let deposit = self.deposit.as_ref().map(AsFd::as_fd);
                self.reply(
                    Tag::Done,
                    [deposit.is_some().into(), 0, 0],
                    deposit.as_slice(),
                )
            }
            Tag::Detach => {
                self.listener = fds.into_iter().flatten().next().or(self.listener.take());
                self.deadline = Instant::now().checked_add(Duration::from_secs(numbers[0] as u64));
                self.reply(Tag::Done, [0; 3], &[])?;
                self.host = None;
                Ok(())
            }
            Tag::Stop => Err(Errno::CANCELED),
            Tag::Go | Tag::Done | Tag::Failed | Tag::Exited => Err(Errno::PROTO),
        }
    }

    fn spawn(
        &mut self,
        [seconds, nanoseconds, terminal]: [i64; 3],
        fds: &[Option<OwnedFd>],
    ) -> Result<()> {
        let terminal = i32::try_from(terminal).ok().filter(|fd| *fd >= 0);
        match spawn::start(self.plan, fds, terminal, self.newest.is_none()) {
            Ok(command) => {
                let allowed = u64::try_from(seconds)
                    .ok()
                    .map(|whole| Duration::new(whole, nanoseconds as u32));
                self.deadline = allowed.and_then(|allowed| Instant::now().checked_add(allowed));
                (self.newest, self.running) = (Some(command), true);
            }
            Err(errno) => {
                Failure {
                    step: Step::Spawn,
                    errno,
                    path: None,
                }
                .report(self.host.as_ref().ok_or(errno)?.as_fd(), None);
            }
        }
        Ok(())
    }

    fn reap(&mut self) -> Result<()> {
        while rustix::io::read(&self.children, &mut [0; 1024]).is_ok() {}
        let mut ended = None;
        while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
            if self.running && Some(pid) == self.newest {
                ended = Some(processes::shell_status(status));
            }
        }
        ended.map_or(Ok(()), |status| self.report_exit(status, false))
    }

    /// Writes that lie in memory would vanish with init, so it gives a host some more time to fetch them.
    fn go_idle(&mut self) -> Result<()> {
        if !self.plan.in_memory || std::mem::replace(&mut self.idle, true) {
            return Err(Errno::TIMEDOUT);
        }
        processes::kill_all();
        self.deadline = Instant::now().checked_add(MEMORY_PATIENCE);
        Ok(())
    }

    fn abort(&mut self, timed_out: bool) -> Result<()> {
        if let Some(first) = self.newest {
            processes::kill_since(first);
        }
        if self.running {
            self.report_exit(128 + libc::SIGKILL, timed_out)
        } else {
            Ok(())
        }
    }

    fn report_exit(&mut self, status: i32, timed_out: bool) -> Result<()> {
        (self.running, self.deadline) = (false, None);
        self.reply(
            Tag::Exited,
            [status.into(), timed_out.into(), sys::signal_all(0).into()],
            &[],
        )
    }

    fn broadcast(&mut self, signal: i32) -> Result<()> {
        if signal == libc::SIGKILL {
            processes::kill_all();
        }
        self.reap()?;
        let any = sys::signal_all(signal);
        let started = Instant::now();
        while any
            && signal == libc::SIGSTOP
            && processes::any_busy()
            && started.elapsed() < FREEZE_PATIENCE
        {
            std::thread::sleep(Duration::from_micros(200));
        }
        self.reply(Tag::Done, [any.into(), self.plan.in_memory.into(), 0], &[])
    }

    fn save_deposit(&self) -> Result<()> {
        let (Some(deposit), Some(sink), None) = (&self.deposit, &self.sink, &self.host) else {
            return Ok(());
        };
        let write = |bytes: &[u8]| {
            (rustix::io::write(sink, bytes)? == bytes.len())
                .then_some(())
                .ok_or(Errno::NOSPC)
        };
        let mut buffer = [0; 4096];
        loop {
            match rustix::io::read(deposit, &mut buffer) {
                Ok(0) | Err(Errno::AGAIN) => return write(crate::DEPOSIT_END),
                read => write(&buffer[..read?])?,
            }
        }
    }

    fn describe(&self, layer: usize) -> Result<()> {
        let overlay = self
            .plan
            .layers
            .get(layer)
            .and_then(|layer| layer.overlay.as_ref())
            .ok_or(Errno::INVAL)?;
        let (view, context) = (overlay.mount.as_fd(), overlay.context.as_fd());
        match &self.plan.memory {
            Some(memory) => self.reply(Tag::Done, [0; 3], &[view, context, memory.as_fd()]),
            None => self.reply(Tag::Done, [0; 3], &[view, context]),
        }
    }

    fn reply_outcome(&self, outcome: Result<()>) -> Result<()> {
        self.reply(
            Tag::Done,
            [
                outcome.err().map_or(0, |errno| errno.raw_os_error().into()),
                0,
                0,
            ],
            &[],
        )
    }

    fn reply_with(&self, path: &std::ffi::CStr, flags: OFlags) -> Result<()> {
        let opened = rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::empty())?;
        self.reply(Tag::Done, [0; 3], &[opened.as_fd()])
    }

    fn reply(&self, tag: Tag, numbers: [i64; 3], fds: &[BorrowedFd<'_>]) -> Result<()> {
        wire::send(
            self.host.as_ref().ok_or(Errno::NOTCONN)?.as_fd(),
            tag,
            numbers,
            fds,
        )
    }
}
