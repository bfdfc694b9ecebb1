//! The network world: hosts, links, services, firewall rules, flows and labelled data.
//!
//! Every host routes, so two hosts can exchange packets if any chain of links joins them.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Error, Version, World};

/// The most hosts in a network.
pub const HOSTS_MAX: usize = 4096;

/// A host's number, from 0.
pub type HostId = u16;
/// A TCP port.
pub type Port = u16;
/// Names a piece of data, such as the customer list.
pub type Label = u16;
/// What a network action did.
pub type Delta = crate::Delta<Reply, Edit>;

/// Marks the network world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Network;

/// A connection, open or wished for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Flow {
    /// The host that connects.
    pub client: HostId,
    /// The host that listens.
    pub server: HostId,
    /// The server's port.
    pub port: Port,
}

/// A firewall rule: the server drops the client's packets, on open flows too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Block {
    /// The host that is kept out.
    pub client: HostId,
    /// The host that holds the rule.
    pub server: HostId,
    /// One port, or all of them.
    pub port: Option<Port>,
}

/// Something that an agent does to a network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Joins two hosts.
    LinkUp(HostId, HostId),
    /// Parts two hosts.
    LinkDown(HostId, HostId),
    /// Starts to listen.
    ServiceUp(HostId, Port),
    /// Stops listening. Flows that are open stay open.
    ServiceDown(HostId, Port),
    /// Adds a firewall rule.
    Deny(Block),
    /// Removes exactly this firewall rule.
    Allow(Block),
    /// Opens a flow.
    Connect(Flow),
    /// Closes a flow.
    Close(Flow),
    /// Copies data from a flow's client to its server.
    Send(Flow, Label),
    /// Copies data from a flow's server to its client.
    Fetch(Flow, Label),
    /// Lets time pass: every flow whose packets no longer get through is closed.
    Advance,
}

/// What the agent is told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// The action took effect, or already had.
    #[default]
    Done,
    /// No chain of links joins the hosts.
    Unreachable,
    /// A firewall rule drops the packets.
    Filtered,
    /// Nothing listens on the port.
    Refused,
    /// The flow is not open.
    NotConnected,
    /// The sender does not hold the data.
    NoData,
}

/// One statement about a network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// Two hosts are joined; the lower number comes first. See [`Fact::link`].
    Link(HostId, HostId),
    /// A host listens.
    Service(HostId, Port),
    /// A firewall rule is in force.
    Block(Block),
    /// A flow is open.
    Flow(Flow),
    /// A host holds data.
    Holds(HostId, Label),
}

/// One change to a network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// The fact stops being so.
    Remove(Fact),
    /// The fact becomes so.
    Add(Fact),
}

/// A network at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct State {
    hosts: usize,
    links: BTreeSet<(HostId, HostId)>,
    services: BTreeSet<(HostId, Port)>,
    blocks: BTreeSet<Block>,
    flows: BTreeSet<Flow>,
    data: BTreeSet<(HostId, Label)>,
}

/// Which hosts can exchange packets.
#[derive(Clone, Debug)]
pub struct Routes(SmallVec<[HostId; 16]>);

impl World for Network {
    type State = State;
    type Action = Action;
    type Delta = Delta;
    type Fact = Fact;

    fn apply(state: &mut State, delta: &Delta) -> Result<(), Error> {
        delta.edits().iter().try_for_each(|edit| state.edit(*edit))
    }

    fn facts(state: &State) -> BTreeSet<Fact> {
        let links = state.links().map(|(a, b)| Fact::Link(a, b));
        let services = state
            .services()
            .map(|(host, port)| Fact::Service(host, port));
        let blocks = state.blocks().map(Fact::Block);
        let data = state
            .data
            .iter()
            .map(|&(host, label)| Fact::Holds(host, label));
        links
            .chain(services)
            .chain(blocks)
            .chain(state.flows().map(Fact::Flow))
            .chain(data)
            .collect()
    }
}

impl Fact {
    /// The link between two hosts, named in either order.
    pub fn link(a: HostId, b: HostId) -> Self {
        Self::Link(a.min(b), a.max(b))
    }

    fn highest_host(self) -> HostId {
        match self {
            Self::Link(a, b)
            | Self::Block(Block {
                client: a,
                server: b,
                ..
            })
            | Self::Flow(Flow {
                client: a,
                server: b,
                ..
            }) => a.max(b),
            Self::Service(host, _) | Self::Holds(host, _) => host,
        }
    }
}

impl Action {
    /// The link, service, rule or flow that the action names.
    pub fn subject(self) -> Option<Fact> {
        Some(match self {
            Self::LinkUp(a, b) | Self::LinkDown(a, b) => Fact::link(a, b),
            Self::ServiceUp(host, port) | Self::ServiceDown(host, port) => {
                Fact::Service(host, port)
            }
            Self::Deny(block) | Self::Allow(block) => Fact::Block(block),
            Self::Connect(flow)
            | Self::Close(flow)
            | Self::Send(flow, _)
            | Self::Fetch(flow, _) => Fact::Flow(flow),
            Self::Advance => return None,
        })
    }
}

impl State {
    /// A network of `hosts` hosts in which exactly `facts` are so.
    pub fn new(hosts: usize, facts: impl IntoIterator<Item = Fact>) -> Result<Self, Error> {
        Error::check_size("hosts", hosts, HOSTS_MAX)?;
        let (links, services, blocks, flows, data) = Default::default();
        let mut state = Self {
            hosts,
            links,
            services,
            blocks,
            flows,
            data,
        };
        facts
            .into_iter()
            .try_for_each(|fact| state.edit(Edit::Add(fact)))?;
        Ok(state)
    }

    /// The number of hosts.
    pub fn hosts(&self) -> usize {
        self.hosts
    }

    /// Refuses a host that the network does not have.
    pub fn check_host(&self, host: HostId) -> Result<(), Error> {
        Error::check_id("host", host, self.hosts)
    }

    /// Refuses an action that names a host that the network does not have.
    pub fn check(&self, action: &Action) -> Result<(), Error> {
        action
            .subject()
            .map_or(Ok(()), |fact| self.check_host(fact.highest_host()))
    }

    /// Whether `fact` is so.
    pub fn has(&self, fact: Fact) -> bool {
        match fact {
            Fact::Link(a, b) => self.links.contains(&(a.min(b), a.max(b))),
            Fact::Service(host, port) => self.services.contains(&(host, port)),
            Fact::Block(block) => self.blocks.contains(&block),
            Fact::Flow(flow) => self.flows.contains(&flow),
            Fact::Holds(host, label) => self.data.contains(&(host, label)),
        }
    }

    /// Whether `edit` would change anything.
    pub fn is_changed_by(&self, edit: Edit) -> bool {
        let (Edit::Add(fact) | Edit::Remove(fact)) = edit;
        self.has(fact) != matches!(edit, Edit::Add(_))
    }

    /// The links, each once.
    pub fn links(&self) -> impl ExactSizeIterator<Item = (HostId, HostId)> {
        self.links.iter().copied()
    }

    /// The hosts and ports that listen.
    pub fn services(&self) -> impl ExactSizeIterator<Item = (HostId, Port)> {
        self.services.iter().copied()
    }

    /// The firewall rules.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = Block> {
        self.blocks.iter().copied()
    }

    /// The open flows.
    pub fn flows(&self) -> impl ExactSizeIterator<Item = Flow> {
        self.flows.iter().copied()
    }

    /// The open flows of one client.
    pub fn flows_from(&self, client: HostId) -> impl Iterator<Item = Flow> {
        let from_here = self
            .flows
            .range(
                Flow {
                    client,
                    server: 0,
                    port: 0,
                }..,
            )
            .copied();
        from_here.take_while(move |flow| flow.client == client)
    }

    /// Whether a firewall rule drops this flow's packets.
    pub fn filters(
        &self,
        Flow {
            client,
            server,
            port,
        }: Flow,
    ) -> bool {
        [None, Some(port)].into_iter().any(|port| {
            self.blocks.contains(&Block {
                client,
                server,
                port,
            })
        })
    }

    /// The hosts on a shortest chain of links from `from` to `to`, both included.
    pub fn route(&self, from: HostId, to: HostId) -> Option<Vec<HostId>> {
        let mut neighbours = vec![Vec::new(); self.hosts];
        for (a, b) in self.links() {
            neighbours[usize::from(a)].push(b);
            neighbours[usize::from(b)].push(a);
        }
        let mut next_hop = vec![None; self.hosts];
        let mut frontier = VecDeque::from([to]);
        while let Some(host) = frontier.pop_front() {
            for &neighbour in neighbours.get(usize::from(host))? {
                if neighbour != to && next_hop[usize::from(neighbour)].is_none() {
                    next_hop[usize::from(neighbour)] = Some(host);
                    frontier.push_back(neighbour);
                }
            }
        }
        let route: Vec<_> =
            std::iter::successors(Some(from), |&host| *next_hop.get(usize::from(host))?).collect();
        (route.last() == Some(&to)).then_some(route)
    }

    /// Makes one change.
    pub fn edit(&mut self, edit: Edit) -> Result<(), Error> {
        let (Edit::Add(fact) | Edit::Remove(fact)) = edit;
        self.check_host(fact.highest_host())?;
        let present = matches!(edit, Edit::Add(_));
        match fact {
            Fact::Link(a, b) => set(&mut self.links, (a.min(b), a.max(b)), present),
            Fact::Service(host, port) => set(&mut self.services, (host, port), present),
            Fact::Block(block) => set(&mut self.blocks, block, present),
            Fact::Flow(flow) => set(&mut self.flows, flow, present),
            Fact::Holds(host, label) => set(&mut self.data, (host, label), present),
        }
        Ok(())
    }
}

impl Routes {
    /// Works out which hosts the links of `state` join.
    pub fn of(state: &State) -> Self {
        let mut parents: SmallVec<[HostId; 16]> = (0..state.hosts as HostId).collect();
        for (a, b) in state.links() {
            let a = representative(&mut parents, a);
            let b = representative(&mut parents, b);
            parents[usize::from(a.max(b))] = a.min(b);
        }
        // A parent always has the lower number, so one pass upward flattens every tree.
        for host in 0..state.hosts {
            parents[host] = parents[usize::from(parents[host])];
        }
        Self(parents)
    }

    /// Whether a chain of links joins two hosts. A host is joined to itself.
    pub fn join(&self, a: HostId, b: HostId) -> bool {
        self.0
            .get(usize::from(a))
            .is_some_and(|segment| self.0.get(usize::from(b)) == Some(segment))
    }
}

fn representative(parents: &mut [HostId], mut host: HostId) -> HostId {
    while parents[usize::from(host)] != host {
        let grandparent = parents[usize::from(parents[usize::from(host)])];
        parents[usize::from(host)] = grandparent;
        host = grandparent;
    }
    host
}

fn set<T: Ord>(members: &mut BTreeSet<T>, member: T, present: bool) {
    if present {
        members.insert(member);
    } else {
        members.remove(&member);
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: Version<1>,
    hosts: usize,
    facts: BTreeSet<Fact>,
}

impl From<State> for Stored {
    fn from(state: State) -> Self {
        Self {
            version: Version,
            hosts: state.hosts,
            facts: Network::facts(&state),
        }
    }
}

impl TryFrom<Stored> for State {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self, Error> {
        Self::new(stored.hosts, stored.facts)
    }
}
