//! Carries out what a host asks of init.

use std::ffi::CStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::process::Signal;

use super::drain::Drain;
use super::server::Server;
use super::spawn::{self, Start};
use super::{Failure, ports, processes};
use crate::wire::{End, Message, Role, Tag};
use crate::{Step, sys};

/// An error ends the sandbox.
pub(super) fn obey(server: &mut Server<'_>, slot: usize, message: Message) -> Result<()> {
    let Message { tag, numbers, fds } = message;
    let [number, ..] = numbers;
    match tag {
        Tag::Spawn => return start_command(server, slot, numbers, &fds),
        Tag::Signal => {
            if let Some(command) = server.host(slot)?.running {
                sys::signal_group(command, number as i32);
            }
            return Ok(());
        }
        Tag::Abort => server.abort(slot, number == 1, End::Killed)?,
        Tag::Broadcast => {
            let any = server.broadcast(slot, number as i32)?;
            let in_memory = server.plan.in_memory;
            return answer(server, slot, [any.into(), in_memory.into(), 0], &[]);
        }
        Tag::CountOwn => {
            server.reap();
            let own = server.host(slot)?.label.host;
            let any = processes::signal_labelled(None, |label| label.host == own);
            return answer(server, slot, [any.into(), 0, 0], &[]);
        }
        Tag::Record => {
            let [own, older, ..] = fds;
            let count = i64::from(own.is_some()) + i64::from(older.is_some());
            let host = server.host(slot)?;
            (host.notices.writes, host.record) = (true, own);
            server.older_record = older.or(server.older_record.take());
            return answer(server, slot, [count, 0, 0], &[]);
        }
        Tag::NoteReads => {
            let [Some(log), ..] = fds else {
                return answer(server, slot, outcome(Err(Errno::MFILE)), &[]);
            };
            server.read_log = Some(log);
            server.host(slot)?.notices.reads = true;
        }
        Tag::Watch => server.host(slot)?.only_watches = true,
        Tag::OpenTerminal => {
            return hand_out(
                server,
                slot,
                c"/dev/pts/ptmx",
                OFlags::RDWR | OFlags::NOCTTY,
            );
        }
        Tag::OpenProc => return hand_out(server, slot, c"/proc", OFlags::DIRECTORY),
        Tag::OpenShared => return hand_out(server, slot, c"/dev/shm", OFlags::PATH),
        Tag::Drain => {
            let mut fds = fds.into_iter().flatten();
            let log = if number == 1 { fds.next() } else { None };
            let free = server.drains.iter_mut().filter(|drain| drain.is_none());
            for (drain, source) in free.zip(fds) {
                let log = log
                    .as_ref()
                    .and_then(|log| rustix::io::fcntl_dupfd_cloexec(log, 3).ok());
                *drain = Some(Drain { source, log });
            }
            let mark = server.host(slot)?.label.mark();
            return answer(server, slot, [mark as i64, 0, 0], &[]);
        }
        Tag::SignalMarked => {
            server.reap();
            let signal = Signal::from_named_raw(numbers[1] as i32);
            let any = processes::signal_labelled(signal, |label| label.mark() == number as u64);
            return answer(server, slot, [any.into(), 0, 0], &[]);
        }
        Tag::Hold => {
            let mut files = fds.into_iter();
            for place in server.held.iter_mut().skip(number as usize) {
                *place = files.next().flatten();
            }
        }
        Tag::Describe => return describe(server, slot, number as usize),
        Tag::OpenSocket => {
            return match ports::open_socket(number == 1) {
                Ok(socket) => answer(server, slot, [0; 3], &[socket.as_fd()]),
                Err(errno) => answer(server, slot, outcome(Err(errno)), &[]),
            };
        }
        Tag::Keep => {
            let ([listener, ..], host) = (fds, server.host(slot)?.label.host);
            let kept = match Role::of(number).zip(listener) {
                Some((role, listener)) => server.ports.keep(role, host, listener),
                None => Err(Errno::MFILE),
            };
            return answer(server, slot, outcome(kept), &[]);
        }
        Tag::FetchListener => {
            if let Some((role, listener)) = server.ports.listener(number as usize) {
                return answer(server, slot, [role as i64, 0, 0], &[listener]);
            }
        }
        Tag::Deposit => {
            let [deposit, sink, ..] = fds;
            let outcome = outcome(deposit.as_ref().map(drop).ok_or(Errno::MFILE));
            answer(server, slot, outcome, &[])?;
            (server.deposit, server.sink) = (deposit, sink);
            return Ok(());
        }
        Tag::FetchDeposit => {
            let deposit = server.deposit.as_ref().map(AsFd::as_fd);
            let numbers = [deposit.is_some().into(), 0, 0];
            return answer(server, slot, numbers, deposit.as_slice());
        }
        Tag::Detach => {
            let [listener, ..] = fds;
            server.listener = listener.or(server.listener.take());
            server.idle_limit = Duration::from_secs(number as u64);
            answer(server, slot, [0; 3], &[])?;
            server.dismiss(slot);
            return Ok(());
        }
        Tag::Stop => return Err(Errno::CANCELED),
        Tag::Go | Tag::Done | Tag::Failed | Tag::Exited => return Err(Errno::PROTO),
    }
    answer(server, slot, [0; 3], &[])
}

fn start_command(
    server: &mut Server<'_>,
    slot: usize,
    [seconds, nanoseconds, terminal]: [i64; 3],
    fds: &[Option<OwnedFd>],
) -> Result<()> {
    let host = server.host(slot)?;
    host.label.command = host.label.command.checked_add(1).unwrap_or(2);
    let start = Start {
        label: host.label,
        notices: host.notices,
        plan: server.plan,
        to_init: server.new_filters.0.as_fd(),
        terminal: i32::try_from(terminal).ok().filter(|fd| *fd >= 0),
    };
    let started = if server.filters.iter().any(Option::is_none) {
        spawn::start(start, fds)
    } else {
        Err(Errno::AGAIN)
    };
    // Another host is reading the stage. This one can write nothing before init has answered it.
    if let Ok(command) = started
        && server.is_frozen()
        && server.listener.is_some()
    {
        let _ = rustix::process::kill_process(command, Signal::STOP);
    }

    let host = server.host(slot)?;
    match started {
        Ok(command) => {
            let whole = u64::try_from(seconds).ok();
            let allowed = whole.map(|whole| Duration::new(whole, nanoseconds as u32));
            host.deadline = allowed.and_then(|allowed| Instant::now().checked_add(allowed));
            host.running = Some(command);
        }
        Err(errno) => {
            let failure = Failure {
                step: Step::Spawn,
                errno,
                path: None,
            };
            failure.report(host.socket.as_fd(), None);
        }
    }
    Ok(())
}

fn describe(server: &Server<'_>, slot: usize, layer: usize) -> Result<()> {
    let layer = server.plan.layers.get(layer).ok_or(Errno::INVAL)?;
    let overlay = layer.overlay.as_ref().ok_or(Errno::INVAL)?;
    let (view, context) = (overlay.mount.as_fd(), overlay.context.as_fd());
    match &server.plan.memory {
        Some(memory) => answer(server, slot, [0; 3], &[view, context, memory.as_fd()]),
        None => answer(server, slot, [0; 3], &[view, context]),
    }
}

fn hand_out(server: &Server<'_>, slot: usize, path: &CStr, flags: OFlags) -> Result<()> {
    let opened = rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::empty())?;
    answer(server, slot, [0; 3], &[opened.as_fd()])
}

fn outcome(outcome: Result<()>) -> [i64; 3] {
    [
        outcome.err().map_or(0, |errno| errno.raw_os_error().into()),
        0,
        0,
    ]
}

fn answer(
    server: &Server<'_>,
    slot: usize,
    numbers: [i64; 3],
    fds: &[BorrowedFd<'_>],
) -> Result<()> {
    let host = server.hosts.get(slot).and_then(Option::as_ref);
    host.ok_or(Errno::NOTCONN)?.tell(Tag::Done, numbers, fds);
    Ok(())
}
