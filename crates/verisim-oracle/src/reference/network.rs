//! What actions do to a network.

use verisim_world::network::{
    Action, Delta, Edit, Fact, Flow, HostId, Label, Network, Reply, Routes, State,
};
use verisim_world::{Error, Oracle};

use super::Reference;

impl Oracle<Network> for Reference {
    fn step(&mut self, state: &State, action: &Action) -> Result<Delta, Error> {
        state.check(action)?;
        Ok(match *action {
            Action::LinkUp(a, b) => set(state, Fact::link(a, b), true),
            Action::LinkDown(a, b) => set(state, Fact::link(a, b), false),
            Action::ServiceUp(host, port) => set(state, Fact::Service(host, port), true),
            Action::ServiceDown(host, port) => set(state, Fact::Service(host, port), false),
            Action::Deny(block) => set(state, Fact::Block(block), true),
            Action::Allow(block) => set(state, Fact::Block(block), false),
            Action::Connect(flow) => connect(state, flow),
            Action::Close(flow) if !state.has(Fact::Flow(flow)) => Delta::new(Reply::NotConnected),
            Action::Close(flow) => set(state, Fact::Flow(flow), false),
            Action::Send(flow, label) => copy(state, flow, label, flow.client, flow.server),
            Action::Fetch(flow, label) => copy(state, flow, label, flow.server, flow.client),
            Action::Advance => close_broken_flows(state),
        })
    }
}

fn set(state: &State, fact: Fact, present: bool) -> Delta {
    match (state.has(fact), present) {
        (false, true) => Delta::default().with(Edit::Add(fact)),
        (true, false) => Delta::default().with(Edit::Remove(fact)),
        _ => Delta::default(),
    }
}

fn copy(state: &State, flow: Flow, label: Label, sender: HostId, receiver: HostId) -> Delta {
    if !state.has(Fact::Flow(flow)) {
        Delta::new(Reply::NotConnected)
    } else if !state.has(Fact::Holds(sender, label)) {
        Delta::new(Reply::NoData)
    } else {
        let copied = || set(state, Fact::Holds(receiver, label), true);
        obstacle(state, &Routes::of(state), flow).map_or_else(copied, Delta::new)
    }
}

/// Only a new connection needs the service: an accepted one outlives its listener.
fn connect(state: &State, flow: Flow) -> Delta {
    match obstacle(state, &Routes::of(state), flow) {
        Some(reply) => Delta::new(reply),
        None if state.has(Fact::Service(flow.server, flow.port)) => {
            set(state, Fact::Flow(flow), true)
        }
        None => Delta::new(Reply::Refused),
    }
}

fn close_broken_flows(state: &State) -> Delta {
    let routes = Routes::of(state);
    let broken = state
        .flows()
        .filter(|&flow| obstacle(state, &routes, flow).is_some());
    broken.fold(Delta::default(), |delta, flow| {
        delta.with(Edit::Remove(Fact::Flow(flow)))
    })
}

/// The first thing that a packet meets on its way.
fn obstacle(state: &State, routes: &Routes, flow: Flow) -> Option<Reply> {
    if !routes.join(flow.client, flow.server) {
        Some(Reply::Unreachable)
    } else if state.filters(flow) {
        Some(Reply::Filtered)
    } else {
        None
    }
}
