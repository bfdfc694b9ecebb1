//! An agent hears of a failing test after few others have run, and work that passes has run them all.

use verisim_runtime::contracts::Outcome;

use crate::drafts::project;
use crate::fixture::Fixture;

/// Forty functions, each with a test that it returns its number. `$n` is that number.
fn forty(source: (&str, &str, &str), tests: (&str, &str, &str), more: &str) -> Fixture {
    let file = |(path, head, each): (&str, &str, &str)| {
        format!(
            r#"printf '{head}\n' > {path}; for n in $(seq 10 49); do printf "{each}\n" >> {path}; done"#
        )
    };
    let fixture = project(&format!("{}\n{}\n{more}", file(source), file(tests)));
    fixture.workspace().init().unwrap();
    fixture
}

fn for_pytest(more: &str) -> Fixture {
    forty(
        ("src/app.py", "SEEN = []", r"def f$n():\n    return $n"),
        (
            "tests/test_app.py",
            "from src import app",
            r"def test_$n():\n    assert app.f$n() == $n",
        ),
        more,
    )
}

fn feedback(fixture: &Fixture) -> Outcome {
    let done = fixture.workspace().verify_for_feedback().unwrap();
    done.attestation().unwrap().judgement().outcomes()[0].clone()
}

fn assert_fails_soon(fixture: &Fixture, source: &str) {
    fixture.commit(&format!("sed -i 's/return 47/return 0 * 47/' {source}"));
    let soon = feedback(fixture);
    let is_soon = (1..=3).any(|run| soon.message().contains(&format!("of {run} test")));
    assert!(
        !soon.passed() && is_soon && soon.tests()[0].contains("47"),
        "{soon:#?}"
    );

    fixture.commit(&format!("sed -i 's/0 . 47/1 * 47/' {source}"));
    for _ in 0..2 {
        assert_eq!(feedback(fixture).message(), "40 tests passed");
    }
}

#[test]
#[ignore = "needs pytest"]
fn with_pytest() {
    assert_fails_soon(&for_pytest(""), "src/app.py");
}

#[test]
#[ignore = "needs python3"]
fn with_unittest() {
    let fixture = forty(
        ("src/app.py", "", r"def f$n():\n    return $n"),
        (
            "tests/test_app.py",
            r"import unittest, src.app\nclass A(unittest.TestCase):",
            r" def test_$n(self): assert src.app.f$n() == $n",
        ),
        "",
    );
    assert_fails_soon(&fixture, "src/app.py");
}

#[test]
#[ignore = "needs go"]
fn with_go() {
    let fixture = forty(
        ("sum.go", "package sum", "func F$n() int { return $n }"),
        (
            "sum_test.go",
            r#"package sum\nimport "testing""#,
            "func Test$n(t *testing.T) { if F$n() != $n { t.Fail() } }",
        ),
        r"printf 'module sum\ngo 1.19\n' > go.mod",
    );
    assert_fails_soon(&fixture, "sum.go");
}

#[test]
#[ignore = "needs npm"]
fn with_node() {
    let fixture = forty(
        ("src/app.js", "", "exports.f$n = () => { return $n }"),
        (
            "tests/app.test.js",
            r#"const test = require("node:test"), app = require("../src/app")"#,
            r"test('(\$(false)) $n', () => require('assert').equal(app.f$n(), $n))",
        ),
        r#"echo '{"scripts": {"test": "node --test"}}' > package.json"#,
    );
    assert_fails_soon(&fixture, "src/app.js");
}

#[test]
#[ignore = "needs pytest"]
fn a_failure_that_the_guess_misses_is_found_and_then_comes_first() {
    let fixture = for_pytest(
        r#"echo 30 > src/n; sed -i 's|return 30|return int(open("src/n").read())|' src/app.py"#,
    );
    fixture.commit("echo 0 > src/n");

    assert!(
        feedback(&fixture)
            .message()
            .ends_with("of 21 tests run so far")
    );
    assert!(feedback(&fixture).message().contains("of 1 test run"));
}

#[test]
#[ignore = "needs pytest"]
fn a_test_that_needs_those_before_it_does_not_keep_the_agent_back() {
    let fixture = for_pytest(
        "sed -i 's/return 20/SEEN.append(1); &/; s/return 47/& * len(SEEN)/' src/app.py",
    );
    fixture.commit("sed -i 's/return 47/return 0 * 47/' src/app.py");
    assert!(!feedback(&fixture).passed() && !feedback(&fixture).passed());
    fixture.commit("sed -i 's/0 . 47/1 * 47/' src/app.py");

    assert!(
        feedback(&fixture)
            .message()
            .ends_with("the likeliest ran first")
    );
    assert!(feedback(&fixture).passed());
}
