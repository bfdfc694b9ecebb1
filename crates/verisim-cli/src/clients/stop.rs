//! When the agent says that it is done, the contracts have the last word.

use serde_json::{Value, json};
use verisim_runtime::{Attestation, Record};

use super::hook::Call;
use crate::commands::Result;

/// An agent that has been sent back this often and has changed nothing is let go, and the user is told.
const IDLE_RETURNS_MAX: usize = 3;
const HISTORY_SEARCHED: usize = 50;
const NO_WORK: &str =
    "You have changed nothing. If the user asked for no change, make none, and tell them of this.";

pub(super) fn judge(call: &Call<'_>) -> Value {
    let unchecked = |error| {
        let problem = format!("Verisim could not check the contracts: {error}. Tell the user.");
        Some((problem, !call.event.stop_hook_active))
    };
    match failure(call).unwrap_or_else(unchecked) {
        None => json!({}),
        Some((problem, true)) => json!({"decision": "block", "reason": problem}),
        Some((problem, false)) => {
            json!({"systemMessage": format!("Verisim: the task is not verified.\n{problem}")})
        }
    }
}

/// The feedback, and whether to send the agent back with it.
fn failure(call: &Call<'_>) -> Result<Option<(String, bool)>> {
    let workspace = call.workspace()?;
    if !workspace.has_goal() {
        return Ok(None);
    }
    let done = workspace.verify_task()?;
    let Some(signed) = done.attestation().filter(|signed| !signed.verified()) else {
        return Ok(None);
    };
    let history = workspace.history(HISTORY_SEARCHED)?;
    let own = history
        .iter()
        .filter(|record| record.task() == Some(call.task()))
        .filter_map(Record::attestation);
    let returns = own
        .filter(|earlier| Attestation::tree(earlier) == signed.tree())
        .count();
    let (has_patience, is_decided) = (returns <= IDLE_RETURNS_MAX, !signed.judgement().undecided());
    let (feedback, is_new_turn) = (signed.judgement().feedback(), !call.event.stop_hook_active);
    Ok(Some(match done.outcome().effects() {
        [] => (
            feedback + NO_WORK,
            has_patience && (is_decided || is_new_turn),
        ),
        _ => (feedback, (has_patience && is_decided) || is_new_turn),
    }))
}
