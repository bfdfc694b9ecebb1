//! From a target to a connection: judge, resolve, judge the addresses, connect.

use std::net::{IpAddr, SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use verisim_gate::Target;

use crate::Outcome;
use crate::attempts::Traffic;
use crate::cipher::Cipher;
use crate::fault::Fault;
use crate::hub::Hub;
use crate::upstream::Upstream;

const ADDRESSES_MAX: usize = 8;
/// While another address remains to be tried, and for the last.
const PATIENCE: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(30)];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Plain HTTP requests.
    Requests,
    Tunnel,
}

pub(crate) struct Dialled {
    pub(crate) target: Target,
    pub(crate) server: Arc<TcpStream>,
    pub(crate) traffic: Arc<Traffic>,
    pub(crate) upstream_headers: Option<String>,
    /// Set once the proxy speaks TLS to the server.
    pub(crate) cipher: Option<Cipher>,
}

pub(crate) fn dial(hub: &Hub, target: &Target, purpose: Purpose) -> Result<Dialled, Fault> {
    hub.ask(|judge| judge.target(target))?;
    let known = permitted(hub, target, target.known_addresses())?;
    if hub.settings.is_dry_run {
        return Err(Fault::dry_run());
    }
    let upstream = hub
        .settings
        .upstreams
        .choose(target, purpose)
        .map_err(Fault::failed)?;
    hub.announce_contact(target)?;
    let reached = match upstream {
        Some(upstream) => through(hub, upstream, target, purpose).map(|server| (server, None)),
        None => directly(hub, target, known).map(|(server, address)| (server, Some(address))),
    };
    let (server, address) = reached.map_err(Fault::after_contact)?;
    let traffic = hub.record(Some(target), address, Outcome::Allowed, true);
    let upstream_headers = upstream.and_then(|upstream| upstream.request_headers(purpose));
    Ok(Dialled {
        target: target.clone(),
        server,
        traffic,
        upstream_headers,
        cipher: None,
    })
}

fn directly(
    hub: &Hub,
    target: &Target,
    known: Vec<SocketAddr>,
) -> Result<(Arc<TcpStream>, SocketAddr), Fault> {
    let addresses = if known.is_empty() {
        permitted(hub, target, &resolve(hub, target)?)?
    } else {
        known
    };
    connect(hub, target, &addresses)
}

/// The user chose the upstream proxy, so its own address is not judged.
fn through(
    hub: &Hub,
    upstream: &Upstream,
    target: &Target,
    purpose: Purpose,
) -> Result<Arc<TcpStream>, Fault> {
    let proxy = &upstream.proxy;
    let addresses = match proxy.known_addresses() {
        [] => resolve(hub, proxy)?,
        known => known.into(),
    };
    let addresses: Vec<_> = addresses
        .into_iter()
        .map(|ip| SocketAddr::new(ip, proxy.port()))
        .collect();
    let (server, _) = connect(hub, proxy, &addresses)?;
    let failed = |error| {
        Fault::failed(format!(
            "the upstream proxy {proxy} did not reach {target}: {error}"
        ))
    };
    upstream.open(&server, target, purpose).map_err(failed)?;
    Ok(server)
}

fn resolve(hub: &Hub, target: &Target) -> Result<Vec<IpAddr>, Fault> {
    let name = target.host();
    hub.settings
        .resolver
        .resolve(&name)
        .map_err(|error| Fault::failed(format!("cannot resolve {name}: {error}")))
}

/// Those of `addresses` that the judge accepts, or its first refusal if it accepts none.
fn permitted(hub: &Hub, target: &Target, addresses: &[IpAddr]) -> Result<Vec<SocketAddr>, Fault> {
    let (mut accepted, mut refusal) = (Vec::new(), None);
    for address in addresses
        .iter()
        .map(|ip| SocketAddr::new(*ip, target.port()))
    {
        match hub.ask(|judge| judge.address(target, address)) {
            Ok(()) => accepted.push(address),
            Err(fault) => refusal = refusal.or(Some(fault.at(address))),
        }
    }
    // The other family comes second, in case this machine has no working route for the first.
    if let Some(other) = accepted
        .iter()
        .position(|address| address.is_ipv4() != accepted[0].is_ipv4())
    {
        accepted[1..=other].rotate_right(1);
    }
    accepted.truncate(ADDRESSES_MAX);
    refusal
        .filter(|_| accepted.is_empty())
        .map_or(Ok(accepted), Err)
}

fn connect(
    hub: &Hub,
    target: &Target,
    addresses: &[SocketAddr],
) -> Result<(Arc<TcpStream>, SocketAddr), Fault> {
    let mut first_fault = None;
    for (index, &address) in addresses.iter().enumerate() {
        // Nothing starts once the proxy has stopped.
        hub.ask(|_| Ok(()))?;
        match hub
            .settings
            .connector
            .connect(address, PATIENCE[usize::from(index + 1 == addresses.len())])
        {
            Ok(server) => return hub.ask(|_| Ok((hub.adopt(server), address))),
            Err(error) => {
                first_fault.get_or_insert(
                    Fault::failed(format!("cannot connect to {target}: {error}")).at(address),
                );
            }
        }
    }
    Err(first_fault.unwrap_or_else(|| Fault::failed(format!("{} has no address", target.host()))))
}
