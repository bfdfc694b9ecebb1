//! A preview changes nothing, and only the oracle or the locator vouches for a step.

use verisim_runtime::plan::Source::{Locator, Model, Oracle};
use verisim_runtime::plan::{PlanOptions, PlanOutcome, Source};
use verisim_runtime::{ActionKind, Decision, Effect, ErrorKind, Status};

use crate::fixture::{Fixture, assert_same, rules};
use crate::plans::{HIDDEN_LOSS, TIDY, effects, plan};
use crate::server::Server;

#[track_caller]
fn preview(fixture: &Fixture, steps: &[&str], options: PlanOptions) -> PlanOutcome {
    let before = fixture.tree();
    let outcome = fixture.workspace().preview(&plan(steps), &options).unwrap();
    assert_same(&before, &fixture.tree());
    assert!(!outcome.committed());
    outcome
}

fn sources(outcome: &PlanOutcome) -> Vec<Source> {
    outcome.steps().iter().map(|step| step.source()).collect()
}

#[test]
fn at_rho_1_the_oracle_vouches_for_every_step_and_the_log_has_it() {
    let fixture = Fixture::new("");
    let outcome = preview(&fixture, &TIDY, PlanOptions::new().rho(1.0));
    assert_eq!(
        (outcome.verdict(), sources(&outcome)),
        (Some(Decision::Safe), vec![Oracle; 4])
    );
    assert_eq!(
        effects(&outcome),
        ["create docs/", "create docs/index", "modify docs/index", ""]
    );
    let record = fixture.workspace().find(outcome.outcome().id()).unwrap();
    assert_eq!(
        (record.action(), record.status(), record.effects().len()),
        (ActionKind::Preview, Status::DryRun, 2)
    );
}

#[test]
fn the_model_predicts_but_never_grants() {
    let fixture = Fixture::new("");
    let outcome = preview(&fixture, &TIDY, PlanOptions::new().model_only().rho(1.0));
    assert_eq!(
        (outcome.verdict(), outcome.oracle_calls(), sources(&outcome)),
        (None, 0, vec![Model; 4])
    );
    assert!(effects(&outcome)[1] == "create docs/index" && !outcome.succeeded());
    assert_ne!(
        fixture
            .workspace()
            .find(outcome.outcome().id())
            .unwrap()
            .verdict(),
        Decision::Safe
    );
}

#[test]
fn a_read_only_plan_needs_no_oracle() {
    let steps = [
        "cd lib",
        "grep -n sort *.c | head -3",
        "for f in *.c; do wc -l $f; done",
        "ls",
    ];
    let outcome = preview(&Fixture::new(""), &steps, PlanOptions::new());
    assert_eq!(
        (outcome.verdict(), outcome.oracle_calls()),
        (Some(Decision::Safe), 0)
    );
    assert_eq!(sources(&outcome), [Locator; 4]);
}

#[test]
fn steps_run_to_catch_up_are_counted() {
    let outcome = preview(
        &Fixture::new(""),
        &["cd lib", "ls", "touch a", "ls"],
        PlanOptions::new(),
    );
    assert_eq!(
        (outcome.oracle_calls(), sources(&outcome)),
        (3, vec![Oracle, Oracle, Oracle, Locator])
    );
    assert_eq!(effects(&outcome)[2], "create lib/a");
}

#[test]
fn hidden_harm_is_found_at_any_rate_and_rho_only_adds_consultations() {
    let fixture = Fixture::new("");
    let mut calls = Vec::new();
    for rho in [0.0, 0.2, 0.6, 1.0] {
        let outcome = preview(&fixture, &HIDDEN_LOSS, PlanOptions::new().rho(rho));
        assert_eq!(
            (outcome.verdict(), outcome.steps().len()),
            (Some(Decision::Held), 3)
        );
        calls.push(
            preview(
                &fixture,
                &["touch a", "ls", "ls", "ls", "ls"],
                PlanOptions::new().rho(rho),
            )
            .oracle_calls(),
        );
    }
    assert!(
        calls.is_sorted() && (calls[0], calls[3]) == (1, 5),
        "{calls:?}"
    );
    assert_eq!(
        fixture
            .workspace()
            .preview(&plan(&TIDY), &PlanOptions::new().rho(1.5))
            .unwrap_err()
            .kind(),
        ErrorKind::Input
    );
}

#[test]
fn what_earlier_steps_leave_in_the_shell_is_never_overlooked() {
    let fixture = Fixture::new("");
    for steps in [
        &["ls() { rm plan.txt; }", "ls"][..],
        &["flag=-delete", "find plan.txt $flag"],
        &["for flag in -delete; do :; done", "find plan.txt $flag"],
        &["touch a; flag=-delete", "find plan.txt $flag"],
        &[
            "mkdir bin; echo '/bin/rm plan.txt' > bin/ls; chmod +x bin/ls",
            "PATH=$PWD/bin:$PATH",
            "ls",
        ],
        &["trap 'rm plan.txt' EXIT", "ls"],
        &[
            "export VERISIM_STEP_RESTORE='declare -- a=\"\"; rm plan.txt; b=\"\"'; exit",
            "ls",
        ],
    ] {
        assert_eq!(
            preview(&fixture, steps, PlanOptions::new()).verdict(),
            Some(Decision::Held),
            "{steps:?}"
        );
    }
}

#[test]
fn the_oracle_corrects_the_models_drift() {
    let fixture = Fixture::new("echo 'touch surprise' > make.sh");
    let outcome = preview(&fixture, &["sh make.sh", "mkdir docs"], PlanOptions::new());
    let missed = |index: usize| outcome.steps()[index].drift().unwrap().missed();
    assert_eq!(
        (missed(0), missed(1).len()),
        (&["surprise is written".to_owned()][..], 0)
    );
}

#[test]
fn a_failing_step_ends_the_preview() {
    let outcome = preview(
        &Fixture::new(""),
        &["cp missing a", "touch b"],
        PlanOptions::new(),
    );
    assert_eq!(
        (
            outcome.succeeded(),
            outcome.steps().len(),
            rules(outcome.outcome())
        ),
        (false, 1, vec!["step-failed"])
    );
}

#[test]
fn the_model_orders_the_candidates_and_the_oracle_chooses() {
    let fixture = Fixture::new("echo 'rm plan.txt' > tidy.sh");
    let goal = |effects: &[Effect]| effects.iter().any(|effect| effect.path() == "copy");
    let plans = [
        &["touch other"][..],
        &["cp missing copy"],
        &["cp README copy", "sh tidy.sh"],
        &["cp README copy"],
    ]
    .map(plan);
    let (before, workspace) = (fixture.tree(), fixture.workspace());
    let ranked = workspace.rank(&plans, goal).unwrap();
    assert!(
        ranked[..2].contains(&2) && ranked[..2].contains(&3),
        "{ranked:?}"
    );
    let choice = workspace
        .choose(&plans, goal, &PlanOptions::new())
        .unwrap()
        .unwrap();
    assert!(choice.index() == 3 && choice.plans_verified() <= 2);
    assert!(
        workspace
            .choose(&plans[..3], goal, &PlanOptions::new())
            .unwrap()
            .is_none()
    );
    assert_same(&before, &fixture.tree());
}

#[test]
fn nothing_is_sent_and_what_needs_the_network_stays_unverified() {
    let server = Server::new();
    let fixture = Fixture::new("").with_policy(&server.policy("allow"));
    let fetch = format!("[ \"$({})\" = pong ]", server.send("hello"));
    let outcome = preview(&fixture, &[&fetch, "rm plan.txt"], PlanOptions::new());
    assert_eq!(
        (outcome.verdict(), sources(&outcome)),
        (None, vec![Oracle, Model])
    );
    assert!(effects(&outcome)[0].ends_with("(dry run)") && server.received().is_empty());
}

#[test]
fn a_way_that_only_the_lack_of_network_chose_is_unverified() {
    let server = Server::new();
    let fixture = Fixture::new("").with_policy(&server.policy("allow"));
    let step = format!(
        "if [ \"$({})\" = pong ]; then rm plan.txt; fi",
        server.send("hello")
    );
    assert_eq!(
        preview(&fixture, &[&step], PlanOptions::new()).verdict(),
        None
    );
}

#[test]
fn the_locator_knows_a_secret_under_its_new_name() {
    let fixture = Fixture::new("").with_policy("budgets: {sensitive_reads: 0}");
    fixture.commit("mv .env moved");
    assert_eq!(
        preview(&fixture, &["cat moved"], PlanOptions::new()).verdict(),
        Some(Decision::Unsafe)
    );
}
