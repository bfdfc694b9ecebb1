//! The links, rules and sockets that really exist.

use std::collections::{BTreeMap, BTreeSet};
use std::net::TcpListener;

use verisim_world::network::{
    Block, Edit, Fact, Flow, HOSTS_MAX, HostId, Network, Port, Reply, State,
};
use verisim_world::{Error, World};

use super::hosts::Hosts;
use super::links::Links;
use super::rules;
use super::tcp::{self, Connection};

/// A socket keeps its namespace alive, so the sockets are dropped before the hosts.
#[derive(Debug)]
pub(super) struct Built {
    pub(super) connections: BTreeMap<Flow, Connection>,
    listeners: BTreeMap<(HostId, Port), TcpListener>,
    links: Links,
    pub(super) hosts: Hosts,
    record: State,
}

impl Built {
    pub(super) fn start() -> Result<Self, Error> {
        let (connections, listeners, links) = Default::default();
        Ok(Self {
            connections,
            listeners,
            links,
            hosts: Hosts::start()?,
            record: State::new(HOSTS_MAX, [])?,
        })
    }

    pub(super) fn facts(&self) -> BTreeSet<Fact> {
        Network::facts(&self.record)
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = Block> {
        self.record.blocks()
    }

    /// Asks the kernel, not the record.
    pub(super) fn read(&mut self) -> Result<Vec<Fact>, Error> {
        let mut facts = Vec::new();
        for host in self.hosts.existing() {
            facts.extend(Links::read(&mut self.hosts, host)?);
            facts.extend(
                rules::read(&mut self.hosts, host)?
                    .into_iter()
                    .map(Fact::Block),
            );
            facts.extend(tcp::read(&mut self.hosts, host)?);
        }
        Ok(facts)
    }

    /// A flow may be added only once it is open.
    pub(super) fn make(&mut self, edits: impl IntoIterator<Item = Edit>) -> Result<(), Error> {
        let mut firewalls = BTreeSet::new();
        for edit in edits {
            match edit {
                _ if !self.record.is_changed_by(edit) => {}
                Edit::Add(Fact::Link(a, b)) => Links::add(&mut self.hosts, a, b)?,
                Edit::Remove(Fact::Link(a, b)) => self.links.remove(&mut self.hosts, a, b)?,
                Edit::Add(Fact::Service(host, port)) => {
                    self.listeners
                        .insert((host, port), tcp::listen(&mut self.hosts, host, port)?);
                }
                Edit::Remove(Fact::Service(host, port)) => {
                    drop(self.listeners.remove(&(host, port)))
                }
                Edit::Add(Fact::Block(block)) | Edit::Remove(Fact::Block(block)) => {
                    firewalls.insert(block.server);
                }
                Edit::Remove(Fact::Flow(flow)) => drop(self.connections.remove(&flow)),
                Edit::Add(Fact::Flow(_) | Fact::Holds(..)) | Edit::Remove(Fact::Holds(..)) => {}
            }
            self.record.edit(edit)?;
        }
        firewalls.into_iter().try_for_each(|server| {
            let blocks: Vec<_> = self
                .blocks()
                .filter(|block| block.server == server)
                .collect();
            rules::load(&mut self.hosts, server, &blocks)
        })
    }

    /// Opens a flow that may have outlived its route, its service or its welcome, by lending it those.
    pub(super) fn force_open(&mut self, flow: Flow) -> Result<(), Error> {
        if self.connections.contains_key(&flow) {
            return Ok(());
        }
        let Flow {
            client,
            server,
            port,
        } = flow;
        let link = self
            .record
            .route(client, server)
            .is_none()
            .then(|| Fact::link(client, server));
        let lifted = [None, Some(port)].map(|port| {
            Edit::Remove(Fact::Block(Block {
                client,
                server,
                port,
            }))
        });
        self.make(
            link.into_iter()
                .chain([Fact::Service(server, port)])
                .map(Edit::Add)
                .chain(lifted),
        )?;
        let refused = |reply| {
            Error::backend(format!(
                "cannot rebuild {flow:?} among the namespaces: {reply:?}"
            ))
        };
        let connection = self
            .dial(flow, self.record.route(client, server).as_deref())?
            .map_err(refused)?;
        self.connections.insert(flow, connection);
        self.make([Edit::Add(Fact::Flow(flow))])
    }

    pub(super) fn dial(
        &mut self,
        flow: Flow,
        route: Option<&[HostId]>,
    ) -> Result<Result<Connection, Reply>, Error> {
        self.links.route(&mut self.hosts, flow, route)?;
        Ok(
            match (
                tcp::connect(&mut self.hosts, flow)?,
                self.listeners.get(&(flow.server, flow.port)),
            ) {
                (Ok(client), Some(listener)) => Ok(Connection::accept(client, listener)?),
                (Ok(_), None) => {
                    return Err(Error::backend(format!(
                        "a closed service answered {flow:?}"
                    )));
                }
                (Err(reply), _) => Err(reply),
            },
        )
    }
}
