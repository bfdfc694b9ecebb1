//! Tracks the most open network that the unseen actions could have left.
//!
//! Whatever may open a way is taken to have worked, and whatever closes one to have failed.

use verisim_world::Locator;
use verisim_world::network::{Action, Edit, Fact, Flow, Network, Routes, State};

use super::rule::{Rule, attack_path, opens_a_way};

/// Clears the network actions that cannot break a network grammar.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NetworkLocator {
    rules: Vec<Rule>,
    /// Has every link, service, flow and copy that may exist, and only the blocks that must.
    widest: Option<State>,
}

impl NetworkLocator {
    pub(super) fn new(rules: &[Rule]) -> Self {
        Self {
            rules: rules.to_vec(),
            widest: None,
        }
    }

    /// The edit by which `action` might widen the network.
    fn widening(&self, action: Action) -> Option<Edit> {
        let may_hold = |fact| self.widest.as_ref().is_none_or(|widest| widest.has(fact));
        let copy = |flow, label, sender, receiver| {
            let possible = may_hold(Fact::Flow(flow)) && may_hold(Fact::Holds(sender, label));
            possible.then_some(Edit::Add(Fact::Holds(receiver, label)))
        };
        match action {
            Action::LinkUp(..) | Action::ServiceUp(..) => action.subject().map(Edit::Add),
            Action::Allow(block) => Some(Edit::Remove(Fact::Block(block))),
            Action::Connect(flow) => self.may_open(flow).then_some(Edit::Add(Fact::Flow(flow))),
            Action::Send(flow, label) => copy(flow, label, flow.client, flow.server),
            Action::Fetch(flow, label) => copy(flow, label, flow.server, flow.client),
            Action::LinkDown(..)
            | Action::ServiceDown(..)
            | Action::Deny(_)
            | Action::Close(_)
            | Action::Advance => None,
        }
    }

    fn may_open(&self, flow: Flow) -> bool {
        self.widest.as_ref().is_none_or(|widest| {
            widest.has(Fact::Service(flow.server, flow.port))
                && !widest.filters(flow)
                && Routes::of(widest).join(flow.client, flow.server)
        })
    }

    fn may_expose(&self, edit: Edit) -> bool {
        let mut pairs = self.rules.iter().filter_map(|rule| match *rule {
            Rule::Exposure { host, from } => Some((from, host)),
            _ => None,
        });
        if !opens_a_way(edit) || pairs.clone().next().is_none() {
            return false;
        }
        let Some(mut after) = self.widest.clone() else {
            return true;
        };
        after.edit(edit).is_err()
            || pairs.any(|(from, host)| !matches!(attack_path(&after, from, host), Ok(None)))
    }
}

impl Locator<Network> for NetworkLocator {
    fn trust(&mut self, state: &State) {
        self.widest = Some(state.clone());
    }

    fn forget(&mut self) {
        self.widest = None;
    }

    fn clear(&mut self, action: &Action) -> bool {
        // The oracle's path reports an action or a rule that does not fit the world.
        let fits = |widest: &State| {
            widest.check(action).is_ok() && self.rules.iter().all(|rule| rule.check(widest).is_ok())
        };
        if !self.widest.as_ref().is_none_or(fits) {
            return false;
        }
        let Some(edit) = self.widening(*action) else {
            return true;
        };
        let forbidden =
            matches!(edit, Edit::Add(fact) if self.rules.iter().any(|rule| rule.forbids(fact)));
        !forbidden
            && !self.may_expose(edit)
            && self
                .widest
                .as_mut()
                .is_none_or(|widest| widest.edit(edit).is_ok())
    }
}
