//! A real network, and what each action does to it.

use verisim_world::network::{Action, Delta, Edit, Fact, Flow, Label, Network, Reply, State};
use verisim_world::{Error, World};

use super::built::Built;
use super::hosts::Role;
use super::tcp::Connection;

/// A consultation often jumps to a new state, so only what an action touches is brought up to date.
#[derive(Debug)]
pub(super) struct Lab {
    pub(super) built: Built,
    /// The state that the real network stands for.
    pub(super) state: State,
}

impl Lab {
    pub(super) fn start() -> Result<Self, Error> {
        Ok(Self {
            built: Built::start()?,
            state: State::new(0, [])?,
        })
    }

    pub(super) fn perform(&mut self, action: Action) -> Result<Delta, Error> {
        let edits: Vec<_> = match action {
            Action::Connect(flow) => return self.connect(flow),
            Action::Close(flow) | Action::Send(flow, _) | Action::Fetch(flow, _)
                if !self.state.has(Fact::Flow(flow)) =>
            {
                return Ok(Delta::new(Reply::NotConnected));
            }
            Action::Send(flow, label) => return self.copy(flow, label, Role::Client),
            Action::Fetch(flow, label) => return self.copy(flow, label, Role::Server),
            Action::Advance => self.broken_flows()?,
            Action::LinkUp(..) | Action::ServiceUp(..) | Action::Deny(_) => {
                action.subject().map(Edit::Add).into_iter().collect()
            }
            Action::LinkDown(..)
            | Action::ServiceDown(..)
            | Action::Allow(_)
            | Action::Close(_) => action.subject().map(Edit::Remove).into_iter().collect(),
        };
        self.make(edits)
    }

    /// Builds whatever no action has touched, and then reads it all back.
    pub(super) fn look(&mut self) -> Result<State, Error> {
        self.state
            .flows()
            .try_for_each(|flow| self.built.force_open(flow))?;
        let mut facts = Network::facts(&self.state);
        self.update(self.built.facts().into_iter().chain(facts.clone()))?;
        facts.retain(|fact| matches!(fact, Fact::Holds(..)));
        State::new(
            self.state.hosts(),
            facts.into_iter().chain(self.built.read()?),
        )
    }

    /// Makes the edits, and gives those that change the state.
    fn make(&mut self, edits: impl IntoIterator<Item = Edit>) -> Result<Delta, Error> {
        let edits: Vec<_> = edits.into_iter().collect();
        self.built.make(edits.iter().copied())?;
        let mut delta = Delta::default();
        delta.extend(
            edits
                .into_iter()
                .filter(|&edit| self.state.is_changed_by(edit)),
        );
        Network::apply(&mut self.state, &delta)?;
        Ok(delta)
    }

    /// Makes each fact so on the real network if, and only if, it is so in the state.
    fn update(&mut self, facts: impl IntoIterator<Item = Fact>) -> Result<(), Error> {
        let edit = |fact| {
            if self.state.has(fact) {
                Edit::Add(fact)
            } else {
                Edit::Remove(fact)
            }
        };
        self.built.make(facts.into_iter().map(edit))
    }

    fn connect(&mut self, flow: Flow) -> Result<Delta, Error> {
        match self.dial(flow)? {
            Ok(connection) => {
                self.built.connections.entry(flow).or_insert(connection);
                self.make([Edit::Add(Fact::Flow(flow))])
            }
            Err(reply) => Ok(Delta::new(reply)),
        }
    }

    fn copy(&mut self, flow: Flow, label: Label, role: Role) -> Result<Delta, Error> {
        let (sender, receiver) = if matches!(role, Role::Client) {
            (flow.client, flow.server)
        } else {
            (flow.server, flow.client)
        };
        if !self.state.has(Fact::Holds(sender, label)) {
            return Ok(Delta::new(Reply::NoData));
        }
        self.built.force_open(flow)?;
        // TCP would keep what cannot be delivered now, and deliver it during some later step.
        if let Some(obstacle) = self.obstacle(flow)? {
            return Ok(Delta::new(obstacle));
        }
        let connection = self
            .built
            .connections
            .get(&flow)
            .ok_or_else(|| Error::backend("a connection is lost"))?;
        let received = connection.carry(label, role)?;
        self.make([Edit::Add(Fact::Holds(receiver, received))])
    }

    /// Stands for TCP's keep-alive, which takes seconds at the least.
    fn broken_flows(&mut self) -> Result<Vec<Edit>, Error> {
        let mut edits = Vec::new();
        for flow in self.state.flows().collect::<Vec<_>>() {
            edits.extend(self.obstacle(flow)?.map(|_| Edit::Remove(Fact::Flow(flow))));
        }
        Ok(edits)
    }

    /// Sends a probe along the flow's way. A refusal, too, shows that packets get there and back.
    fn obstacle(&mut self, flow: Flow) -> Result<Option<Reply>, Error> {
        Ok(self
            .dial(flow)?
            .err()
            .filter(|&reply| reply != Reply::Refused))
    }

    /// Packets meet the links of their route, their server's listener, and every rule at either end.
    fn dial(&mut self, flow: Flow) -> Result<Result<Connection, Reply>, Error> {
        let route = self.state.route(flow.client, flow.server);
        let links = route
            .iter()
            .flat_map(|route| route.windows(2))
            .map(|pair| Fact::link(pair[0], pair[1]));
        let blocks = self.state.blocks().chain(self.built.blocks());
        let blocks = blocks
            .filter(|block| [flow.client, flow.server].contains(&block.server))
            .map(Fact::Block);
        let met: Vec<_> = links
            .chain(blocks)
            .chain([Fact::Service(flow.server, flow.port)])
            .collect();
        self.update(met)?;
        self.built.dial(flow, route.as_deref())
    }
}
