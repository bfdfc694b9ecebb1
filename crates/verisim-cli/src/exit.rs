//! Exit statuses.

use verisim_runtime::plan::PlanOutcome;
use verisim_runtime::{Attestation, Decision, Outcome, Status};

pub(crate) const SUCCESS: u8 = 0;
/// A check ran, and the answer is no.
pub(crate) const CHECK_FAILED: u8 = 1;
const UNSAFE: u8 = 120;
const HELD: u8 = 121;
pub(crate) const TIMED_OUT: u8 = 124;
/// Verisim could not do its job. A mistake on the command line is one such case, since a low status could
/// be taken for the command's own.
pub(crate) const FAILED: u8 = 125;

pub(crate) const HELP: &str = "\
Exit status: the command's own if it was safe; 120 unsafe; 121 held; 124 timed out;
125 if Verisim could not do its job, in which case nothing changed.";

pub(crate) const CONTRACTS_HELP: &str = "\
Exit status: 0 if every contract holds, 1 if one fails, 125 if they could not be checked.
Where they hold and the gate stops recorded work, 120 if it is unsafe and 121 if it is held.";

pub(crate) fn of_outcome(outcome: &Outcome) -> u8 {
    match outcome.status() {
        Status::Committed | Status::Kept | Status::Interrupted | Status::Discarded => {
            own_status(outcome)
        }
        Status::Held => HELD,
        Status::Refused => UNSAFE,
        Status::TimedOut => TIMED_OUT,
        Status::DryRun | Status::Stopped => match outcome.verdict() {
            Decision::Safe => own_status(outcome),
            Decision::Held => HELD,
            Decision::Unsafe => UNSAFE,
        },
        _ => FAILED,
    }
}

pub(crate) fn of_plan(plan: &PlanOutcome) -> u8 {
    match plan.verdict() {
        Some(_) => of_outcome(plan.outcome()),
        // Only the model was asked.
        None => own_status(plan.outcome()),
    }
}

/// A contract that failed outweighs one that could not be checked.
pub(crate) fn of_contracts(attestation: &Attestation) -> u8 {
    if attestation.verified() {
        SUCCESS
    } else if attestation.judgement().undecided() {
        FAILED
    } else {
        CHECK_FAILED
    }
}

fn own_status(outcome: &Outcome) -> u8 {
    match outcome.exit_code() {
        Some(code) => code as u8,
        None => SUCCESS,
    }
}
