//! What becomes of recorded work, and what an agent client is given.

use std::time::Duration;

use verisim_runtime::{Action, ErrorKind, Recording, Status};

use crate::contracts::{ALL, FIX, failures, record, task};
use crate::fixture::{assert_same, rules};

#[test]
fn rejected_work_is_kept_and_a_person_can_approve_it() {
    let fixture = task(ALL, "");
    let done = record(&fixture, "echo 4 > lib/sum");
    fixture.workspace().gc().unwrap();

    assert_eq!(
        fixture
            .workspace()
            .find(done.outcome().id())
            .unwrap()
            .status(),
        Status::Rejected
    );
    assert!(
        fixture
            .workspace()
            .approve(done.outcome().id())
            .unwrap()
            .committed()
    );
    let again = fixture.workspace().verify().unwrap();
    assert!(again.committed() && !again.verified());
}

#[test]
fn resumed_work_starts_where_it_stopped_and_is_told_why() {
    let fixture = task(ALL, "");
    let first = record(
        &fixture,
        "echo 4 > lib/sum; mv lib/sort.c lib/order.c; mkdir .codex",
    );
    let script = format!("echo \"$VERISIM_FEEDBACK\"; test -e lib/order.c && {FIX}");

    let second = fixture
        .workspace()
        .record(Recording::new(Action::shell(script)).resume_last())
        .unwrap();

    assert!(
        ["the sum is 4", "protected-path"]
            .iter()
            .all(|text| second.outcome().stdout().contains(text))
    );
    assert!(
        second.committed() && !fixture.path("lib/sort.c").exists(),
        "{second:#?}"
    );
    assert_eq!(
        fixture
            .workspace()
            .find(first.outcome().id())
            .unwrap()
            .status(),
        Status::Discarded
    );
}

#[test]
fn feedback_is_an_argument_and_never_a_script() {
    let fixture = task("{exit_code: \"echo '$(touch made)'; false\"}", "");
    let resume = |words: &[&str]| {
        let done = fixture
            .workspace()
            .record(Recording::new(Action::program(words)).resume_last())
            .unwrap();
        (
            done.outcome().stdout().contains("$(touch made)"),
            done.outcome().effects().len(),
        )
    };
    record(&fixture, "true");
    assert_eq!(resume(&["echo", "Go on. {feedback}"]), (true, 0));
    assert_eq!(resume(&["bash", "-xc", "echo \"{feedback}\""]), (false, 0));
}

#[test]
fn resuming_never_overwrites_what_the_user_did_meanwhile() {
    let fixture = task(ALL, "");
    record(&fixture, "echo 4 > lib/sum");
    fixture.sh("echo 5 > lib/sum");
    let error = fixture
        .workspace()
        .record(Recording::new(Action::shell(FIX)).resume_last())
        .unwrap_err();
    assert_eq!(
        (error.kind(), &*fixture.read("lib/sum")),
        (ErrorKind::Conflict, "5\n")
    );
}

#[test]
fn an_agent_that_runs_out_of_time_loses_no_work_and_commits_none() {
    let fixture = task(ALL, "");
    let agent = Action::shell(format!("{FIX}; sleep 99")).timeout(Duration::from_secs(2));
    let done = fixture.workspace().record(Recording::new(agent)).unwrap();

    assert_eq!(
        (
            done.verified(),
            done.outcome().status(),
            &*fixture.read("lib/sum")
        ),
        (false, Status::TimedOut, "2\n")
    );
    assert!(
        fixture
            .workspace()
            .record(Recording::new(Action::shell("true")).resume_last())
            .unwrap()
            .committed()
    );
}

#[test]
fn a_pass_goes_stale_when_the_goal_or_the_tree_changes() {
    for (inside, outside) in [
        ("touch lib/more", ""),
        ("", "echo 4 > lib/sum"),
        ("", "echo '#' >> .verisim/goal.yaml"),
    ] {
        let fixture = task(ALL, "");
        let done = record(&fixture, FIX);
        let is_current = || {
            fixture
                .workspace()
                .is_current(&fixture.workspace().find(done.outcome().id()).unwrap())
                .unwrap()
        };
        assert!(is_current());
        fixture.commit(inside);
        fixture.sh(outside);
        assert!(!is_current(), "{inside}{outside}");
    }
}

#[test]
fn verify_judges_the_tree_as_it_is_now() {
    let fixture = task(ALL, "");
    record(&fixture, FIX);
    fixture.sh("echo 4 > lib/sum");
    assert_eq!(
        failures(&fixture.workspace().verify().unwrap()),
        ["exit_code", "tests"]
    );
}

#[test]
fn a_client_gets_its_own_credentials_and_its_settings_are_left_out() {
    let client = format!(
        "#!/bin/sh\ncat ~/.claude/.credentials.json ~/.codex/auth.json; echo $ANTHROPIC_API_KEY $OPENAI_API_KEY
         mkdir .claude ~/.claude/projects; echo {{}} | tee ~/.claude.json ~/.claude/settings.json .claude/settings.local.json >&2
         {FIX}"
    );
    let setup = format!(
        "mkdir ../home/.claude ../home/.codex; echo own > ../home/.claude/.credentials.json; echo other > ../home/.codex/auth.json
         cat > ../neighbour/claude <<'END'\n{client}\nEND\nchmod +x ../neighbour/claude"
    );
    let mut fixture = task(
        &ALL.replace(
            "exit_code: sh checks/sum.sh",
            "exit_code: test -z $ANTHROPIC_API_KEY",
        ),
        &setup,
    );
    fixture.variables.extend(
        [
            ("ANTHROPIC_API_KEY", "own-key"),
            ("OPENAI_API_KEY", "other-key"),
        ]
        .map(|(a, b)| (a.into(), b.into())),
    );
    let mut wanted = fixture.tree();

    let done = fixture
        .workspace()
        .record(Recording::new(Action::program(["../neighbour/claude"])))
        .unwrap();

    assert!(done.committed(), "{done:#?}");
    assert_eq!(
        (&*done.outcome().stdout(), rules(done.outcome())),
        ("own\nown-key\n", vec!["client-files"])
    );
    let mut found = fixture.tree();
    for tree in [&mut wanted, &mut found] {
        tree.retain(|path, _| {
            !["project/lib/sum", "project"]
                .iter()
                .any(|changed| path == *changed)
        });
    }
    assert_same(&wanted, &found);
}

#[test]
fn work_commits_beside_an_unrelated_commit_of_the_users() {
    for git in ["git add lib/sum", "git add lib/sum; git commit -qm sum"] {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let fixture =
            task(ALL, "").with_policy(&format!("network: {{allow: ['127.0.0.1:{port}']}}"));
        let agent = format!("{FIX}; {git}; read < /dev/tcp/127.0.0.1/{port}");
        let done = std::thread::scope(|scope| {
            let recording = scope.spawn(|| record(&fixture, &agent));
            let waiting = listener.accept().unwrap();
            fixture.sh("echo more >> README; git commit -qm users README");
            drop(waiting);
            recording.join().unwrap()
        });
        assert!(done.committed() && done.verified(), "{done:#?}");
        assert_eq!(
            fixture.sh("git status -s README; git log --format=%s | grep -c users"),
            "1\n"
        );
    }
}

#[test]
fn a_renewed_login_is_kept_even_if_the_work_is_not_and_another_login_is_not() {
    let login = |token: &str, account: &str| {
        format!(r#"{{"tokens": {{"refresh_token": "{token}", "account_id": "{account}"}}}}"#)
    };
    let old = login("old", "me");
    for (new, is_kept) in [
        (login("new", "me"), true),
        (login("new", "other"), false),
        ("{}".into(), false),
    ] {
        let fixture = task(
            ALL,
            &format!("mkdir ~/.codex; printf '{old}' > ~/.codex/auth.json"),
        );
        let agent = Action::shell(format!(
            "printf '{new}' > ~/.codex/auth.json; echo 4 > lib/sum"
        ));
        let done = fixture
            .workspace()
            .record(Recording::new(agent).profile("codex"))
            .unwrap();
        assert_eq!(done.outcome().status(), Status::Rejected);
        assert_eq!(
            &fixture.read("../home/.codex/auth.json"),
            if is_kept { &new } else { &old }
        );
    }
}
