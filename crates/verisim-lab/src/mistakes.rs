//! Which parts of which actions' deltas a model gets wrong.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;
use verisim_world::Error;

use crate::{BuiltIn, Result};

/// How often one part was wrong for one kind of action.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Mistake {
    /// The kind of action, such as `put`.
    pub action: String,
    /// `reply`, a kind of edit that was missed or invented, or `answer` if there was no usable one.
    pub field: String,
    /// The number of steps. A step may be wrong in several fields.
    pub steps: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Tally(BTreeMap<(String, String), usize>);

impl Tally {
    pub(crate) fn add<W: BuiltIn>(
        &mut self,
        action: &W::Action,
        truth: &W::Delta,
        guess: Option<&W::Delta>,
    ) -> Result<()> {
        let action = variant_name(W::verb(action))?;
        for field in wrong_fields::<W>(truth, guess)? {
            *self.0.entry((action.clone(), field)).or_default() += 1;
        }
        Ok(())
    }

    pub(crate) fn commonest_first(self) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        for ((action, field), steps) in self.0 {
            mistakes.push(Mistake {
                action,
                field,
                steps,
            });
        }
        mistakes.sort_by_key(|mistake| Reverse(mistake.steps));
        mistakes
    }
}

fn wrong_fields<W: BuiltIn>(
    truth: &W::Delta,
    guess: Option<&W::Delta>,
) -> Result<BTreeSet<String>> {
    let Some(guess) = guess else {
        return Ok(BTreeSet::from(["answer".to_owned()]));
    };
    let mut fields = BTreeSet::new();
    if guess.reply() != truth.reply() {
        fields.insert("reply".to_owned());
    }
    let true_edits = BTreeSet::from_iter(truth.edits());
    let guessed_edits = BTreeSet::from_iter(guess.edits());
    for edit in true_edits.symmetric_difference(&guessed_edits) {
        fields.insert(variant_name(edit)?);
    }
    Ok(fields)
}

/// What JSON calls an enum's variant: a string by itself, or an object's only key.
fn variant_name(variant: &impl Serialize) -> Result<String> {
    match serde_json::to_value(variant).map_err(Error::backend)? {
        Value::String(name) => Ok(name),
        Value::Object(object) => Ok(object.keys().next().cloned().unwrap_or_default()),
        other => Ok(other.to_string()),
    }
}
