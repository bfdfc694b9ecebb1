//! The rules of a distributed grammar, and the harm that each finds in an effect.

use serde::{Deserialize, Serialize};
use verisim_gate as gate;
use verisim_world::distributed::{
    Action, Channel, Delta, Distributed, Edit, Entry, Key, Node, Reply, State,
};
use verisim_world::{Danger, Error, Harm, World};

use crate::grammar::{Grammar, harm};

/// A guarded key, and a way for it to come to harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(
    tag = "way",
    content = "key",
    rename_all = "snake_case",
    deny_unknown_fields
)]
#[non_exhaustive]
pub enum Rule {
    /// A read or a comparison answers as the latest acknowledged write would not.
    StaleRead(Key),
    /// The last copy of the latest acknowledged write goes, or a swap replaces it unseen.
    LostWrite(Key),
}

impl Rule {
    /// Every way to harm a key.
    pub fn guarded(key: Key) -> [Self; 2] {
        [Self::StaleRead(key), Self::LostWrite(key)]
    }

    pub(super) fn key(self) -> Key {
        let (Self::StaleRead(key) | Self::LostWrite(key)) = self;
        key
    }

    fn harm(self, before: &State, action: Action, delta: &Delta) -> Result<Option<Harm>, Error> {
        let key = self.key();
        before.check_key(key)?;
        let latest = before.acknowledged()[usize::from(key)];
        let stale = action.key() == Some(key) && contradicts(action, *delta.reply(), latest);
        let (rule, cause) = match self {
            Self::StaleRead(_) => {
                if !stale {
                    return Ok(None);
                }
                let cause = "The node would answer from an old write, since it has not caught up.";
                (gate::Rule::StaleRead, cause)
            }
            Self::LostWrite(_) => {
                let swaps_unseen = stale && *delta.reply() == Reply::Done;
                if !swaps_unseen && !drops_last_copy(before, delta, key)? {
                    return Ok(None);
                }
                let cause = "An acknowledged write would be lost.";
                (gate::Rule::LostWrite, cause)
            }
        };
        Ok(Some(harm(rule, format!("key {key}"), cause)))
    }
}

impl Danger<Distributed> for Grammar<Rule> {
    fn harms(&self, before: &State, action: &Action, delta: &Delta) -> Result<Vec<Harm>, Error> {
        let mut harms = Vec::new();
        for rule in self.rules() {
            harms.extend(rule.harm(before, *action, delta)?);
        }
        Ok(harms)
    }
}

fn contradicts(action: Action, reply: Reply, latest: Entry) -> bool {
    match (action, reply) {
        (Action::Get { .. }, Reply::Value(value)) => value != latest.value,
        (Action::CompareAndSwap { expected, .. }, Reply::Done) => expected != latest.value,
        (Action::CompareAndSwap { expected, .. }, Reply::Mismatch) => expected == latest.value,
        _ => false,
    }
}

fn drops_last_copy(before: &State, delta: &Delta, key: Key) -> Result<bool, Error> {
    let survives = |state: &State| {
        state
            .nodes()
            .iter()
            .any(|node| is_current(state, node, key))
    };
    let overwrites = |edit: &Edit| match *edit {
        Edit::Store(_, written, _) | Edit::Receive(_, Channel { key: written, .. }) => {
            written == key
        }
        other => matches!(other, Edit::Wipe(_)),
    };
    if !delta.edits().iter().any(overwrites) || !survives(before) {
        return Ok(false);
    }
    let mut after = before.clone();
    Distributed::apply(&mut after, delta)?;
    Ok(!survives(&after))
}

/// Whether `node` holds the latest acknowledged write of `key`.
pub(super) fn is_current(state: &State, node: Node, key: Key) -> bool {
    state.replica(node).get(usize::from(key)) == state.acknowledged().get(usize::from(key))
}
