//! What a model is told of its call.

use serde::Serialize;
use serde_json::{Value, json};
use verisim_gate::Decision;

use crate::contracts::Verification;
use crate::error::Error;
use crate::outcome::{Outcome, Status};
use crate::ways::plan::PlanOutcome;

/// A longer list of effects is cut, and `effects_left_out` says by how much.
const LISTED_MAX: usize = 100;
const TEXT_BYTES_MAX: usize = 1 << 20;

/// The result of [`Workspace::answer`](crate::Workspace::answer).
#[derive(Clone, Debug)]
pub struct Answer {
    json: String,
    is_error: bool,
}

impl Answer {
    /// One JSON object: what the matching command prints with `--json`, or `{"error": …}`.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// Whether the call was refused, or could not be made, or a contract fails. A command that merely exits
    /// with a failure is no error.
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    pub(super) fn failure(error: &Error) -> Self {
        Self::new(
            &json!({"error": error.to_string(), "committed": false}),
            true,
        )
    }

    pub(super) fn of_outcome(outcome: &Outcome) -> Self {
        let is_safe_dry_run = outcome.status == Status::DryRun && outcome.verdict == Decision::Safe;
        Self::new(outcome, !outcome.committed() && !is_safe_dry_run)
    }

    /// Unlike a command, a file action that exits with a failure is an error.
    pub(super) fn of_file_action(outcome: &Outcome) -> Self {
        if outcome.exit_code == Some(0) {
            return Self::of_outcome(outcome);
        }
        if outcome.committed() && outcome.effects().is_empty() {
            return Self::new(
                &json!({"error": outcome.stderr().trim_end(), "committed": false}),
                true,
            );
        }
        Self::new(outcome, true)
    }

    pub(super) fn of_plan(plan: &PlanOutcome) -> Self {
        Self::new(plan, !plan.succeeded())
    }

    /// A check's own output may quote tests that the agent is not to see. The feedback leaves that out.
    pub(super) fn of_verification(done: &Verification) -> Self {
        let judgement = done
            .attestation()
            .map(|signed| signed.judgement().clone())
            .unwrap_or_default();
        let feedback = judgement.feedback();
        let contracts = judgement.without_output();
        Self::new(
            &json!({"verified": done.verified(), "contracts": contracts.outcomes(), "feedback": feedback}),
            !done.verified(),
        )
    }

    fn new(result: &impl Serialize, is_error: bool) -> Self {
        let mut value = serde_json::to_value(result).unwrap_or_default();
        shorten(&mut value);
        Self {
            json: value.to_string(),
            is_error,
        }
    }
}

fn shorten(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(shorten),
        Value::String(text) if text.len() > 2 * TEXT_BYTES_MAX => {
            text.truncate(text.floor_char_boundary(TEXT_BYTES_MAX));
            text.push_str("\n[verisim: the rest is left out]\n");
        }
        Value::Object(fields) => {
            if let Some(Value::Array(effects)) = fields.get_mut("effects")
                && effects.len() > LISTED_MAX
            {
                let left_out = effects.split_off(LISTED_MAX).len();
                fields.insert("effects_left_out".into(), left_out.into());
            }
            fields.values_mut().for_each(shorten);
        }
        _ => {}
    }
}
