//! A person settles what the gate has stopped.

use verisim_runtime::{Action, Decision, ErrorKind, Review, Status};

use crate::fixture::{Fixture, assert_same, rules};

#[test]
fn approval_commits_the_staged_bytes_without_a_second_run() {
    let fixture = Fixture::new("");
    let held = fixture.run("echo $RANDOM$RANDOM | tee plan.txt");
    let workspace = fixture.workspace();
    let record = workspace.find(&held.id()[..6]).unwrap();
    let shown = workspace
        .compare(&record, |_| true)
        .unwrap()
        .next()
        .unwrap();
    assert_eq!(
        (record.status(), shown.after().unwrap()),
        (Status::Held, held.stdout_bytes())
    );
    assert!(shown.before().unwrap().starts_with(b"step 1:"));

    assert!(workspace.approve(held.id()).unwrap().committed());

    assert_eq!(fixture.read("plan.txt"), held.stdout());
    assert_eq!(
        workspace.find(held.id()).unwrap().status(),
        Status::Committed
    );
    assert_eq!(
        workspace.approve(held.id()).unwrap_err().kind(),
        ErrorKind::Unavailable
    );
}

#[test]
fn staged_bytes_that_were_altered_are_not_committed() {
    let fixture = Fixture::new("");
    let held = fixture.run("echo judged > plan.txt");
    fixture.sh("echo forged > $(find ../state/changes -name plan.txt)");
    assert!(
        fixture
            .workspace()
            .approve(held.id())
            .unwrap_err()
            .to_string()
            .contains("damaged")
    );
}

#[test]
fn a_discarded_change_is_gone() {
    let fixture = Fixture::new("");
    let (before, held) = (fixture.tree(), fixture.run("rm plan.txt"));
    assert_eq!(
        fixture.workspace().discard(held.id()).unwrap().status(),
        Status::Discarded
    );
    assert!(fixture.workspace().approve(held.id()).is_err());
    assert_same(&before, &fixture.tree());
    assert_eq!(fixture.state_entries("changes"), 0);
}

#[test]
fn an_unsafe_change_cannot_be_approved_but_its_rest_can() {
    let fixture = Fixture::new("").with_policy("protected: [checks/run.sh]");
    let refused = fixture.run("rm -r checks; echo fine > new");
    let fixture = fixture.with_policy("");
    assert_eq!(
        fixture.workspace().approve(refused.id()).unwrap().verdict(),
        Decision::Unsafe
    );
    assert!(!fixture.path("new").exists());

    let fixture = fixture.with_policy("protected: [checks/run.sh]");
    assert!(
        fixture
            .workspace()
            .approve_rest(refused.id())
            .unwrap()
            .committed()
    );
    assert!(fixture.path("new").exists() && fixture.path("checks/run.sh").exists());
}

#[test]
fn what_is_left_is_judged_anew() {
    let fixture = Fixture::new("").with_policy("protected: [checks]");
    let refused = fixture.run("mv plan.txt checks/");
    let rest = fixture
        .workspace()
        .approve_without(refused.id(), ["checks"])
        .unwrap();
    assert_eq!(
        (rest.status(), rules(&rest)),
        (Status::Held, vec!["unsaved-work"])
    );
    assert!(fixture.path("plan.txt").exists());
}

#[test]
fn the_callback_is_asked_about_held_changes_only() {
    let fixture = Fixture::new("");
    let review = |held: &verisim_runtime::Outcome| match held.findings()[0].paths()[0].as_str() {
        "plan.txt" => Review::Approve,
        ".env" => Review::Discard,
        other => panic!("asked about {other}"),
    };
    let workspace = fixture.builder().on_hold(review).open().unwrap();
    let statuses = ["touch a", "rm plan.txt", "rm .env", "touch .mcp.json"]
        .map(|script| workspace.run(Action::shell(script)).unwrap().status());
    assert_eq!(
        statuses,
        [
            Status::Committed,
            Status::Committed,
            Status::Discarded,
            Status::Refused
        ]
    );
    assert!(!fixture.path("plan.txt").exists() && fixture.path(".env").exists());
}

#[test]
fn the_history_has_refusals_and_no_secrets() {
    let fixture = Fixture::new("");
    fixture.commit("echo a > a; : API_TOKEN=abcdef0123456789abcdef");
    fixture.run("rm -rf .git");
    let history = fixture.workspace().history(9).unwrap();
    assert_eq!(
        history
            .iter()
            .map(|record| record.status())
            .collect::<Vec<_>>(),
        [Status::Held, Status::Committed]
    );
    assert!(
        history[1].command().starts_with("echo a > a") && !history[1].command().contains("abcdef")
    );
    assert_eq!(
        fixture.workspace().history_of("./a", 9).unwrap()[0].id(),
        history[1].id()
    );
}
