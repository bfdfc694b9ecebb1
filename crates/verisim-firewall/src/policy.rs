//! Links and rules at one moment, and who can reach whom under them.

use std::collections::{BTreeSet, VecDeque};

use verisim_world::Error;
use verisim_world::network::{Block, Fact, Flow, HostId, Port, Routes, State};

/// Lets a client, or with `None` every client, open a port of a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Permit {
    pub(crate) client: Option<HostId>,
    pub(crate) server: HostId,
    pub(crate) port: Port,
}

/// A network state lists whom it keeps out, which for these rules is nearly every pair of hosts. So the search
/// runs on the permits, and only the hosts of one path are ever spelled out as a state.
#[derive(Clone, Debug)]
pub(crate) struct Policy {
    pub(crate) cables: State,
    pub(crate) permits: BTreeSet<Permit>,
}

/// For each host that an outsider can reach, the last flow of a shortest path there.
pub(crate) struct Reach(Vec<Option<Flow>>);

impl Policy {
    pub(crate) fn reach(&self, routes: &Routes, outsider: HostId) -> Reach {
        let mut entered_by = vec![None; self.cables.hosts()];
        let mut frontier = VecDeque::from([outsider]);
        while let Some(client) = frontier.pop_front() {
            // What anybody may open, the outsider opens first.
            let public = self.permits_of(None).take_while(|_| client == outsider);
            for Permit { server, port, .. } in public.chain(self.permits_of(Some(client))) {
                let entry = &mut entered_by[usize::from(server)];
                if entry.is_none() && server != outsider && routes.join(client, server) {
                    *entry = Some(Flow {
                        client,
                        server,
                        port,
                    });
                    frontier.push_back(server);
                }
            }
        }
        Reach(entered_by)
    }

    /// The part of the network that `path` crosses, with a listener at the end of each flow.
    pub(crate) fn excerpt(&self, path: &[Flow]) -> Result<State, Error> {
        let mut facts = Vec::new();
        for &Flow {
            client,
            server,
            port,
        } in path
        {
            let route = self.cables.route(client, server).unwrap_or_default();
            facts.extend(route.windows(2).map(|pair| Fact::link(pair[0], pair[1])));
            facts.push(Fact::Service(server, port));
            let permits = [None, Some(client)].map(|client| Permit {
                client,
                server,
                port,
            });
            if !permits.iter().any(|permit| self.permits.contains(permit)) {
                facts.push(Fact::Block(Block {
                    client,
                    server,
                    port: Some(port),
                }));
            }
        }
        State::new(self.cables.hosts(), facts)
    }

    fn permits_of(&self, client: Option<HostId>) -> impl Iterator<Item = Permit> {
        let from_here = self
            .permits
            .range(
                Permit {
                    client,
                    server: 0,
                    port: 0,
                }..,
            )
            .copied();
        from_here.take_while(move |permit| permit.client == client)
    }
}

impl Reach {
    pub(crate) fn includes(&self, host: HostId) -> bool {
        self.0[usize::from(host)].is_some()
    }

    pub(crate) fn path(&self, host: HostId) -> Vec<Flow> {
        let entered_by = |host: HostId| self.0[usize::from(host)];
        let mut path: Vec<_> =
            std::iter::successors(entered_by(host), |flow| entered_by(flow.client)).collect();
        path.reverse();
        path
    }
}
