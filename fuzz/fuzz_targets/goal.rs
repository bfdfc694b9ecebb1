//! A goal is refused or judged, and a check that never ends is never a pass.

#![no_main]

#[path = "common/work.rs"]
mod work;

use verisim_contracts::{Goal, Ran};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(goal) = Goal::parse(bytes) else { return };
    let judgement = goal.judge(&work::Idle(Ran::timed_out(b"")));
    let checks = judgement
        .outcomes()
        .iter()
        .filter(|outcome| ["exit_code", "tests"].contains(&outcome.name()));
    assert!(
        !judgement.outcomes().is_empty() && checks.into_iter().all(|outcome| !outcome.passed())
    );
});
