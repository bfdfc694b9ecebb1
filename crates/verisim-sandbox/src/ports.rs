//! The ports that join a sandbox's loopback to its host.
//!
//! Init keeps every listener, so they outlive one host, and a connection waits in the backlog for the next.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, sockopt};

use crate::wire::{Role, Tag};
use crate::{Error, Sandbox};

/// Above the ports that the kernel hands out, and those that servers commonly choose.
const PROXY_PORTS: std::ops::Range<u16> = 61_080..62_080;
const BACKLOG: i32 = 4096;

/// Listeners on a sandbox's loopback. None blocks.
#[derive(Debug)]
#[non_exhaustive]
pub struct Listeners {
    /// On 127.0.0.1, at a port that stays the same while this host or its commands' processes are there.
    pub proxy: TcpListener,
    /// One for each address that any host of this sandbox has asked for.
    pub forwards: Vec<TcpListener>,
    /// The addresses just asked for that could not be had, mostly because a process inside uses them.
    pub failed: Vec<(SocketAddr, io::Error)>,
}

/// The listeners that init keeps for processes whose hosts have left.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct LeftListeners {
    /// One for each of those hosts.
    pub proxies: Vec<TcpListener>,
    /// As [`Listeners::forwards`].
    pub forwards: Vec<TcpListener>,
}

struct Kept {
    role: Role,
    address: SocketAddr,
    listener: TcpListener,
}

impl Sandbox {
    /// Listens inside for a proxy and on `addresses`, or takes up the listeners that are there already.
    ///
    /// Ports under 1024 work too. To publish a port, do that first.
    pub fn listen(&self, addresses: &[SocketAddr]) -> Result<Listeners, Error> {
        let mut kept = self.kept_listeners()?;
        let failed = self.add_forwards(addresses, &mut kept)?;
        let proxy = match kept.iter().position(|one| one.role == Role::Proxy) {
            Some(position) => kept.remove(position).listener,
            None => {
                let proxy = self.listen_for_proxy(&kept)?;
                self.keep_proxy(&proxy)?;
                proxy
            }
        };
        let forwards = kept
            .into_iter()
            .filter(|one| one.role == Role::Forward)
            .map(|one| one.listener);
        Ok(Listeners {
            proxy,
            forwards: forwards.collect(),
            failed,
        })
    }

    /// As [`Sandbox::listen`], for one of several hosts. The proxy's port is its own, and it is given no forwards.
    pub fn listen_apart(&self, addresses: &[SocketAddr]) -> Result<Listeners, Error> {
        let mut kept = self.kept_listeners()?;
        Ok(Listeners {
            failed: self.add_forwards(addresses, &mut kept)?,
            proxy: self.listen_for_proxy(&kept)?,
            forwards: Vec::new(),
        })
    }

    /// Has init keep a proxy's listener for as long as this host's commands have processes.
    pub fn keep_proxy(&self, proxy: &TcpListener) -> Result<(), Error> {
        Ok(self.keep(Role::Proxy, proxy)??)
    }

    /// The listeners that no command serves.
    pub fn left_listeners(&self) -> Result<LeftListeners, Error> {
        let mut left = LeftListeners::default();
        for one in self.kept_listeners()? {
            match one.role {
                Role::Proxy => left.proxies.push(one.listener),
                Role::Forward => left.forwards.push(one.listener),
                Role::Published => {}
            }
        }
        Ok(left)
    }

    /// Returns the addresses that could not be had.
    fn add_forwards(
        &self,
        addresses: &[SocketAddr],
        kept: &mut Vec<Kept>,
    ) -> Result<Vec<(SocketAddr, io::Error)>, Error> {
        let mut failed = Vec::new();
        for &address in addresses {
            if kept
                .iter()
                .any(|one| one.role == Role::Forward && one.address == address)
            {
                continue;
            }
            // A port that is forwarded both ways would be a loop.
            let added = match has_port(kept, Role::Published, address.port()) {
                true => Err(Errno::ADDRINUSE),
                false => self.keep_if_bound(Role::Forward, self.listen_inside(address)?)?,
            };
            match added {
                Ok(listener) => kept.push(Kept {
                    role: Role::Forward,
                    address,
                    listener,
                }),
                Err(errno) => failed.push((address, errno.into())),
            }
        }
        Ok(failed)
    }

    /// Lets this machine reach the sandbox's loopback `ports` at 127.0.0.1 for as long as the sandbox lives.
    ///
    /// Returns those that could not be had, mostly because another sandbox or program has them.
    pub fn publish(&self, ports: &[u16]) -> Result<Vec<(u16, io::Error)>, Error> {
        let kept = if ports.is_empty() {
            Vec::new()
        } else {
            self.kept_listeners()?
        };
        let mut failed = Vec::new();
        for &port in ports
            .iter()
            .filter(|port| !has_port(&kept, Role::Published, **port))
        {
            let socket = match kept.iter().any(|one| one.address.port() == port) {
                true => Err(Errno::ADDRINUSE),
                false => rustix::net::socket_with(
                    AddressFamily::INET,
                    SocketType::STREAM,
                    SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
                    None,
                ),
            };
            let listener =
                socket.and_then(|socket| bind(socket, (Ipv4Addr::LOCALHOST, port).into()));
            let published = self.keep_if_bound(Role::Published, listener)?;
            failed.extend(published.err().map(|errno| (port, errno.into())));
        }
        Ok(failed)
    }

    /// Whether any TCP connection inside has ever been refused.
    pub fn has_failed_connections(&self) -> bool {
        let count = || {
            let [proc, ..] = self.ask(Tag::OpenProc, 0, &[]).ok()?.fds;
            let file =
                rustix::fs::openat(proc?, "1/net/snmp", OFlags::CLOEXEC, Mode::empty()).ok()?;
            let text = io::read_to_string(std::fs::File::from(file)).ok()?;
            let mut rows = text
                .lines()
                .filter(|line| line.starts_with("Tcp:"))
                .map(str::split_whitespace);
            rows.next()?
                .zip(rows.next()?)
                .find(|(name, _)| *name == "AttemptFails")?
                .1
                .parse::<u64>()
                .ok()
        };
        count().is_some_and(|count| count > 0)
    }

    fn listen_for_proxy(&self, kept: &[Kept]) -> Result<TcpListener, Error> {
        for port in PROXY_PORTS.filter(|port| kept.iter().all(|one| one.address.port() != *port)) {
            match self.listen_inside((Ipv4Addr::LOCALHOST, port).into())? {
                Err(Errno::ADDRINUSE) => {}
                listener => return Ok(listener?),
            }
        }
        Err(Errno::ADDRINUSE.into())
    }

    /// Init makes the socket, so it belongs to the sandbox's network. The host binds it, because the owner
    /// of a user namespace has the capability for low ports that init has given up.
    fn listen_inside(&self, address: SocketAddr) -> Result<Result<TcpListener, Errno>, Error> {
        let answer = self.ask(Tag::OpenSocket, address.is_ipv6().into(), &[])?;
        let socket = answer
            .outcome()
            .and_then(|()| answer.fds.into_iter().flatten().next().ok_or(Errno::MFILE));
        Ok(socket.and_then(|socket| bind(socket, address)))
    }

    fn keep_if_bound(
        &self,
        role: Role,
        listener: Result<TcpListener, Errno>,
    ) -> Result<Result<TcpListener, Errno>, Error> {
        Ok(match listener {
            Ok(listener) => self.keep(role, &listener)?.map(|()| listener),
            Err(errno) => Err(errno),
        })
    }

    fn keep(&self, role: Role, listener: &TcpListener) -> Result<Result<(), Errno>, Error> {
        self.may_hold.store(true, Relaxed);
        Ok(self
            .ask(Tag::Keep, role as i64, &[listener.as_fd()])?
            .outcome())
    }

    fn kept_listeners(&self) -> Result<Vec<Kept>, Error> {
        let mut kept = Vec::new();
        while self.may_hold.load(Relaxed) {
            let answer = self.ask(Tag::FetchListener, kept.len() as i64, &[])?;
            let Some(role) = Role::of(answer.numbers[0]) else {
                break;
            };
            let listener = TcpListener::from(
                answer
                    .fds
                    .into_iter()
                    .flatten()
                    .next()
                    .ok_or(Errno::MFILE)?,
            );
            kept.push(Kept {
                role,
                address: listener.local_addr()?,
                listener,
            });
        }
        Ok(kept)
    }
}

fn has_port(kept: &[Kept], role: Role, port: u16) -> bool {
    kept.iter()
        .any(|one| one.role == role && one.address.port() == port)
}

fn bind(socket: OwnedFd, address: SocketAddr) -> Result<TcpListener, Errno> {
    sockopt::set_socket_reuseaddr(&socket, true)?;
    rustix::net::bind(&socket, &address)?;
    rustix::net::listen(&socket, BACKLOG)?;
    Ok(socket.into())
}
