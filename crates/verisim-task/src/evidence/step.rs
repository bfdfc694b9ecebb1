//! A plan's executed steps, as the log has them.

use serde::{Deserialize, Serialize};

use super::Deed;
use crate::action::Work;
use crate::{Effect, PlanStep};

/// The event's own effects are complete whatever is left out here.
const STEPS_MAX: usize = 1000;
const EFFECTS_MAX: usize = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RecordedStep {
    /// With secret-looking text redacted.
    pub(crate) command: String,
    pub(crate) directory: String,
    pub(crate) exit_code: i32,
    /// Missing if it did not run to its end, or the steps have too many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) effects: Option<Vec<Effect>>,
}

impl RecordedStep {
    /// Adds `step`, which started in `directory`, if there is room.
    pub(crate) fn add(steps: &mut Vec<Self>, step: &PlanStep, directory: String, was_judged: bool) {
        let Some(exit_code) = step.exit_code().filter(|_| steps.len() < STEPS_MAX) else {
            return;
        };
        let listed: usize = steps
            .iter()
            .filter_map(|step| step.effects.as_ref().map(Vec::len))
            .sum();
        let effects = (was_judged && listed + step.effects().len() <= EFFECTS_MAX)
            .then(|| step.effects().into());
        steps.push(Self {
            command: Deed::of(&Work::Shell(step.command().into())).text,
            directory,
            exit_code,
            effects,
        });
    }
}
