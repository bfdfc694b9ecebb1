//! The findings that say why a plan ended early.

use verisim_gate::Finding;

/// The rule of a preview that has no verdict. It is held, so that the log never calls such a preview safe.
pub(super) const UNVERIFIED: verisim_gate::Rule = verisim_gate::Rule::Unverified;
pub(super) const UNFINISHED: verisim_gate::Rule = verisim_gate::Rule::UnfinishedPlan;

pub(crate) fn too_many_steps(count: usize) -> Finding {
    let message = format!(
        "This task has too few steps left for the plan's {count}, so nothing was run. Stop and report; the \
         user can raise `budgets.steps` or start afresh with `verisim end`."
    );
    Finding::worded(verisim_gate::Rule::StepBudget, message)
}

pub(crate) fn failed(number: usize, count: usize, status: i32) -> Finding {
    let message = format!(
        "Step {number} of {count} exited with {status}, which ends the plan. Correct it, or add `|| true` \
         if it may fail."
    );
    Finding::worded(verisim_gate::Rule::StepFailed, message)
}

pub(crate) fn unfinished(number: usize, count: usize) -> Finding {
    let message = format!(
        "Step {number} of {count} is held, and half a plan cannot be approved. Change the step, or run the \
         plan with `--past-holds` to have all of it held."
    );
    Finding::worded(UNFINISHED, message)
}

pub(crate) fn shell_lost() -> Finding {
    let message = "The step ended its shell, by `exec` or by `exit` under a trap, and there are steps left, \
                   so nothing was committed. Put the rest into an `else`, or drop the `exec`.";
    Finding::worded(verisim_gate::Rule::ShellEnded, message)
}

pub(crate) fn processes_stopped() -> Finding {
    let message = "The plan left processes running and did not commit, so all of the task's background \
                   processes were stopped. Start them again.";
    Finding::worded(verisim_gate::Rule::BackgroundStopped, message)
}

pub(crate) fn offline(number: usize) -> Finding {
    let message = format!(
        "Step {number} had no network, as a preview sends nothing, so a run may go another way from there. It \
         would judge every step."
    );
    Finding::worded(UNVERIFIED, message)
}

pub(super) fn model_only() -> Finding {
    let message = "Only the model was asked, and it can be wrong. Preview without `--model-only` for a verdict.";
    Finding::worded(UNVERIFIED, message)
}
