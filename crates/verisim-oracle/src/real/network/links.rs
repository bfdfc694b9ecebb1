//! Links as veth pairs, and the routes over them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use verisim_world::Error;
use verisim_world::network::{Fact, Flow, HostId};

use super::hosts::{Hosts, prefix};
use crate::real::keeper::PATIENCE;

/// The most that a packet's time to live allows.
const ROUTE_LINKS_MAX: usize = 255;
/// With one hardware address at both ends, a link needs no ARP and none of its timers.
const END: &str = "address 02:00:00:00:00:01 arp off";

/// Does a routing daemon's work, for one flow at a time.
#[derive(Debug, Default)]
pub(super) struct Links {
    /// The next hop that each host has for each destination.
    routes: BTreeMap<(HostId, HostId), HostId>,
}

impl Links {
    pub(super) fn add(hosts: &mut Hosts, a: HostId, b: HostId) -> Result<(), Error> {
        let (near, far) = (
            format!("to{b}"),
            if a == b {
                "self".into()
            } else {
                format!("to{a}")
            },
        );
        let peer = format!("peer name {far} netns /proc/1/fd/{}", hosts.namespace(b)?);
        hosts.ip(
            a,
            &format!("link add {near} type veth {peer}\nlink set {near} {END} up"),
        )?;
        hosts.ip(b, &format!("link set {far} {END} up"))?;
        // The end that came up first drops packets until the kernel has noticed its carrier.
        let deadline = Instant::now() + PATIENCE;
        while !hosts
            .ip(a, &format!("link show dev {near}"))?
            .split_whitespace()
            .any(|word| word == "UP")
        {
            if Instant::now() > deadline {
                return Err(Error::backend(format!(
                    "the link of hosts {a} and {b} did not come up"
                )));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, hosts: &mut Hosts, a: HostId, b: HostId) -> Result<(), Error> {
        // The kernel removes the routes with their link.
        self.routes
            .retain(|&(host, _), &mut next| Fact::link(host, next) != Fact::link(a, b));
        hosts.ip(a, &format!("link delete to{b}")).map(drop)
    }

    /// Routes the flow's packets both ways, or leaves its client with no route.
    pub(super) fn route(
        &mut self,
        hosts: &mut Hosts,
        flow: Flow,
        route: Option<&[HostId]>,
    ) -> Result<(), Error> {
        let Some(route) = route else {
            if self.routes.remove(&(flow.client, flow.server)).is_some() {
                hosts.ip(
                    flow.client,
                    &format!("route delete {}", prefix(flow.server)),
                )?;
            }
            return Ok(());
        };
        Error::check_size("links in a real route", route.len() - 1, ROUTE_LINKS_MAX)?;
        let mut commands = BTreeMap::<HostId, String>::new();
        for pair in route.windows(2) {
            for (host, next, goal) in [
                (pair[0], pair[1], flow.server),
                (pair[1], pair[0], flow.client),
            ] {
                if self.routes.insert((host, goal), next) != Some(next) {
                    *commands.entry(host).or_default() +=
                        &format!("route replace {} dev to{next}\n", prefix(goal));
                }
            }
        }
        commands
            .into_iter()
            .try_for_each(|(host, commands)| hosts.ip(host, &commands).map(drop))
    }

    pub(super) fn read(hosts: &mut Hosts, host: HostId) -> Result<Vec<Fact>, Error> {
        let peer = |line: &str| line.strip_prefix("to")?.split_once('@')?.0.parse().ok();
        Ok(hosts
            .ip(host, "link show up")?
            .lines()
            .filter_map(peer)
            .map(|peer| Fact::link(host, peer))
            .collect())
    }
}
