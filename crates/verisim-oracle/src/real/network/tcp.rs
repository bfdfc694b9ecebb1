//! Services and flows as TCP sockets.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, SocketAddrV4, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::sockopt;
use verisim_world::Error;
use verisim_world::network::{Fact, Flow, HostId, Label, Port, Reply};

use super::hosts::{Hosts, Program, Role, address, host_at};
use super::rules;
use crate::real::keeper::{PATIENCE, garbled};

/// How long to wait for an answer before asking the firewall whether one will come.
const GLANCE: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 1_000_000,
};

/// Both ends of a connection. Dropping it resets it, so that nothing lingers.
#[derive(Debug)]
pub(super) struct Connection([TcpStream; 2]);

pub(super) fn listen(hosts: &mut Hosts, host: HostId, port: Port) -> Result<TcpListener, Error> {
    let (socket, address) = (hosts.socket(host)?, service(host, port)?);
    sockopt::set_socket_reuseaddr(&socket, true)
        .and_then(|()| sockopt::set_socket_timeout(&socket, sockopt::Timeout::Recv, Some(PATIENCE)))
        .and_then(|()| rustix::net::bind(&socket, &address))
        .and_then(|()| rustix::net::listen(&socket, 16))
        .map_err(failed)?;
    Ok(socket.into())
}

/// Gives the client's end, or what stopped it.
pub(super) fn connect(hosts: &mut Hosts, flow: Flow) -> Result<Result<TcpStream, Reply>, Error> {
    let stream = TcpStream::from(hosts.socket(flow.client)?);
    stream.set_nonblocking(true).map_err(failed)?;
    rustix::net::bind(
        &stream,
        &SocketAddrV4::new(address(flow.client, Role::Client), 0),
    )
    .map_err(failed)?;
    let mut outcome = rustix::net::connect(&stream, &service(flow.server, flow.port)?);
    let deadline = Instant::now() + PATIENCE;
    while outcome == Err(Errno::INPROGRESS) && Instant::now() < deadline {
        if is_writable(&stream).map_err(failed)? {
            outcome = sockopt::socket_error(&stream).map_err(failed)?;
        } else if rules::dropped(hosts, flow)? {
            return Ok(Err(Reply::Filtered));
        }
    }
    match outcome {
        Ok(()) => Ok(Ok(stream)),
        Err(Errno::NETUNREACH) => Ok(Err(Reply::Unreachable)),
        Err(Errno::CONNREFUSED) => Ok(Err(Reply::Refused)),
        Err(Errno::INPROGRESS) => Err(failed(Errno::TIMEDOUT)),
        Err(errno) => Err(failed(errno)),
    }
}

/// The host's listeners, and the connections that it has made.
pub(super) fn read(hosts: &mut Hosts, host: HostId) -> Result<Vec<Fact>, Error> {
    let mut facts = Vec::new();
    for line in hosts
        .run(
            host,
            Program::Ss,
            &["--no-header", "--tcp", "--all", "--numeric"],
            "",
        )?
        .lines()
    {
        let end = |word: &str| word.parse::<SocketAddrV4>().map_err(|_| garbled(line));
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["LISTEN", _, _, local, ..] => facts.push(Fact::Service(host, end(local)?.port())),
            ["ESTAB", _, _, local, peer, ..]
                if *end(local)?.ip() == address(host, Role::Client) =>
            {
                let peer = end(peer)?;
                facts.push(Fact::Flow(Flow {
                    client: host,
                    server: host_at(*peer.ip()),
                    port: peer.port(),
                }));
            }
            _ => {}
        }
    }
    Ok(facts)
}

impl Connection {
    pub(super) fn accept(client: TcpStream, listener: &TcpListener) -> Result<Self, Error> {
        let accept = || -> io::Result<Self> {
            let (server, peer): (_, SocketAddr) = listener.accept()?;
            if peer != client.local_addr()? {
                return Err(io::Error::other("a stray connection came first"));
            }
            for end in [&client, &server] {
                end.set_nonblocking(false)?;
                end.set_nodelay(true)?;
                end.set_read_timeout(Some(PATIENCE))?;
                sockopt::set_socket_linger(end, Some(Duration::ZERO))?;
            }
            Ok(Self([client, server]))
        };
        accept().map_err(failed)
    }

    /// Writes a label at one end, and gives the label that is read at the other.
    pub(super) fn carry(&self, label: Label, sender: Role) -> Result<Label, Error> {
        let [client, server] = &self.0;
        let (mut from, mut to) = if matches!(sender, Role::Client) {
            (client, server)
        } else {
            (server, client)
        };
        let mut received = [0; size_of::<Label>()];
        from.write_all(&label.to_be_bytes())
            .and_then(|()| to.read_exact(&mut received))
            .map_err(failed)?;
        // A delayed acknowledgement could meet the next step's rule, and stall the connection.
        sockopt::set_tcp_quickack(to, true).map_err(failed)?;
        Ok(Label::from_be_bytes(received))
    }
}

fn service(host: HostId, port: Port) -> Result<SocketAddrV4, Error> {
    if port == 0 {
        return Err(Error::Invalid(
            "real TCP has no port 0; use one from 1 to 65535".into(),
        ));
    }
    Ok(SocketAddrV4::new(address(host, Role::Server), port))
}

fn is_writable(socket: &impl AsFd) -> Result<bool, Errno> {
    let poll = || rustix::event::poll(&mut [PollFd::new(socket, PollFlags::OUT)], Some(&GLANCE));
    Ok(rustix::io::retry_on_intr(poll)? > 0)
}

fn failed(error: impl Into<io::Error>) -> Error {
    Error::backend(format!("TCP failed among the namespaces: {}", error.into()))
}
