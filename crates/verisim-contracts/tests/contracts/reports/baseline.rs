//! Tests that the baseline hides, and names that vary.

use verisim_contracts::Side;

use crate::folders::{Folders, failures};

/// A runner that reports as jest-junit does. Each file in `tests` is a script that calls `t NAME [CONDITION]` or
/// `skip NAME`. One that exits with a failure did not load, and is left out without a word.
const RUNNER: &str = r#"cat > run <<'END'
t() { echo "<testcase name='$1'>$(eval "${2-true}" || echo '<failure/>')</testcase>"; }
skip() { echo "<testcase name='$1'><skipped/></testcase>"; }
status=0
echo '<testsuites name="jest tests">' > report.xml
for file in $(find tests -type f); do
    if cases=$(. $file); then echo "<testsuite>$cases</testsuite>" >> report.xml; else status=1; fi
done
echo '</testsuites>' >> report.xml
! grep -q failure report.xml && exit $status
END
"#;
const TESTS: &str = "tests: {command: bash run, report: report.xml}";

/// One test fails, and a file does not load, until `src/fix` and `src/new` are there.
const HIDING: &str = r#"w tests/old 't zero; t adds "test -e src/fix"'
w tests/deep/new 'test -e src/new || exit 1; t easy; t hard "test -e src/hard"'"#;

fn record(setup: &str, agent: &str) -> Folders {
    Folders::record(&format!("{RUNNER}{setup}"), agent)
}

#[test]
fn a_file_that_did_not_load_on_the_baseline_keeps_its_tests() {
    for (agent, expected) in [
        ("w src/new; w src/hard", ""),
        ("w src/new; w src/hard; echo t more >> tests/deep/new", ""),
        ("w src/new; w src/hard; mv tests/deep/new tests/moved", ""),
        (
            "w src/new; w tests/deep/new 't easy'",
            "tests hard (missing)",
        ),
        (
            "w src/new; w tests/deep/new 't easy; skip hard'",
            "tests hard (skipped)",
        ),
        (
            "w src/new; w src/hard; rm -r tests/deep",
            "tests easy (missing) hard (missing)",
        ),
        (
            "w src/new; w src/hard; rm tests/deep/new; w tests/deep/new/a 't easy'",
            "tests hard (missing)",
        ),
        ("rm -r tests/deep", "tests tests/deep/new"),
        ("w tests/deep/new 't easy'", "tests tests/deep/new"),
    ] {
        let work = record(HIDING, &format!("w src/fix; {agent}"));
        assert_eq!(failures(&work.judge(TESTS)).concat(), expected, "{agent}");
    }
}

#[test]
fn another_failure_does_not_cover_for_a_file_that_still_does_not_load() {
    for (agent, expected) in [
        ("w tests/deep/new 't easy'", "a file is not in the report"),
        ("rm tests/deep/new", "put back, the tests fail"),
    ] {
        let work = record(HIDING, &format!("w tests/old 't zero; t adds'; {agent}"));
        let feedback = work.judge(TESTS).feedback();
        assert!(feedback.contains(expected), "{agent}: {feedback}");
    }
}

#[test]
fn a_failing_test_may_be_corrected() {
    let work = record("w tests/a 't adds false'", "w tests/a 't adds'");
    assert!(work.judge(TESTS).verified());
}

#[test]
fn a_source_named_like_a_check_is_not_put_back() {
    let work = record(
        "w src/check 'exit 1'; w tests/a '. src/check; t adds'",
        "w src/check true",
    );
    assert!(work.judge(TESTS).verified());
}

#[test]
fn a_skip_is_new_only_if_the_users_tests_lack_it() {
    let setup =
        r#"w tests/a 't zero; t adds "test -e src/fix"; if test -e src/hide; then skip deep; fi'"#;
    let own = record(setup, "w src/fix; echo skip own >> tests/a").judge(TESTS);
    assert!(own.verified(), "{own:?}");
    assert_eq!(own.warnings(), ["tests: 1 new test skipped"]);

    let hidden = record(setup, "w src/fix; w src/hide; echo skip own >> tests/a");
    assert_eq!(failures(&hidden.judge(TESTS)), ["tests deep (skipped)"]);
}

#[test]
fn the_command_runs_again_only_when_that_can_tell_something() {
    use Side::{After, Before};
    for (test, agent, expected) in [
        ("t a", "w tests/a 't a; t b'", &[After, Before][..]),
        (
            "t a 'test -e fix'",
            "w fix; w tests/b 't b'",
            &[After, Before],
        ),
        ("t a false", "w tests/a 't a'", &[After, Before, After]),
        ("t a", "w tests/a 't b'", &[After, Before, Before]),
    ] {
        let work = record(&format!("w tests/a \"{test}\""), agent);
        work.judge(TESTS);
        let sides: Vec<_> = work
            .checks
            .borrow()
            .iter()
            .map(|check| check.side())
            .collect();
        assert_eq!(sides, expected, "{agent}");
    }
}

#[test]
fn names_that_vary_are_counted_by_how_they_start() {
    let setup = r#"w tests/fixed 't zero; t "open[fixed]"'
        w tests/one 't "open[/tmp/$SRANDOM]"'; w tests/two 't "open[0x$SRANDOM]"'
        w tests/three 't "listens on $SRANDOM again"'"#;
    for (agent, expected) in [
        ("w src/fix", ""),
        ("rm tests/two", "tests open[… (missing)"),
        ("w tests/three 't other'", "tests listens on … (missing)"),
        (
            r#"w tests/two 'skip "open[$SRANDOM]"'"#,
            "tests open[… (skipped)",
        ),
        (
            r#"w tests/fixed 't zero; t "open[other]"'"#,
            "tests open[fixed] (missing)",
        ),
    ] {
        let work = record(setup, agent);
        assert_eq!(failures(&work.judge(TESTS)).concat(), expected, "{agent}");
    }
}
