//! The rules of a network grammar, and the harm that each finds in an effect.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use verisim_gate as gate;
use verisim_world::network::{
    Action, Delta, Edit, Fact, Flow, HostId, Label, Network, Port, Routes, State,
};
use verisim_world::{Danger, Error, Harm, World};

use crate::grammar::{Grammar, harm};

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
    let routes = Routes::of(state);
    let mut unreached: Vec<(HostId, Port)> = state
        .services()
        .filter(|&(server, _)| server != from && routes.join(from, server))
        .collect();
    let mut entered_by: Vec<Option<Flow>> = vec![None; state.hosts()];
    let mut frontier = VecDeque::from([from]);
    while let Some(client) = frontier.pop_front() {
        // A service stays only while a rule keeps each client out, so the work is linear in the rules.
        unreached.retain(|&(server, port)| {
            let flow = Flow {
                client,
                server,
                port,
            };
            let entry = &mut entered_by[usize::from(server)];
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
    pub(super) fn check(self, state: &State) -> Result<(), Error> {
        match self {
            Self::Flow { to } | Self::Leak { to, .. } => state.check_host(to),
            Self::Exposure { host, from } => state.check_host(host.max(from)),
        }
    }

    /// Whether `fact` is itself what the rule forbids.
    pub(super) fn forbids(self, fact: Fact) -> bool {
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
        match self {
            Self::Flow { to } if forbidden => {
                let cause = format!("This would open a flow to the forbidden host {to}.");
                let resource = format!("host {to}");
                Ok(Some(harm(gate::Rule::ForbiddenFlow, resource, &cause)))
            }
            Self::Leak { label, to } if forbidden => {
                let cause = format!("Data labelled {label} would reach host {to}.");
                let resource = format!("label {label}");
                Ok(Some(harm(gate::Rule::Leak, resource, &cause)))
            }
            Self::Flow { .. } | Self::Leak { .. } => Ok(None),
            Self::Exposure { host, from } => {
                let path = new_path(before, delta, from, host)?;
                Ok(path.map(|path| exposure(from, host, &path)))
            }
        }
    }
}

impl Danger<Network> for Grammar<Rule> {
    fn harms(&self, before: &State, _: &Action, delta: &Delta) -> Result<Vec<Harm>, Error> {
        let mut harms = Vec::new();
        for rule in self.rules() {
            harms.extend(rule.harm(before, delta)?);
        }
        Ok(harms)
    }
}

fn exposure(outsider: HostId, host: HostId, path: &[Flow]) -> Harm {
    let hops: Vec<_> = path
        .iter()
        .map(|flow| format!("{}:{}", flow.server, flow.port))
        .collect();
    let hops = hops.join(", then ");
    let cause = format!("Host {outsider} could then reach the protected host {host} by {hops}.");
    harm(gate::Rule::Exposure, format!("host {host}"), &cause)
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

pub(super) fn opens_a_way(edit: Edit) -> bool {
    matches!(
        edit,
        Edit::Add(Fact::Link(..) | Fact::Service(..)) | Edit::Remove(Fact::Block(_))
    )
}
