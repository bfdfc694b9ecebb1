//! Random operations on a network.

use verisim_world::Error;
use verisim_world::World;
use verisim_world::network::{Action, Block, Edit, Fact, Flow, HostId, Network, Port, State};

use super::{Mix, Random, Workload};

#[derive(Clone, Copy)]
enum Verb {
    LinkUp,
    LinkDown,
    ServiceUp,
    ServiceDown,
    Deny,
    Allow,
    Connect,
    Close,
    Send,
    Fetch,
    Advance,
}

const VERBS: [(Verb, [u32; 3]); 11] = [
    (Verb::LinkUp, [4, 6, 3]),
    (Verb::LinkDown, [4, 2, 2]),
    (Verb::ServiceUp, [3, 6, 3]),
    (Verb::ServiceDown, [2, 2, 1]),
    (Verb::Deny, [3, 2, 2]),
    (Verb::Allow, [2, 1, 2]),
    (Verb::Connect, [10, 6, 9]),
    (Verb::Close, [1, 2, 1]),
    (Verb::Send, [4, 1, 7]),
    (Verb::Fetch, [4, 1, 4]),
    (Verb::Advance, [2, 3, 1]),
];

impl Workload<Network> for Random {
    fn start(&mut self) -> Result<State, Error> {
        let hosts = if self.mix == Mix::Broad {
            self.rng.u16(3..=5) * HostId::from(self.scale)
        } else {
            5
        };
        let mut state = State::new(hosts.into(), [Fact::Holds(0, 0)])?;
        for host in 1..hosts {
            let link = Fact::link(host, self.rng.u16(host.saturating_sub(2)..host));
            let (service, label) = (
                Fact::Service(host, self.port()),
                1 + u16::from(self.scaled_below(2)),
            );
            for fact in [link, service, Fact::Holds(host, label)] {
                if self.chance(70) {
                    state.edit(Edit::Add(fact))?;
                }
            }
        }
        Ok(state)
    }

    fn action(&mut self, state: &State) -> Result<Action, Error> {
        if state.hosts() == 0 {
            return Err(Error::Invalid(
                "a workload needs a host; use a larger network".into(),
            ));
        }
        let any = self.any_flow(state);
        let open = self.aimed(state.flows(), 90).unwrap_or(any);
        let (server, port) = self
            .aimed(state.services(), 75)
            .unwrap_or((any.server, any.port));
        let label = if self.mix != Mix::Broad && self.chance(70) {
            0
        } else {
            self.scaled_below(3).into()
        };
        Ok(match self.weighted(&VERBS) {
            Verb::LinkUp => Action::LinkUp(any.client, any.server),
            Verb::LinkDown => {
                let (a, b) = self
                    .aimed(state.links(), 80)
                    .unwrap_or((any.client, any.server));
                Action::LinkDown(a, b)
            }
            Verb::ServiceUp => Action::ServiceUp(any.server, any.port),
            Verb::ServiceDown => Action::ServiceDown(server, port),
            Verb::Deny => {
                let flow = self.aimed(state.flows(), 30).unwrap_or(any);
                Action::Deny(self.block(flow))
            }
            Verb::Allow => {
                let rules: Vec<_> = Network::facts(state)
                    .into_iter()
                    .filter_map(as_block)
                    .collect();
                Action::Allow(
                    self.aimed(rules.into_iter(), 80)
                        .unwrap_or_else(|| self.block(any)),
                )
            }
            Verb::Connect => Action::Connect(Flow {
                server,
                port,
                ..any
            }),
            Verb::Close => Action::Close(open),
            Verb::Send => Action::Send(open, label),
            Verb::Fetch => Action::Fetch(open, label),
            Verb::Advance => Action::Advance,
        })
    }
}

impl Random {
    /// Something that exists, `percent` times in 100. The direct mix never aims.
    fn aimed<T>(&mut self, existing: impl ExactSizeIterator<Item = T>, percent: u8) -> Option<T> {
        if self.mix != Mix::Direct && self.chance(percent) {
            self.rng.choice(existing)
        } else {
            None
        }
    }

    fn any_flow(&mut self, state: &State) -> Flow {
        let hosts = state.hosts() as HostId;
        let client = self.rng.u16(..hosts);
        Flow {
            client,
            server: (client + self.rng.u16(1..hosts.max(2))) % hosts,
            port: self.port(),
        }
    }

    fn block(
        &mut self,
        Flow {
            client,
            server,
            port,
        }: Flow,
    ) -> Block {
        Block {
            client,
            server,
            port: self.chance(50).then_some(port),
        }
    }

    fn port(&mut self) -> Port {
        8000 + Port::from(self.scaled_below(2))
    }
}

fn as_block(fact: Fact) -> Option<Block> {
    if let Fact::Block(block) = fact {
        Some(block)
    } else {
        None
    }
}
