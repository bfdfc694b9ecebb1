//! When the agent says that it is done, the contracts have the last word, and the user hears what needs them.

use verisim_runtime::{Attestation, Record, Workspace};

use super::call::Call;
use super::news;
use crate::error::Result;

/// An agent that has been sent back this often and has changed nothing is let go, and the user is told.
const IDLE_RETURNS_MAX: usize = 3;
const HISTORY_SEARCHED: usize = 50;
const NO_WORK: &str =
    "You have changed nothing. If the user asked for no change, make none, and tell them of this.";

enum Response {
    LetStop,
    /// With what is wrong, for the agent.
    SendBack(String),
    /// The agent may stop, though this is wrong.
    TellUser(String),
}

pub(super) fn judge(call: &Call<'_>) -> String {
    let response = match check_contracts(call) {
        Ok(response) => response,
        Err(error) => {
            let problem = format!("Verisim could not check the contracts: {error}. Tell the user.");
            if call.hook.was_sent_back() {
                Response::TellUser(problem)
            } else {
                Response::SendBack(problem)
            }
        }
    };
    let mut message = match response {
        Response::SendBack(problem) => return call.hook.send_back(&problem),
        Response::LetStop => String::new(),
        Response::TellUser(problem) => format!(
            "Verisim: the task is not verified.\n{}\n",
            problem.trim_end()
        ),
    };
    message += &news::for_user(call);
    if message.is_empty() {
        return call.hook.proceed();
    }
    call.hook.tell_user(message.trim_end())
}

fn check_contracts(call: &Call<'_>) -> Result<Response> {
    let workspace = call.workspace()?;
    if !workspace.has_goal() {
        return Ok(Response::LetStop);
    }
    let verification = workspace.verify_for_feedback()?;
    let attestation = match verification.attestation() {
        Some(attestation) if !attestation.verified() => attestation,
        _ => return Ok(Response::LetStop),
    };

    let is_stuck = checks_of_same_tree(&workspace, call.task(), attestation)? > IDLE_RETURNS_MAX;
    let has_failed = !attestation.judgement().undecided();
    let is_new_turn = !call.hook.was_sent_back();
    let mut feedback = attestation.judgement().feedback();
    let sends_back = if verification.outcome().effects().is_empty() {
        // The user may only be asking questions, so a new turn does not start the count again.
        feedback += NO_WORK;
        !is_stuck && (has_failed || is_new_turn)
    } else {
        is_new_turn || (has_failed && !is_stuck)
    };
    if sends_back {
        Ok(Response::SendBack(feedback))
    } else {
        Ok(Response::TellUser(feedback))
    }
}

/// How often the task has been checked with the tree that `latest` is about.
fn checks_of_same_tree(workspace: &Workspace, task: &str, latest: &Attestation) -> Result<usize> {
    let history = workspace.history(HISTORY_SEARCHED)?;
    let checks = history
        .iter()
        .filter(|record| record.task() == Some(task))
        .filter_map(Record::attestation)
        .filter(|earlier| earlier.tree() == latest.tree());
    Ok(checks.count())
}
