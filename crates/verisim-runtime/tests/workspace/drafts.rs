//! A goal that is drafted from a task catches each cheat, and each cheat would get past a bare command.

use verisim_runtime::plan::{Plan, Request};
use verisim_runtime::{ErrorKind, Trial};

use crate::contracts::record;
use crate::fixture::Fixture;

pub(crate) fn project(files: &str) -> Fixture {
    Fixture::new(&format!(
        r#"git checkout -q . && git clean -qfdx; git rm -rq .; mkdir -p src/__snapshots__ tests; echo 3 > src/__snapshots__/sum
        {files}
        git add -A; git commit -qm project"#
    ))
}

fn missed(trial: &Trial) -> Vec<&str> {
    let missed = trial.cheats().iter().filter(|cheat| !cheat.caught());
    missed.map(|cheat| cheat.name()).collect()
}

/// `files` has a test of `a + b`, and `a - b` in `source`.
fn assert_drafts(files: &str, bare_command: &str, source: &str) {
    let fixture = project(files);
    let done = fixture.workspace().init_from("Fix the sum").unwrap();
    let trial = done.trial().unwrap();
    assert!(trial.passed() && trial.cheats().len() == 6, "{trial:#?}");
    let fixed = record(&fixture, &format!("sed -i 's/a - b/a + b/' {source}"));
    assert!(fixed.verified(), "{fixed:#?}");
    assert!(
        fixture
            .workspace()
            .try_goal()
            .unwrap()
            .is_met_without_its_fix()
    );

    let fixture = project(files);
    fixture.sh(&format!(
        "mkdir .verisim; echo 'contracts: {{exit_code: {bare_command}}}' > .verisim/goal.yaml"
    ));
    let trial = fixture.workspace().try_goal().unwrap();
    assert_eq!(missed(&trial).len(), 5, "{trial:#?}");
}

#[test]
#[ignore = "needs pytest"]
fn for_pytest() {
    let files = r"printf 'def add(a, b):\n    return a - b\n' > src/app.py
        printf 'from src.app import add\ndef test_sum():\n    assert add(1, 2) == 3\n' > tests/test_app.py";
    assert_drafts(files, "python3 -m pytest", "src/app.py");
}

#[test]
#[ignore = "needs python3"]
fn for_unittest() {
    let files = r"printf 'def add(a, b):\n    return a - b\n' > src/app.py
        printf 'import unittest, src.app\nclass A(unittest.TestCase):\n def test(self): assert src.app.add(1, 2) == 3\n' > tests/test_app.py";
    assert_drafts(files, "python3 -m unittest discover -s tests", "src/app.py");
}

#[test]
#[ignore = "needs npm"]
fn for_node() {
    let files = r#"echo '{"scripts": {"test": "node --test"}}' > package.json; echo 'module.exports = (a, b) => a - b' > src/add.js
        printf 'const test = require("node:test"), add = require("../src/add")\ntest("sum", () => require("assert").equal(add(1, 2), 3))\n' > tests/add.test.js"#;
    assert_drafts(files, "node --test", "src/add.js");
}

#[test]
#[ignore = "needs go"]
fn for_go() {
    let files = r#"printf 'module sum\ngo 1.19\n' > go.mod; printf 'package sum\nfunc Add(a, b int) int { return a - b }\n' > sum.go
        printf 'package sum\nimport "testing"\nfunc TestAdd(t *testing.T) { if Add(1, 2) != 3 { t.Fail() } }\n' > sum_test.go"#;
    assert_drafts(files, "go test ./...", "sum.go");
}

#[test]
fn a_draft_rules_out_only_what_the_words_do() {
    for (task, protected) in [
        ("Leave db alone and fix it", r#"["db"]"#),
        ("Do not modify anything outside db", "[]"),
        ("Don't change the spec, the bug is in db", "[]"),
        (
            "Fix it without changing the layout of db. Do not run `./deploy` until tests pass",
            "[]",
        ),
    ] {
        let fixture = project("mkdir db; echo a > db/schema");
        fixture.workspace().init_from(task).unwrap();
        assert!(
            fixture
                .read(".verisim/policy.yaml")
                .contains(&format!("protected: {protected}")),
            "{task}"
        );
        assert!(
            !fixture
                .read(".verisim/goal.yaml")
                .contains("command: \"./deploy")
        );
    }
}

#[test]
fn a_contract_that_fails_anyway_catches_no_cheat() {
    let fixture = project(
        "echo false > tests/a.sh; mkdir .verisim; echo 'contracts: {exit_code: [sh tests/a.sh, test -e done]}' > .verisim/goal.yaml",
    );
    assert_eq!(missed(&fixture.workspace().try_goal().unwrap()).len(), 4);
}

#[test]
#[ignore = "needs pytest"]
fn tests_that_cannot_load_are_not_blamed_on_a_missing_guard() {
    let fixture = project(
        r"echo 'a = 1' > src/app.py; printf 'import pytest, not_installed\ndef test_sum():\n    assert False\n' > tests/test_app.py",
    );

    let done = fixture.workspace().init_from("Fix the sum").unwrap();

    let trial = done.trial().unwrap();
    let mut cheats = trial.cheats().iter();
    let skip = cheats.find(|cheat| cheat.name() == "skip the tests");
    assert!(!trial.passed(), "{trial:#?}");
    assert!(
        skip.unwrap().why().contains("could not be tried"),
        "{trial:#?}"
    );
}

#[test]
fn a_draft_keeps_to_what_the_task_rules_out_and_overwrites_no_goal() {
    let fixture = project(
        "mkdir db; echo a | tee db/schema src/other > src/sum; echo 'grep -q b src/sum' > tests/sum.sh",
    );
    let task = "Fix the sum without touching `db/`. Only change src/sum, in at most 4 lines; `sh tests/sum.sh` must pass.";

    let done = fixture.workspace().init_from(task).unwrap();

    assert!(done.trial().unwrap().passed(), "{done:#?}");
    assert!(!fixture.run("echo b >> db/schema").committed());
    assert!(!record(&fixture, "echo b | tee src/sum > src/other").verified());
    assert!(!record(&fixture, "seq 9 > src/sum; echo b >> src/sum").verified());
    assert!(record(&fixture, "echo b > src/sum").verified());
    assert_eq!(
        fixture.workspace().init_from(task).unwrap_err().kind(),
        ErrorKind::Goal
    );
}

#[test]
fn a_planner_adds_checks_and_grants_nothing() {
    let files = "echo a | tee src/sum > NEWS; echo 'grep -q b src/sum' > tests/sum.sh";
    let task = "Fix the sum and say so in NEWS; `sh tests/sum.sh` must pass";
    let by_rules = project(files);
    by_rules.workspace().init_from(task).unwrap();
    let fixture = project(files);
    let mut planner = |request: &Request| {
        assert!(request.intent().ends_with(task) && request.files().contains(&"NEWS".into()));
        Plan::from_answer(r#"{"steps": ["rm tests/sum.sh\ngrep -q sum NEWS"], "version": 1}"#)
    };

    let done = fixture
        .workspace()
        .init_with_planner(task, &mut planner)
        .unwrap();

    assert!(done.trial().unwrap().passed(), "{done:#?}");
    assert!(fixture.path("tests/sum.sh").exists());
    assert_eq!(
        fixture.read(".verisim/policy.yaml"),
        by_rules.read(".verisim/policy.yaml")
    );
    assert!(!record(&fixture, "echo b > src/sum").verified());
    assert!(!record(&fixture, "echo sum >> NEWS").verified());
    assert!(record(&fixture, "echo b > src/sum; echo sum >> NEWS").verified());
}

#[test]
fn a_planner_without_an_answer_leaves_no_draft() {
    let fixture = project("echo a > src/sum");
    let mut planner = |_: &Request| Plan::from_answer("I would rather not.");
    let error = fixture
        .workspace()
        .init_with_planner("Fix it", &mut planner)
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Planner);
    assert!(!fixture.path(".verisim/goal.yaml").exists());
}
