//! Firewall rules in nftables.

use std::net::Ipv4Addr;

use serde_json::Value;
use verisim_world::Error;
use verisim_world::network::{Block, Flow, HostId, Port};

use super::hosts::{Hosts, Program, Role, address, host_at};
use crate::real::keeper::garbled;

/// A drop is silent, so the firewall notes whom it dropped. No answer then rests on a timeout.
const RULESET: &str = "flush ruleset
table ip firewall {
    set clients { type ipv4_addr; }
    set ports { type ipv4_addr . inet_service; }
    set dropped { type ipv4_addr . inet_service; flags dynamic; size 65535; }
    chain refuse {
        add @dropped { ip saddr . tcp dport }
        drop
    }
    chain input {
        type filter hook input priority filter;
        ip saddr @clients goto refuse
        ip saddr . tcp dport @ports goto refuse
    }
}
";

/// Replaces all of a server's rules, and its notes.
pub(super) fn load(hosts: &mut Hosts, server: HostId, blocks: &[Block]) -> Result<(), Error> {
    let mut script = RULESET.to_owned();
    for block in blocks {
        let client = address(block.client, Role::Client);
        script += &match block.port {
            None => format!("add element ip firewall clients {{ {client} }}\n"),
            Some(port) => format!("add element ip firewall ports {{ {client} . {port} }}\n"),
        };
    }
    hosts
        .run(server, Program::Nft, &["--file", "-"], &script)
        .map(drop)
}

pub(super) fn read(hosts: &mut Hosts, server: HostId) -> Result<Vec<Block>, Error> {
    members(hosts, server, &["clients", "ports"])
}

/// Whether the present rules have dropped a packet of this flow.
pub(super) fn dropped(
    hosts: &mut Hosts,
    Flow {
        client,
        server,
        port,
    }: Flow,
) -> Result<bool, Error> {
    Ok(members(hosts, server, &["dropped"])?.contains(&Block {
        client,
        server,
        port: Some(port),
    }))
}

fn members(hosts: &mut Hosts, server: HostId, sets: &[&str]) -> Result<Vec<Block>, Error> {
    let listing = hosts.run(server, Program::Nft, &["--json", "list", "ruleset"], "")?;
    let listing: Value = serde_json::from_str(&listing).map_err(|_| garbled(&listing))?;
    let block = |member: &Value| {
        let (client, port) = match member["concat"].as_array().map(Vec::as_slice) {
            Some([client, port]) => (client, Some(Port::try_from(port.as_u64()?).ok()?)),
            _ => (member, None),
        };
        Some(Block {
            client: host_at(client.as_str()?.parse::<Ipv4Addr>().ok()?),
            server,
            port,
        })
    };
    (listing["nftables"].as_array().into_iter().flatten())
        .map(|item| &item["set"])
        .filter(|set| sets.iter().any(|name| set["name"] == *name))
        .flat_map(|set| set["elem"].as_array().into_iter().flatten())
        .map(|member| block(member).ok_or_else(|| garbled(member)))
        .collect()
}
