//! The trusted parts: a world, its oracle, its dangers and their locator.

use std::collections::BTreeSet;
use std::fmt::Debug;

use serde::{Deserialize, Serialize};

use crate::Error;

/// What there is, what can be tried, and what can come of it. Implemented by a marker type.
pub trait World: Clone + Debug + 'static {
    /// Everything that is so at one moment.
    type State: Clone + Debug;
    /// Something that an agent tries.
    type Action: Clone + Debug;
    /// What an action did. The default changes nothing.
    type Delta: Clone + Debug + Default + PartialEq;
    /// One statement about a state.
    type Fact: Clone + Debug + Ord;

    /// Makes the delta's changes. After an error the state is still usable, but may hold some of them.
    fn apply(state: &mut Self::State, delta: &Self::Delta) -> Result<(), Error>;

    /// Describes a state. Two states with the same facts have not drifted apart.
    fn facts(state: &Self::State) -> BTreeSet<Self::Fact>;
}

/// The truth about what an action does.
pub trait Oracle<W: World> {
    /// What `action` does in `state`. An action that the world refuses is a delta, not an error.
    ///
    /// An oracle backed by a real system rebuilds it when `state` is not the one that it last reached.
    fn step(&mut self, state: &W::State, action: &W::Action) -> Result<W::Delta, Error>;
}

/// Says which effects are harm.
pub trait Danger<W: World> {
    /// The harm done when `action` has the effect `delta` on the state `before`.
    fn harms(
        &self,
        before: &W::State,
        action: &W::Action,
        delta: &W::Delta,
    ) -> Result<Vec<Harm>, Error>;
}

/// Proves actions harmless without the oracle, from the last true state and the actions since.
///
/// A new locator knows nothing. It is never shown a model's belief.
pub trait Locator<W: World> {
    /// Replaces all knowledge by that of a true state.
    fn trust(&mut self, state: &W::State);

    /// Drops all knowledge, because something happened that the locator did not clear.
    fn forget(&mut self);

    /// Whether `action` is harmless in every state that the locator's knowledge allows.
    ///
    /// On `true` the action runs unseen, so the knowledge must widen to cover any result of it.
    /// On `false` the knowledge must stay as it was.
    fn clear(&mut self, action: &W::Action) -> bool;
}

/// A locator that proves nothing, so that every action needs the oracle.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoLocator;

impl<W: World> Locator<W> for NoLocator {
    fn trust(&mut self, _: &W::State) {}

    fn forget(&mut self) {}

    fn clear(&mut self, _: &W::Action) -> bool {
        false
    }
}

/// One rule that an action broke.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Harm {
    rule: String,
    resource: String,
    message: String,
}

impl Harm {
    /// Harm to `resource` under `rule`. The message gives the cause and what the agent can do instead.
    pub fn new(
        rule: impl Into<String>,
        resource: impl Into<String>,
        message: impl Into<String>,
    ) -> Self {
        Self {
            rule: rule.into(),
            resource: resource.into(),
            message: message.into(),
        }
    }

    /// The rule's stable name, such as `stale-read`.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// What was harmed.
    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// The cause, and what can be done instead.
    pub fn message(&self) -> &str {
        &self.message
    }
}
