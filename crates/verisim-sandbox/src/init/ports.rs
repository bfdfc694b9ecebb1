//! Keeps the host's listeners, and carries connections from published ports to the sandbox's servers.

use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::{Errno, Result};
use rustix::net::{
    AddressFamily, RecvFlags, SendFlags, Shutdown, SocketFlags, SocketType, sockopt,
};

use crate::wire::Role;

/// With the drains and layers, these stay within the usual limit of 1024 descriptors.
const LISTENERS_MAX: usize = 192;
const LINKS_MAX: usize = 256;
/// So that a large download leaves init free to serve commands.
const CHUNKS_A_TURN: usize = 8;
const CHUNK_BYTES: usize = 1 << 15;

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);
const CHANGES: EventFlags = EventFlags::IN.union(EventFlags::OUT).union(EventFlags::ET);

pub(super) struct Ports {
    /// Each with the number of the host that gave it.
    listeners: [Option<(Role, u32, OwnedFd)>; LISTENERS_MAX],
    links: [Option<Link>; LINKS_MAX],
    /// Made for the first published port. An event's number is a link's, or `LINKS_MAX` plus a listener's.
    events: Option<OwnedFd>,
}

struct Link {
    outer: OwnedFd,
    inner: OwnedFd,
    /// The address being tried, until the server answers.
    connecting: Option<SocketAddr>,
    /// Whether bytes may still come from outside, and from inside.
    open: [bool; 2],
}

enum Progress {
    Waiting,
    More,
    Ended,
}

pub(super) fn open_socket(is_v6: bool) -> Result<OwnedFd> {
    let family = if is_v6 {
        AddressFamily::INET6
    } else {
        AddressFamily::INET
    };
    rustix::net::socket_with(family, SocketType::STREAM, FLAGS, None)
}

impl Ports {
    pub(super) fn new() -> Self {
        Self {
            listeners: [const { None }; LISTENERS_MAX],
            links: [const { None }; LINKS_MAX],
            events: None,
        }
    }

    pub(super) fn keep(&mut self, role: Role, host: u32, listener: OwnedFd) -> Result<()> {
        // The last place is the proxy's, which comes after the forwards.
        let places = self
            .listeners
            .iter_mut()
            .take(LISTENERS_MAX - usize::from(role != Role::Proxy));
        let (index, slot) = places
            .enumerate()
            .find(|(_, slot)| slot.is_none())
            .ok_or(Errno::MFILE)?;
        if role == Role::Published {
            let events = self
                .events
                .take()
                .map_or_else(|| epoll::create(CreateFlags::CLOEXEC), Ok)?;
            let (events, number) = (self.events.insert(events), number(LINKS_MAX + index));
            epoll::add(events, &listener, number, EventFlags::IN | EventFlags::ET)?;
        }
        *slot = Some((role, host, listener));
        Ok(())
    }

    pub(super) fn listener(&self, position: usize) -> Option<(Role, BorrowedFd<'_>)> {
        let (role, _, listener) = self.listeners.iter().flatten().nth(position)?;
        Some((*role, listener.as_fd()))
    }

    /// Closes the proxy's listeners of the hosts that are `chosen`.
    pub(super) fn close_proxies(&mut self, chosen: impl Fn(u32) -> bool) {
        for slot in &mut self.listeners {
            slot.take_if(|(role, host, _)| *role == Role::Proxy && chosen(*host));
        }
    }

    /// Readable when [`Ports::turn`] has work.
    pub(super) fn events(&self) -> Option<&OwnedFd> {
        self.events.as_ref()
    }

    pub(super) fn turn(&mut self) {
        let Self {
            listeners,
            links,
            events: Some(events),
        } = self
        else {
            return;
        };
        let mut space = [MaybeUninit::uninit(); 16];
        let Ok((ready, _)) = epoll::wait(&*events, &mut space, Some(&Timespec::default())) else {
            return;
        };
        for index in ready.iter().map(|event| event.data.u64() as usize) {
            if let Some(slot) = links.get_mut(index) {
                slot.take_if(|link| !link.advance(events, index).unwrap_or(false));
            } else if let Some(Some((_, _, listener))) = listeners.get(index - LINKS_MAX) {
                accept(listener, links, events);
            }
        }
    }
}

/// A connection for which there is no room is closed.
fn accept(listener: &OwnedFd, links: &mut [Option<Link>], events: &OwnedFd) {
    while let Ok(outer) = rustix::net::accept_with(listener, FLAGS) {
        if let Some((index, slot)) = links
            .iter_mut()
            .enumerate()
            .find(|(_, slot)| slot.is_none())
        {
            *slot = Link::new(outer, events, index).ok();
        }
    }
}

impl Link {
    fn new(outer: OwnedFd, events: &OwnedFd, index: usize) -> Result<Self> {
        let port = SocketAddr::try_from(rustix::net::getsockname(&outer)?)?.port();
        let address = (Ipv4Addr::LOCALHOST, port).into();
        let inner = connect(address, events, index)?;
        sockopt::set_tcp_nodelay(&outer, true)?;
        epoll::add(events, &outer, number(index), CHANGES)?;
        Ok(Self {
            outer,
            inner,
            connecting: Some(address),
            open: [true; 2],
        })
    }

    /// Returns whether the link is still of use.
    fn advance(&mut self, events: &OwnedFd, index: usize) -> Result<bool> {
        if let Some(address) = self.connecting {
            match sockopt::socket_error(&self.inner)? {
                // Servers that bind `localhost` often get only its IPv6 address.
                Err(_) if address.is_ipv4() => {
                    let address = (Ipv6Addr::LOCALHOST, address.port()).into();
                    (self.inner, self.connecting) =
                        (connect(address, events, index)?, Some(address));
                    return Ok(true);
                }
                Err(errno) => return Err(errno),
                Ok(()) if rustix::net::getpeername(&self.inner).is_err() => return Ok(true),
                // With no server, a socket that draws the published port as its own reaches itself.
                Ok(())
                    if SocketAddr::try_from(rustix::net::getsockname(&self.inner)?)? == address =>
                {
                    return Ok(false);
                }
                Ok(()) => self.connecting = None,
            }
        }
        let directions = [(&self.outer, &self.inner), (&self.inner, &self.outer)];
        for (open, (from, to)) in self
            .open
            .iter_mut()
            .zip(directions)
            .filter(|(open, _)| **open)
        {
            match carry(from, to) {
                Progress::Waiting => {}
                Progress::More => epoll::modify(events, from, number(index), CHANGES)?,
                Progress::Ended => {
                    *open = false;
                    // It fails only if that side has gone already.
                    let _ = rustix::net::shutdown(to, Shutdown::Write);
                }
            }
        }
        Ok(self.open.contains(&true))
    }
}

fn connect(address: SocketAddr, events: &OwnedFd, index: usize) -> Result<OwnedFd> {
    let socket = open_socket(address.is_ipv6())?;
    sockopt::set_tcp_nodelay(&socket, true)?;
    match rustix::net::connect(&socket, &address) {
        Ok(()) | Err(Errno::INPROGRESS) => {
            epoll::add(events, &socket, number(index), CHANGES).map(|()| socket)
        }
        Err(errno) => Err(errno),
    }
}

/// Peeks, and then takes only what was sent, so that a link needs no buffer of its own.
fn carry(from: &OwnedFd, to: &OwnedFd) -> Progress {
    let mut buffer = [0; CHUNK_BYTES];
    for _ in 0..CHUNKS_A_TURN {
        let carried =
            rustix::net::recv(from, &mut buffer, RecvFlags::PEEK).and_then(|(count, _)| {
                if count > 0 {
                    let sent = rustix::net::send(to, &buffer[..count], SendFlags::NOSIGNAL)?;
                    rustix::net::recv(from, &mut buffer[..sent], RecvFlags::TRUNC)?;
                }
                Ok(count)
            });
        match carried {
            Err(Errno::AGAIN) => return Progress::Waiting,
            Ok(0) | Err(_) => return Progress::Ended,
            Ok(_) => {}
        }
    }
    Progress::More
}

fn number(index: usize) -> EventData {
    EventData::new_u64(index as u64)
}
