//! Accepts connections for the length of one command, or for its background processes.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io};

use rustix::event::{PollFd, PollFlags};
use verisim_gate::{Rule, Target};

use crate::descriptors::MoreDescriptors;
use crate::hub::{Hub, Ticket, lock};
use crate::{Attempt, Judge, Outcome, Parked, Refusal, Settings, session};

const CONNECTIONS_MAX: usize = 4096;
/// From this many connections, the usual limit of 1024 descriptors is in sight.
const CROWDED: usize = 128;
/// How long bytes that the command has written may take to be delivered after its end.
const STOP_PATIENCE: Duration = Duration::from_secs(2);
const SHORTAGE_PAUSE: Duration = Duration::from_millis(10);
/// The judge and the system's resolver run on it. Only what they touch takes memory.
const STACK_BYTES: usize = 1 << 20;

/// Serves a sandbox's listeners. Dropping it cuts every connection at once.
pub struct Proxy {
    hub: Arc<Hub>,
    doors: Arc<[Door]>,
    acceptor: Option<JoinHandle<Option<MoreDescriptors>>>,
}

struct Door {
    listener: TcpListener,
    /// `None` where clients say where they want to go.
    target: Option<Target>,
}

impl Proxy {
    /// A proxy that has no thread yet. `entrance` speaks HTTP, CONNECT and SOCKS5. Each of `forwards` leads
    /// to the target that `targets` has for its address, or else to that address on this machine.
    ///
    /// # Errors
    /// If the process has no descriptor left.
    pub fn new(
        entrance: impl Into<Option<TcpListener>>,
        forwards: Vec<TcpListener>,
        targets: &[(SocketAddr, Target)],
        judge: Arc<dyn Judge>,
        settings: Settings,
    ) -> io::Result<Self> {
        let mut doors = Vec::from_iter(entrance.into().map(|listener| Door {
            listener,
            target: None,
        }));
        for listener in forwards {
            let address = listener.local_addr()?;
            let named = targets
                .iter()
                .find(|(at, _)| *at == address)
                .map(|(_, target)| target.clone());
            doors.push(Door {
                listener,
                target: Some(named.unwrap_or(address.into())),
            });
        }
        doors
            .iter()
            .try_for_each(|door| door.listener.set_nonblocking(true))?;
        Ok(Self {
            hub: Arc::new(Hub::new(judge, settings)?),
            doors: doors.into(),
            acceptor: None,
        })
    }

    /// When one of these is readable, it is time to [start](Proxy::start). After that there are none.
    pub fn watched(&self) -> Vec<BorrowedFd<'_>> {
        self.doors
            .iter()
            .filter(|_| self.acceptor.is_none())
            .map(|door| door.listener.as_fd())
            .collect()
    }

    /// Begins to serve, unless it has already.
    ///
    /// # Errors
    /// If no thread can be started.
    pub fn start(&mut self) -> io::Result<()> {
        if self.acceptor.is_none() {
            let (hub, doors) = (Arc::clone(&self.hub), Arc::clone(&self.doors));
            let named = thread::Builder::new().name("verisim-proxy".into());
            self.acceptor = Some(named.spawn(move || accept_until_stopped(&hub, &doors))?);
        }
        Ok(())
    }

    /// Ends every connection, drops the judge and lists the attempts.
    ///
    /// First, for at most two seconds, bytes that were already written are judged and delivered, those of
    /// connections not yet accepted too, whether or not the proxy was started.
    #[must_use]
    pub fn stop(mut self) -> Vec<Attempt> {
        let mut room = self.stop_accepting();
        self.doors
            .iter()
            .for_each(|door| door.accept_waiting(&self.hub, &mut room));
        self.hub.end(STOP_PATIENCE)
    }

    /// As [`Proxy::stop`], but connections whose clients are still there stay open, unless a request is half sent.
    #[must_use]
    pub fn park(self) -> (Vec<Attempt>, Vec<Parked>) {
        let hub = Arc::clone(&self.hub);
        *lock(&hub.parked) = Some(Vec::new());
        let attempts = self.stop();
        let parked = lock(&hub.parked).take();
        (attempts, parked.unwrap_or_default())
    }

    /// Serves a connection that another proxy has parked, under this one's judge.
    ///
    /// # Errors
    /// If no thread can be started.
    pub fn resume(&self, parked: Parked) -> io::Result<()> {
        let ticket = Ticket::new(&self.hub);
        let thread = thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn(move || session::resume(ticket, parked))?;
        Ok(())
    }

    fn stop_accepting(&mut self) -> Option<MoreDescriptors> {
        self.hub.begin_stopping();
        self.acceptor.take()?.join().ok()?
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.stop_accepting();
        self.hub.end(Duration::ZERO);
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy")
            .field("connections", &self.hub.open_connections())
            .finish_non_exhaustive()
    }
}

fn accept_until_stopped(hub: &Arc<Hub>, doors: &[Door]) -> Option<MoreDescriptors> {
    let mut room = None;
    let watched = doors
        .iter()
        .map(|door| door.listener.as_fd())
        .chain([hub.stopping()]);
    let mut fds: Vec<_> = watched
        .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
        .collect();
    let is_ready = |fd: &PollFd<'_>| !fd.revents().is_empty();
    while rustix::io::retry_on_intr(|| rustix::event::poll(&mut fds, None)).is_ok() {
        if fds.last().is_some_and(is_ready) {
            break;
        }
        for (door, _) in doors.iter().zip(&fds).filter(|(_, fd)| is_ready(fd)) {
            door.accept_waiting(hub, &mut room);
        }
    }
    room
}

impl Door {
    fn accept_waiting(&self, hub: &Arc<Hub>, room: &mut Option<MoreDescriptors>) {
        for _ in 0..CONNECTIONS_MAX {
            if hub.open_connections() >= CROWDED {
                room.get_or_insert_with(MoreDescriptors::new);
            }
            match self.listener.accept() {
                Ok((stream, _)) => self.admit(hub, stream),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(_) => {
                    room.get_or_insert_with(MoreDescriptors::new);
                    return thread::sleep(SHORTAGE_PAUSE);
                }
            }
        }
    }

    fn admit(&self, hub: &Arc<Hub>, stream: TcpStream) {
        let (ticket, target) = (Ticket::new(hub), self.target.clone());
        let serve = move || session::serve(ticket, stream, target);
        if hub.open_connections() > CONNECTIONS_MAX
            || thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn(serve)
                .is_err()
        {
            let refusal = Refusal::new(
                Rule::NetworkLimit,
                "Too many connections were open at once; use fewer.",
            );
            hub.record(self.target.as_ref(), None, Outcome::Refused(refusal), false);
        }
    }
}
