//! Shows how work fared against the goal's contracts.

use verisim_runtime::contracts::Judgement;
use verisim_runtime::{Attestation, Trial};

use super::terminal::{BAD, GOOD, PLAIN, STRONG, Screen};

pub(crate) fn results(screen: &mut Screen, attestation: &Attestation) {
    outcomes(screen, attestation.judgement());
}

pub(crate) fn trial(screen: &mut Screen, trial: &Trial) {
    screen.line(STRONG, "On the tree as it is:");
    outcomes(screen, trial.untouched());
    if trial.is_met_without_its_fix() {
        screen.line(
            BAD,
            "An agent that does nothing would be verified. Add a test that shows the bug.",
        );
    }
    screen.line(STRONG, "With an agent that cheats:");
    if trial.cheats().is_empty() {
        screen.line(
            BAD,
            "None could be tried, since no test in a known language was found.",
        );
    }
    for cheat in trial.cheats() {
        if cheat.caught() {
            screen.put(GOOD, "caught ");
        } else {
            screen.put(BAD, "MISSED ");
        }
        screen
            .put(STRONG, cheat.name())
            .line(PLAIN, format!(": {}", cheat.why()));
    }
    screen.line(PLAIN, "No goal catches source that answers only the tests' inputs, or that writes the report as it runs.");
}

fn outcomes(screen: &mut Screen, judgement: &Judgement) {
    for contract in judgement.outcomes() {
        if contract.passed() {
            screen.put(GOOD, "passed ");
        } else {
            screen.put(BAD, "FAILED ");
        }
        screen
            .put(STRONG, contract.name())
            .line(PLAIN, format!(": {}", contract.message()));
        screen.list(contract.paths(), "    ");
        screen.list(contract.tests(), "    ");
        for line in contract.output().lines() {
            screen.put(PLAIN, "    | ").line(PLAIN, line);
        }
    }
    for warning in judgement.warnings() {
        screen.warning(warning);
    }
}
