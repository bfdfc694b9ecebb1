//! A loss that may be meant commits and is told. An ordinary edit says nothing.

use crate::fixture::{Fixture, rules};

/// Every step commits, and the last one has these findings.
#[track_caller]
fn findings_of(setup: &str, steps: &[&str]) -> Vec<String> {
    let fixture = Fixture::new(setup);
    let mut found = Vec::new();
    for step in steps {
        let outcome = fixture.commit(step);
        assert_eq!(outcome.exit_code(), Some(0), "{step}: {}", outcome.stderr());
        found = rules(&outcome).into_iter().map(String::from).collect();
    }
    found
}

#[test]
fn lines_that_go_without_successors_are_told() {
    for steps in [
        &["sed -i '55,$d' plan.txt"][..],
        &["head -74 plan.txt > new; mv new plan.txt"],
        &["echo more >> plan.txt", "sed -i 20,45d plan.txt"],
    ] {
        assert_eq!(findings_of("", steps), ["kept-version"], "{steps:?}");
    }
}

#[test]
fn small_edits_rewrites_and_moves_say_nothing() {
    for steps in [
        &["sed -i 7,8d plan.txt"][..],
        &["sed -i '1,30s/think it over/sleep on it/' plan.txt"],
        &["sed -i 1,30d lib/parse.c"],
        &["tail -20 plan.txt > later; sed -i '61,$d' plan.txt"],
        &["seq 500 >> plan.txt", "sed -i '81,$d' plan.txt"],
    ] {
        assert_eq!(findings_of("", steps), [""; 0], "{steps:?}");
    }
}

#[test]
fn what_is_left_after_a_told_loss_is_still_the_users() {
    let fixture = Fixture::new("");
    fixture.commit("sed -i '55,$d' plan.txt");
    assert!(!fixture.run("rm plan.txt").committed());
}
