//! Shows how work fared against the goal's contracts.

use verisim_runtime::Attestation;

use super::terminal::{BAD, GOOD, PLAIN, STRONG, Screen};

pub(crate) fn results(screen: &mut Screen, attestation: &Attestation) {
    let judgement = attestation.judgement();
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
