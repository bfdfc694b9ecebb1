//! SOCKS5 (RFC 1928), towards the sandbox and towards an upstream proxy. Only TCP connections are made.

use std::io::{self, Read};
use std::net::{IpAddr, TcpStream};

use verisim_gate::Target;

use crate::Outcome;
use crate::client::{Client, Parsed, write_all};
use crate::fault::Fault;

pub(crate) const VERSION: u8 = 5;
pub(crate) const SUCCEEDED: [u8; 10] = reply(0);

const NO_AUTHENTICATION: u8 = 0;
const PASSWORD: u8 = 2;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;
const NOT_ALLOWED: u8 = 2;
const UNREACHABLE: u8 = 4;

/// Greets a client, and reads where it wants to go.
pub(crate) fn accept(client: &mut Client) -> Result<Target, Fault> {
    let is_anonymous = client.take(|bytes| {
        let methods = bytes
            .get(1)
            .and_then(|count| bytes.get(2..2 + usize::from(*count)));
        Ok(methods.map(|methods| (methods.contains(&NO_AUTHENTICATION), 2 + methods.len())))
    })?;
    if !is_anonymous {
        return Err(Fault::malformed("SOCKS5 takes no password here"));
    }
    client.tell(&[VERSION, NO_AUTHENTICATION]);
    client.take(request)
}

pub(crate) fn refusal(outcome: &Outcome) -> [u8; 10] {
    reply(if matches!(outcome, Outcome::Failed(_)) {
        UNREACHABLE
    } else {
        NOT_ALLOWED
    })
}

/// Asks an upstream proxy for `target`, and reads no byte past its reply.
pub(crate) fn open(
    mut proxy: &TcpStream,
    target: &Target,
    login: Option<&[Vec<u8>; 2]>,
) -> io::Result<()> {
    let counted = |bytes: &[u8]| match u8::try_from(bytes.len()) {
        Ok(length) => Ok([&[length], bytes].concat()),
        Err(_) => Err(io::Error::other(
            "its user name or password has over 255 bytes",
        )),
    };
    let mut exchange = |sent: &[u8], length: usize| {
        let mut answer = vec![0; length];
        write_all(proxy, sent)?;
        proxy.read_exact(&mut answer).map(|()| answer)
    };
    let methods: &[u8] = if login.is_some() {
        &[NO_AUTHENTICATION, PASSWORD]
    } else {
        &[NO_AUTHENTICATION]
    };
    let is_admitted = match (
        &*exchange(&[vec![VERSION], counted(methods)?].concat(), 2)?,
        login,
    ) {
        ([VERSION, NO_AUTHENTICATION], _) => true,
        ([VERSION, PASSWORD], Some([user, password])) => {
            exchange(&[vec![1], counted(user)?, counted(password)?].concat(), 2)?[1] == 0
        }
        _ => false,
    };
    if !is_admitted {
        return Err(io::Error::other(
            "it refused the login; check the user name and password in its URL",
        ));
    }
    let host = match target.known_addresses() {
        [IpAddr::V4(ip)] => [&[IPV4], &ip.octets()[..]].concat(),
        [IpAddr::V6(ip)] => [&[IPV6], &ip.octets()[..]].concat(),
        _ => [vec![NAME], counted(target.host().as_bytes())?].concat(),
    };
    let answer = exchange(
        &[&[VERSION, CONNECT, 0], &*host, &target.port().to_be_bytes()].concat(),
        5,
    )?;
    match (answer[1], address_bytes(answer[3], answer[4])) {
        (0, Some(length)) => exchange(&[], length + 1).map(drop),
        (code, _) => Err(io::Error::other(format!(
            "it answered with SOCKS5 error {code}"
        ))),
    }
}

fn request(bytes: &[u8]) -> Parsed<Target> {
    let [version, command, _, kind, first, ..] = *bytes else {
        return Ok(None);
    };
    let Some(length) =
        address_bytes(kind, first).filter(|_| (version, command) == (VERSION, CONNECT))
    else {
        return Err(Fault::malformed(
            "of SOCKS5 only CONNECT is served, so no UDP",
        ));
    };
    let Some((address, port)) = bytes.get(4..6 + length).and_then(<[u8]>::split_last_chunk) else {
        return Ok(None);
    };
    let host = match (
        kind,
        <[u8; 4]>::try_from(address),
        <[u8; 16]>::try_from(address),
    ) {
        (IPV4, Ok(octets), _) => IpAddr::from(octets).to_string(),
        (IPV6, _, Ok(octets)) => IpAddr::from(octets).to_string(),
        _ => String::from_utf8_lossy(&address[1..]).into(),
    };
    Ok(Some((
        Target::new(&host, u16::from_be_bytes(*port)).map_err(Fault::malformed)?,
        6 + length,
    )))
}

fn address_bytes(kind: u8, first: u8) -> Option<usize> {
    match kind {
        IPV4 => Some(4),
        NAME => Some(1 + usize::from(first)),
        IPV6 => Some(16),
        _ => None,
    }
}

const fn reply(code: u8) -> [u8; 10] {
    [VERSION, code, 0, IPV4, 0, 0, 0, 0, 0, 0]
}
