//! Init's loop: answer the hosts and the commands' filters, reap children, and keep the time limits.

use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::{Errno, Result};
use rustix::net::SocketFlags;

use super::drain::Drain;
use super::hosts::{HOSTS_MAX, Host};
use super::plan::Plan;
use super::server::{DRAINS_MAX, FILTERS_MAX, Filter, Server};
use super::{Failure, locks, notify, processes, reads, record, requests};
use crate::wire::{self, End, Tag};
use crate::{Step, sys};

const MEMORY_PATIENCE: Duration = Duration::from_secs(24 * 3600);
const SOURCES_MAX: usize = 4 + FILTERS_MAX + DRAINS_MAX + HOSTS_MAX;

/// What init waits for.
#[derive(Clone, Copy)]
enum Source {
    NewFilter,
    Filter(usize),
    Drain(usize),
    Ports,
    Children,
    Host(usize),
    Listener,
}

/// Returns when the sandbox is to end, which includes a first host that vanished without detaching.
pub(super) fn run(plan: &Plan, host: OwnedFd) {
    let Ok(mut server) = Server::new(plan, host) else {
        return;
    };
    let mut alive = server.host(0).map(|host| host.tell(Tag::Done, [0; 3], &[]));
    while alive.is_ok() {
        alive = turn(&mut server);
    }
    // A host takes the closing of its connection to mean that nothing runs any more.
    server.kill_all();
    // Without the end mark, the next host assumes the worst.
    let _ = save_deposit(&server);
}

fn turn(server: &mut Server<'_>) -> Result<()> {
    let mut ready = [None; SOURCES_MAX];
    wait(server, &mut ready)?;
    for (source, events) in ready.into_iter().map_while(|ready| ready) {
        match source {
            Source::NewFilter => add_filter(server)?,
            Source::Filter(index) if events.contains(PollFlags::IN) => answer(server, index),
            Source::Filter(index) => {
                server.filters.get_mut(index).and_then(Option::take);
                server.close_unused_ports();
            }
            Source::Drain(index) => drain(server, index),
            Source::Ports => server.ports.turn(),
            Source::Children => server.reap(),
            Source::Host(slot) => hear(server, slot)?,
            Source::Listener => accept(server)?,
        }
    }
    server.retry_locks();
    keep_deadlines(server)?;
    // A stage on disk outlives init; one in memory must wait to be collected.
    if !server.has_host_at_work() && !server.plan.in_memory && !sys::signal_all(0) {
        return Err(Errno::CHILD);
    }
    Ok(())
}

/// Fills the start of `ready`.
fn wait(server: &Server<'_>, ready: &mut [Option<(Source, PollFlags)>]) -> Result<()> {
    let has_room = server.hosts.iter().any(Option::is_none);
    let sources = || {
        let filters =
            numbered(&server.filters).map(|(at, one)| (Source::Filter(at), &one.listener));
        let drains = numbered(&server.drains).map(|(at, drain)| (Source::Drain(at), &drain.source));
        let hosts = numbered(&server.hosts).map(|(at, host)| (Source::Host(at), &host.socket));
        let listener = server.listener.as_ref().filter(|_| has_room);
        [(Source::NewFilter, &server.new_filters.1)]
            .into_iter()
            .chain(filters)
            .chain(drains)
            .chain(server.ports.events().map(|events| (Source::Ports, events)))
            .chain([(Source::Children, &server.children)])
            .chain(hosts)
            .chain(listener.map(|listener| (Source::Listener, listener)))
    };
    let unused = || PollFd::new(&server.children, PollFlags::empty());
    let mut fds: [PollFd<'_>; SOURCES_MAX] = std::array::from_fn(|_| unused());
    let mut count = 0;
    for (place, (_, fd)) in fds.iter_mut().zip(sources()) {
        *place = PollFd::new(fd, PollFlags::IN);
        count += 1;
    }
    let fds = fds.get_mut(..count).unwrap_or_default();
    let patience = patience(server).and_then(|left| Timespec::try_from(left).ok());
    rustix::io::retry_on_intr(|| rustix::event::poll(fds, patience.as_ref()))?;

    let events = sources()
        .zip(&*fds)
        .map(|((source, _), fd)| (source, fd.revents()));
    for (place, event) in ready
        .iter_mut()
        .zip(events.filter(|(_, events)| !events.is_empty()))
    {
        *place = Some(event);
    }
    Ok(())
}

fn numbered<T>(slots: &[Option<T>]) -> impl Iterator<Item = (usize, &T)> {
    let slots = slots.iter().enumerate();
    slots.filter_map(|(index, slot)| Some((index, slot.as_ref()?)))
}

fn patience(server: &Server<'_>) -> Option<Duration> {
    let idle = server.idle_deadline.filter(|_| !server.has_host_at_work());
    let deadlines = server
        .hosts
        .iter()
        .flatten()
        .filter_map(|host| host.deadline);
    let first = deadlines.chain(idle).min();
    let left = first.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let retry = (!server.waiters.is_empty()).then_some(locks::RETRY);
    left.into_iter().chain(retry).min()
}

fn add_filter(server: &mut Server<'_>) -> Result<()> {
    let message = wire::receive(server.new_filters.1.as_fd())?;
    let [host, errno, _] = message.numbers;
    let (host, [listener, ..]) = (host as u32, message.fds);
    let free = server.filters.iter_mut().find(|slot| slot.is_none());
    if let (Some(listener), Some(free)) = (listener, free) {
        notify::wake_promptly(listener.as_fd());
        *free = Some(Filter { listener, host });
        return Ok(());
    }
    let failure = Failure {
        step: Step::Seccomp,
        errno: match message.tag {
            Tag::Failed => Errno::from_raw_os_error(errno as i32),
            _ => Errno::MFILE,
        },
        path: None,
    };
    if let Some(host) = server.host_numbered(host) {
        failure.report(host.socket.as_fd(), None);
    }
    Ok(())
}

fn answer(server: &mut Server<'_>, index: usize) {
    let Some(Some(filter)) = server.filters.get(index) else {
        return;
    };
    let listener = filter.listener.as_fd();
    let Some(call) = notify::receive(listener) else {
        return;
    };
    if libc::c_long::from(call.data.nr) == libc::SYS_flock {
        return server.waiters.answer(server.plan, &call, (index, listener));
    }
    let is_any_recorded = || {
        server
            .hosts
            .iter()
            .flatten()
            .any(|host| host.record.is_some())
    };
    let record = match server.host_numbered(filter.host) {
        Some(host) => host.record.as_ref(),
        None => server.older_record.as_ref().filter(|_| is_any_recorded()),
    };
    let written = record.map_or(Ok(()), |record| record::note(&call, record.as_fd()));
    let read = server
        .read_log
        .as_ref()
        .map_or(Ok(()), |log| reads::note(&call, log.as_fd()));
    let repeated = server
        .unanswered
        .take_if(|earlier| earlier.call.pid == call.pid);
    let outcome = match (written.and(read), repeated) {
        (Ok(()), Some(earlier)) if earlier.is(&call) => Some(earlier.outcome),
        (Ok(()), _) => notify::stand_in(&call),
        (failed, _) => Some(failed),
    };
    let is_answered = notify::reply(listener, call.id, outcome);
    if let Some(outcome) = outcome.filter(|_| !is_answered) {
        server.unanswered = Some(notify::Unanswered { call, outcome });
    }
}

fn drain(server: &mut Server<'_>, index: usize) {
    if let Some(drain) = server.drains.get_mut(index) {
        drain.take_if(Drain::advance);
    }
}

fn hear(server: &mut Server<'_>, slot: usize) -> Result<()> {
    let is_shared = server.listener.is_some();
    let host = server.host(slot)?;
    let error = match wire::receive(host.socket.as_fd()) {
        Ok(message) => return requests::obey(server, slot, message),
        Err(errno) => errno,
    };
    if !is_shared {
        return Err(error);
    }
    // It has died. If it had frozen the processes it may have committed half of their work, so they wait for
    // the next host.
    server.abort(slot, true, End::Killed)?;
    server.dismiss(slot);
    Ok(())
}

fn accept(server: &mut Server<'_>) -> Result<()> {
    let listener = server.listener.as_ref().ok_or(Errno::NOTCONN)?;
    let socket = rustix::net::accept_with(listener, SocketFlags::CLOEXEC)?;
    if let Some(free) = server.hosts.iter_mut().find(|slot| slot.is_none()) {
        *free = Some(Host::new(socket, server.hosts_so_far));
        server.hosts_so_far = server.hosts_so_far.wrapping_add(1);
    }
    Ok(())
}

fn keep_deadlines(server: &mut Server<'_>) -> Result<()> {
    let now = Instant::now();
    let has_passed = |deadline: Option<Instant>| deadline.is_some_and(|deadline| deadline <= now);
    for slot in 0..HOSTS_MAX {
        if server
            .host(slot)
            .is_ok_and(|host| has_passed(host.deadline))
        {
            server.abort(slot, false, End::TimedOut)?;
        }
    }
    if server.has_host_at_work() || !has_passed(server.idle_deadline) {
        return Ok(());
    }
    // Writes that lie in memory would vanish with init, so it gives a host some more time to fetch them.
    if !server.plan.in_memory || std::mem::replace(&mut server.has_gone_idle, true) {
        return Err(Errno::TIMEDOUT);
    }
    processes::kill_all();
    server.idle_deadline = now.checked_add(MEMORY_PATIENCE);
    Ok(())
}

fn save_deposit(server: &Server<'_>) -> Result<()> {
    let (Some(deposit), Some(sink)) = (&server.deposit, &server.sink) else {
        return Ok(());
    };
    if server.has_host_at_work() {
        return Ok(());
    }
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
