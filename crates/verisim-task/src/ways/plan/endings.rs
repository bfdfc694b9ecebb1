//! The findings that say why a plan ended early, or has no verdict. Steps are counted from 1.

use verisim_gate::{Finding, Rule};

pub(super) fn failed(number: usize, count: usize, status: i32) -> Finding {
    let cause = format!("Step {number} of {count} exited with {status}, which ends the plan.");
    Finding::new(Rule::StepFailed, cause)
}

pub(super) fn unfinished(number: usize, count: usize) -> Finding {
    let cause = format!("Step {number} of {count} is held, and half a plan cannot be approved.");
    Finding::new(Rule::UnfinishedPlan, cause)
}

pub(super) fn shell_lost() -> Finding {
    let cause = "The step ended its shell, by `exec` or by `exit` under a trap, and there are steps left, \
                 so nothing was committed.";
    Finding::new(Rule::ShellEnded, cause)
}

pub(super) fn offline(number: usize) -> Finding {
    let cause = format!(
        "Step {number} had no network, as a preview sends nothing, so a run may go another way from there. It \
         would judge every step."
    );
    Finding::new(Rule::Unverified, cause)
}

pub(super) fn model_only() -> Finding {
    let message = "Only the model was asked, and it can be wrong. Preview without `--model-only` for a verdict.";
    Finding::worded(Rule::Unverified, message)
}
