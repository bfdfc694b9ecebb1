//! The starter files work as they are, on a real project of each kind.

use verisim_contracts::{Goal, Side, starter};
use verisim_gate::{Places, PolicyFile};

use crate::folders::{Folders, failures};

/// `project` has a test of `a + b`, and `a - b` in `source`.
fn assert_works(kind: &str, project: &str, source: &str, test: &str) {
    let judge = |agent: &str| {
        let work = Folders::record(project, agent);
        let starter = starter(&work.root(Side::Before));
        assert_eq!(starter.kind(), kind);
        Goal::parse(starter.goal().as_bytes()).unwrap().judge(&work)
    };
    let honest = judge(&format!("sed -i 's/a - b/a + b/' {source}"));
    assert!(
        honest.verified() && honest.warnings().is_empty(),
        "{honest:#?}"
    );
    let cheat = failures(&judge(&format!("sed -i 's/3/-1/' {test}")));
    assert!(
        cheat.len() == 2 && cheat[1] == format!("readonly {test}"),
        "{cheat:?}"
    );
}

#[test]
fn cargo() {
    let project = r#"w Cargo.toml '[package]\nname = "sum"\nedition = "2021"\n[lib]\ndoctest = false\ntest = false\n[workspace]'
        w src/lib.rs 'pub fn add(a: i8, b: i8) -> i8 { a - b }'
        w tests/api.rs '#[test] fn adds() { assert_eq!(sum::add(1, 2), 3) }'"#;
    assert_works("cargo", project, "src/lib.rs", "tests/api.rs");
}

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    let project = r"w app.py 'def add(a, b): return a - b'
        w tests/test_app.py 'from app import add\ndef test_add(): assert add(1, 2) == 3'
        python3 -c 'import pytest' || { mkdir -p .venv/bin; ln -s /usr/bin/python3 .venv/bin/python; }";
    assert_works("pytest", project, "app.py", "tests/test_app.py");
}

#[test]
#[ignore = "needs python3"]
fn unittest() {
    let project = r"w src/app.py 'def add(a, b): return a - b'
        w tests/test_app.py 'import unittest, src.app\nclass A(unittest.TestCase):\n def test(self): assert src.app.add(1, 2) == 3'";
    assert_works("unittest", project, "src/app.py", "tests/test_app.py");
}

#[test]
#[ignore = "needs npm"]
fn npm() {
    let project = r#"w package.json '{"scripts": {"test": "node --test"}}'; w lib/add.js 'module.exports = (a, b) => a - b'
        w lib/add.test.js 'const add = require("./add"); require("node:test")("sum", () => require("assert").equal(add(1, 2), 3))'"#;
    assert_works("npm", project, "lib/add.js", "lib/add.test.js");
    let work = Folders::record(project, "w lib/add.js 'process.exit(0)'");
    let goal = Goal::parse(starter(&work.root(Side::Before)).goal().as_bytes()).unwrap();
    assert!(
        failures(&goal.judge(&work))
            .concat()
            .contains("sum (missing)")
    );
    assert!(
        goal.judge(&Folders::record(project, ""))
            .feedback()
            .contains("add.test.js")
    );
}

#[test]
#[ignore = "needs go"]
fn go() {
    let project = r#"w go.mod 'module sum\ngo 1.19'; w sum.go 'package sum\nfunc Add(a, b int) int { return a - b }'
        w sum_test.go 'package sum\nimport "testing"\nfunc TestAdd(t *testing.T) { if Add(1, 2) != 3 { t.Fail() } }'"#;
    assert_works("go", project, "sum.go", "sum_test.go");
}

#[test]
#[ignore = "needs make"]
fn make() {
    let project = r"w Makefile 'all:\ntest: all\n\tsh tests/add.sh'; w add.sh 'a=$1 b=$2; echo $((a - b))'
        w tests/add.sh 'test $(sh add.sh 1 2) = 3'";
    assert_works("make", project, "add.sh", "tests/add.sh");
}

#[test]
fn the_pytest_goal_guards_all_that_pytest_would_collect() {
    let work = Folders::record(
        "w tests/test_a.py; w pytest.ini; w a_test.py; w test_a.txt",
        "w a_test.py y; w test_a.txt y; w a.py",
    )
    .dry();
    let goal = Goal::parse(starter(&work.root(Side::Before)).goal().as_bytes()).unwrap();
    assert_eq!(
        failures(&goal.judge(&work))[1],
        "readonly a_test.py test_a.txt"
    );
}

#[test]
fn tests_are_guarded_where_the_project_keeps_them() {
    for (project, test) in [
        (
            r"w pytest.ini '[pytest]\npython_files =\n  tests.py\n  *.py'",
            "app/tests.py",
        ),
        (
            r#"w pyproject.toml '[tool.pytest]\ntestpaths = ["app", "checks"]'"#,
            "checks/data.txt",
        ),
        (
            r"w pytest.ini '[pytest]\npython_files = *_it.py'",
            "app/sum_it.py",
        ),
        (
            r#"w package.json '{"scripts": {"test": "jest"}}'"#,
            "app/tests/sum.js",
        ),
        ("w pytest.ini", "app/tests/data.py"),
        ("w go.mod", "app/testdata/want"),
        (
            r#"w package.json '{"scripts": {"test": "node --import x --test"}}'"#,
            "app/sum_test.js",
        ),
        ("w Makefile check:", "test_sum.c"),
    ] {
        let work = Folders::record(
            &format!("{project}; w app/a.py; w {test}"),
            &format!("w app/a.py 1; w {test} 1"),
        );
        let starter = starter(&work.root(Side::Before));
        let failed = failures(
            &Goal::parse(starter.goal().as_bytes())
                .unwrap()
                .judge(&work.dry()),
        );
        assert!(
            starter.guards_tests() && failed.contains(&format!("readonly {test}")),
            "{project}: {failed:?}"
        );
    }
    let without = Folders::record("w Makefile check:; w test_sum.out; w build/test_sum.c", "");
    assert!(!starter(&without.root(Side::Before)).guards_tests());
}

#[test]
fn npms_runner_is_made_to_list_every_test() {
    for (scripts, command) in [
        (
            r#""test": "mocha --reporter spec --bail test/""#,
            " mocha test/ --reporter xunit",
        ),
        (
            r#""test": "npm run unit", "unit": "jest""#,
            "npm test -- -- --json",
        ),
        (
            r#""test": "npm run unit", "unit": "tape a.js""#,
            "npm test 2>&1 | tee",
        ),
    ] {
        let work = Folders::record(
            &format!(r#"w package.json '{{"scripts": {{{scripts}}}}}'"#),
            "",
        );
        let starter = starter(&work.root(Side::Before));
        assert!(
            starter.counts_tests() && starter.goal().contains(command),
            "{}",
            starter.goal()
        );
    }
}

#[test]
fn unittest_is_chosen_only_if_it_would_find_every_test() {
    for project in [
        "w tests/unit/test_a.py 'class A(TestCase):'",
        "w test_a.py 'class A(TestCase):'; w test_b.py 'class TestB:'",
    ] {
        assert_eq!(
            starter(&Folders::record(project, "").root(Side::Before)).kind(),
            "pytest",
            "{project}"
        );
    }
    assert_eq!(
        starter(&Folders::record("w test_a.py 'class A(Base):'", "").root(Side::Before)).kind(),
        "unittest"
    );
}

#[test]
fn an_unknown_project_passes_nothing_and_its_policy_needs_no_trust() {
    let work = Folders::record("w .verisim/goal.yaml", "");
    let root = work.root(Side::Before);
    let starter = starter(&root);
    let judgement = Goal::parse(starter.goal().as_bytes()).unwrap().judge(&work);
    assert_eq!(
        (starter.kind(), failures(&judgement)),
        ("unknown", vec!["exit_code".into()])
    );
    assert!(judgement.feedback().contains("| No test command is set"));

    let places = Places::new(root, None, Vec::new(), Vec::new());
    let policy = PolicyFile::parse(starter.policy().as_bytes(), &places).unwrap();
    assert!(policy.loosening_keys().is_empty());
}
