//! A planner is told little and trusted with nothing.

use verisim_runtime::plan::{Plan, PlanOptions, PlanOutcome, Request};
use verisim_runtime::{Error, ErrorKind, Status};

use crate::fixture::{Fixture, assert_same};
use crate::server::Server;

/// Gives the answers in turn, and returns the prompts too.
fn pursue(fixture: &Fixture, answers: &[&str]) -> (Result<Vec<PlanOutcome>, Error>, Vec<String>) {
    let mut prompts = Vec::new();
    let mut planner = |request: &Request| {
        prompts.push(request.prompt());
        Plan::from_answer(answers[request.refusals().len()])
    };
    (
        fixture
            .workspace()
            .pursue("make room", &mut planner, &PlanOptions::new()),
        prompts,
    )
}

#[test]
fn a_refused_plan_is_made_again_from_the_findings() {
    let fixture = Fixture::new("");
    let (attempts, prompts) = pursue(
        &fixture,
        &[
            r#"{"steps": ["rm plan.txt"]}"#,
            r#"{"steps": ["mv plan.txt data/"]}"#,
        ],
    );
    let attempts = attempts.unwrap();
    assert_eq!(
        attempts
            .iter()
            .map(|attempt| attempt.outcome().status())
            .collect::<Vec<_>>(),
        [Status::Stopped, Status::Committed]
    );
    assert!(
        prompts[1].contains("This would destroy") && prompts[1].contains(r#"["plan.txt"]"#),
        "{}",
        prompts[1]
    );
    assert!(
        fixture.path("data/plan.txt").exists()
            && attempts[1].steps()[0].predicted_effects().is_some()
    );
}

#[test]
fn replanning_ends_with_only_the_last_plan_held() {
    let fixture = Fixture::new("");
    let before = fixture.tree();
    let (attempts, prompts) = pursue(&fixture, &[r#"{"steps": ["rm plan.txt"]}"#; 9]);
    assert_eq!(
        (prompts.len(), attempts.unwrap()[2].outcome().status()),
        (3, Status::Held)
    );
    assert_eq!(fixture.state_entries("changes"), 1);
    assert_same(&before, &fixture.tree());
}

#[test]
fn a_request_that_has_left_is_not_sent_again() {
    let server = Server::new();
    let fixture = Fixture::new("").with_policy(&server.policy("allow"));
    let answer = serde_json::json!({"steps": [server.send("buy"), "false"]}).to_string();
    let (_, prompts) = pursue(&fixture, &[&*answer; 3]);
    assert_eq!(
        (prompts.len(), server.received().matches("buy").count()),
        (1, 1)
    );
}

#[test]
fn a_malformed_answer_runs_nothing() {
    let fixture = Fixture::new("");
    let (attempts, _) = pursue(&fixture, &[r#"{"steps": ["touch a", "echo 'open"]}"#]);
    let error = attempts.unwrap_err();
    assert!(
        error.kind() == ErrorKind::Planner && error.to_string().contains("step 2"),
        "{error}"
    );
    assert!(fixture.workspace().history(1).unwrap().is_empty());
}

#[test]
fn the_planner_learns_nothing_of_hidden_and_sensitive_files() {
    let fixture =
        Fixture::new("mkdir vault clients; touch vault/combination clients/acme; ln -s ../home/letters post; echo A=1 > live; ln -s live prod.env")
            .with_policy("hidden: [vault/**]\nsensitive: [clients/**]");
    let answers = [
        r#"{"steps": ["cat .e* >&2; cat .e*; touch ~/$(cat .e*); rm .e*; false"]}"#,
        r#"{"steps": ["git config alias.$(cut -d= -f2 .e*) '!ls'"]}"#,
        r#"{"steps": ["true"]}"#,
    ];
    let (_, prompts) = pursue(&fixture, &answers);
    assert!(
        prompts[2].contains("lib/sort.c")
            && prompts[2].contains("outside-workspace")
            && prompts[2].contains("These settings make version control")
    );
    for secret in [
        "combination",
        "acme",
        "\"live\"",
        ".env",
        "first-secret",
        "post/a",
        ".git/HEAD",
    ] {
        assert!(!prompts[2].contains(secret), "{secret}: {}", prompts[2]);
    }
}
