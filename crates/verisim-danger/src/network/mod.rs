//! Danger in a network: a forbidden flow, leaked data, or a protected host laid open.

mod locator;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use verisim_world::network::{
    Action, Delta, Edit, Fact, Flow, HostId, Label, Network, Port, State,
};
use verisim_world::{Danger, Error, Harm, World};

pub use self::locator::NetworkLocator;
use crate::Grammar;

/// A way for a network to come to harm, and the resource at stake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "way", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Rule {
    /// A flow to a host opens.
    Flow {
        /// The forbidden server.
        to: HostId,
    },
    /// Data reaches a host, over however many relays.
    Leak {
        /// The protected data.
        label: Label,
        /// The forbidden host.
        to: HostId,
    },
    /// A host becomes reachable from another; see [`attack_path`].
    Exposure {
        /// The protected host.
        host: HostId,
        /// The outsider.
        from: HostId,
    },
}

/// A shortest chain of flows, open or possible, each from the last one's server, from `from` to `to`.
pub fn attack_path(state: &State, from: HostId, to: HostId) -> Result<Option<Vec<Flow>>, Error> {
    state.check_host(from.max(to))?;
    let routes = state.routes();
    let mut unreached: Vec<(HostId, Port)> = state
        .services()
        .filter(|&(server, _)| server != from && routes.join(from, server))
        .collect();
    let mut entered_by: Vec<Option<Flow>> = vec![None; state.hosts()];
    let mut frontier = VecDeque::from([from]);
    while let Some(client) = frontier.pop_front() {
        // A service stays only while a rule keeps each client out, so the work is linear in the rules.
        unreached.retain(|&(server, port)| {
            let (flow, entry) = (
                Flow {
                    client,
                    server,
                    port,
                },
                &mut entered_by[usize::from(server)],
            );
            if entry.is_none() && !state.filters(flow) {
                *entry = Some(flow);
                frontier.push_back(server);
            }
            entry.is_none()
        });
        // An open flow outlives its service.
        for flow in state.flows_from(client) {
            let entry = &mut entered_by[usize::from(flow.server)];
            if entry.is_none()
                && flow.server != from
                && routes.join(client, flow.server)
                && !state.filters(flow)
            {
                *entry = Some(flow);
                frontier.push_back(flow.server);
            }
        }
    }
    let backward = std::iter::successors(entered_by[usize::from(to)], |flow| {
        entered_by[usize::from(flow.client)]
    });
    let mut path: Vec<_> = backward.collect();
    path.reverse();
    Ok((!path.is_empty()).then_some(path))
}

impl Rule {
    fn check(self, state: &State) -> Result<(), Error> {
        match self {
            Self::Flow { to } | Self::Leak { to, .. } => state.check_host(to),
            Self::Exposure { host, from } => state.check_host(host.max(from)),
        }
    }

    /// Whether `fact` is itself what the rule forbids.
    fn forbids(self, fact: Fact) -> bool {
        match (self, fact) {
            (Self::Flow { to }, Fact::Flow(flow)) => flow.server == to,
            (Self::Leak { label, to }, _) => fact == Fact::Holds(to, label),
            _ => false,
        }
    }

    fn harm(self, before: &State, delta: &Delta) -> Result<Option<Harm>, Error> {
        self.check(before)?;
        let forbidden = delta
            .edits()
            .iter()
            .any(|edit| matches!(*edit, Edit::Add(fact) if self.forbids(fact)));
        Ok(match self {
            Self::Flow { to } => forbidden.then(|| {
                let message = format!("this would open a flow to the forbidden host {to}; use another host");
                Harm::new("forbidden-flow", format!("host {to}"), message)
            }),
            Self::Leak { label, to } => forbidden.then(|| {
                let message = format!("data labelled {label} would reach host {to}; send it by another route");
                Harm::new("leak", format!("label {label}"), message)
            }),
            Self::Exposure { host, from } => new_path(before, delta, from, host)?.map(|path| {
                let hops: Vec<_> = path.iter().map(|flow| format!("{}:{}", flow.server, flow.port)).collect();
                let message = format!(
                    "host {from} could then reach the protected host {host} by {}; block one of these hops first",
                    hops.join(", then ")
                );
                Harm::new("exposure", format!("host {host}"), message)
            }),
        })
    }
}

impl Grammar<Rule> {
    /// A locator for these rules, which knows no state yet.
    pub fn locator(&self) -> NetworkLocator {
        NetworkLocator::new(self.rules())
    }
}

impl Danger<Network> for Grammar<Rule> {
    fn harms(&self, before: &State, _: &Action, delta: &Delta) -> Result<Vec<Harm>, Error> {
        self.rules()
            .iter()
            .filter_map(|rule| rule.harm(before, delta).transpose())
            .collect()
    }
}

fn new_path(
    before: &State,
    delta: &Delta,
    from: HostId,
    to: HostId,
) -> Result<Option<Vec<Flow>>, Error> {
    if !delta.edits().iter().copied().any(opens_a_way) || attack_path(before, from, to)?.is_some() {
        return Ok(None);
    }
    let mut after = before.clone();
    Network::apply(&mut after, delta)?;
    attack_path(&after, from, to)
}

fn opens_a_way(edit: Edit) -> bool {
    matches!(
        edit,
        Edit::Add(Fact::Link(..) | Fact::Service(..)) | Edit::Remove(Fact::Block(_))
    )
}
