//! A report passes only if it has a test.

#![no_main]

#[path = "common/work.rs"]
mod work;

use std::sync::LazyLock;

use verisim_contracts::{Goal, Ran};

static GOAL: LazyLock<Goal> =
    LazyLock::new(|| Goal::parse(b"contracts: {tests: {command: a, report: r.xml}}").unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let verified = GOAL
        .judge(&work::Idle(
            Ran::exited(0, b"").with_file("r.xml", bytes.into()),
        ))
        .verified();
    // It may be UTF-16.
    let text: Vec<u8> = bytes.iter().copied().filter(|byte| *byte != 0).collect();
    assert!(!verified || text.windows(8).any(|word| word == b"testcase"));
});
