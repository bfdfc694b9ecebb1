//! A plan that is accepted reads back as the same steps.

#![no_main]

use verisim_intent::Plan;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(plan) = Plan::parse(text) else { return };
    assert_eq!(
        Plan::parse(&serde_json::to_string(&plan).unwrap())
            .unwrap()
            .steps(),
        plan.steps()
    );
});
