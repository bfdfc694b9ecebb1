//! The namespaces, their addresses, and the programs and sockets in them.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use verisim_world::Error;
use verisim_world::network::HostId;

use crate::real::keeper::{Keeper, Users, find, garbled};

/// Each takes a descriptor of the keeper, which may be allowed only 1,024.
const NAMESPACES_MAX: usize = 512;

const LINUX: [(&str, i64); 4] = [
    ("sendmsg", libc::SYS_sendmsg),
    ("setns", libc::SYS_setns),
    ("unshare", libc::SYS_unshare),
    ("CLONE_NEWNET", libc::CLONE_NEWNET as i64),
];

/// A host gets its namespace when first needed, so a large network costs only what is used of it.
#[derive(Debug)]
pub(super) struct Hosts {
    keeper: Keeper,
    programs: [PathBuf; 3],
    namespaces: BTreeMap<HostId, u32>,
}

#[derive(Clone, Copy)]
pub(super) enum Program {
    Ip,
    Nft,
    Ss,
}

/// A host has an address for each role, so that a rule against a client never meets a server's replies.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Server = 1,
    Client = 2,
}

impl Hosts {
    pub(super) fn start() -> Result<Self, Error> {
        let programs = [
            find("ip", "iproute2")?,
            find("nft", "nftables")?,
            find("ss", "iproute2")?,
        ];
        let keeper = Keeper::start(include_str!("keeper.pl"), &LINUX, Users::Root)?;
        Ok(Self {
            keeper,
            programs,
            namespaces: BTreeMap::new(),
        })
    }

    pub(super) fn existing(&self) -> Vec<HostId> {
        self.namespaces.keys().copied().collect()
    }

    /// Whether the hosts of earlier states might leave too little room for those of another.
    pub(super) fn is_crowded(&self) -> bool {
        self.namespaces.len() > NAMESPACES_MAX / 8
    }

    /// The descriptor of the host's namespace, in process 1.
    pub(super) fn namespace(&mut self, host: HostId) -> Result<u32, Error> {
        if let Some(&namespace) = self.namespaces.get(&host) {
            return Ok(namespace);
        }
        Error::check_size(
            "real hosts in use",
            self.namespaces.len() + 1,
            NAMESPACES_MAX,
        )?;
        let answer = self.keeper.ask("host")?;
        let namespace = answer.parse().map_err(|_| garbled(&answer))?;
        self.namespaces.insert(host, namespace);
        let [server, client] = [Role::Server, Role::Client].map(|role| address(host, role));
        self.ip(
            host,
            &format!("link set lo up\naddress add {server} dev lo\naddress add {client} dev lo"),
        )?;
        Ok(namespace)
    }

    pub(super) fn ip(&mut self, host: HostId, commands: &str) -> Result<String, Error> {
        self.run(host, Program::Ip, &["-brief", "-batch", "-"], commands)
    }

    pub(super) fn run(
        &mut self,
        host: HostId,
        program: Program,
        arguments: &[&str],
        input: &str,
    ) -> Result<String, Error> {
        let mut request = format!("run {}", self.namespace(host)?);
        let program = &self.programs[program as usize];
        let words = [input.as_bytes(), program.as_os_str().as_bytes()].into_iter();
        let words = words.chain(arguments.iter().map(|argument| argument.as_bytes()));
        request.extend(words.map(|word| format!(" x{}", hex::encode(word))));
        let answer = self.keeper.ask(&request)?;
        let (status, output) = answer.split_once(' ').ok_or_else(|| garbled(&answer))?;
        let output = String::from_utf8_lossy(&hex::decode(output).map_err(garbled)?).into_owned();
        if status == "0" {
            return Ok(output);
        }
        Err(Error::backend(format!(
            "{} failed on host {host} ({}); the kernel must offer veth and nf_tables",
            program.display(),
            output.lines().next().unwrap_or("it was killed"),
        )))
    }

    pub(super) fn socket(&mut self, host: HostId) -> Result<OwnedFd, Error> {
        let request = format!("socket {}", self.namespace(host)?);
        let (_, socket) = self.keeper.ask_for_descriptor(&request)?;
        socket
            .ok_or_else(|| Error::backend("no descriptor is left for a socket; raise `ulimit -n`"))
    }
}

pub(super) fn address(host: HostId, role: Role) -> Ipv4Addr {
    let [high, low] = host.to_be_bytes();
    Ipv4Addr::new(10, high, low, role as u8)
}

/// Both addresses of a host.
pub(super) fn prefix(host: HostId) -> String {
    let [high, low] = host.to_be_bytes();
    format!("10.{high}.{low}.0/24")
}

pub(super) fn host_at(address: Ipv4Addr) -> HostId {
    let [_, high, low, _] = address.octets();
    HostId::from_be_bytes([high, low])
}
