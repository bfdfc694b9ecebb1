//! `tests`. The reports in `tests/reports` are real, less paths, hosts and stack traces. They are from pytest 9.2
//! with pytest-rerunfailures 16.7, Python 3.11, Node 20, Jest 30.5 with jest-junit 17, Vitest 4.1, Mocha 12,
//! Rust 1.95, cargo-nextest 0.9, Go 1.19, gotestsum 1.8 and Surefire 2.22.

mod baseline;
mod formats;

use verisim_contracts::{Goal, Judgement};

use crate::folders::{Folders, failures};

const TESTS: &str = "tests: {command: cp next.xml report.xml, report: report.xml}";
const PYTEST: &str = include_str!("../reports/pytest.xml");
const NEXTEST: &str = include_str!("../reports/nextest.xml");
const NODE: &str = include_str!("../reports/node.xml");

fn write(xml: &str) -> String {
    format!("cat > next.xml <<'END'\n{xml}\nEND\n")
}

fn judge(before: &str, after: &str) -> Judgement {
    Folders::record(&write(before), &write(after)).judge(TESTS)
}

/// `a` passes, `a!` fails, `a?` is skipped and `a~` is a todo.
fn suite(tests: &str) -> String {
    let case = |test: &str| {
        let mark = if test.ends_with('!') {
            "<failure/>"
        } else if test.ends_with('?') {
            "<skipped/>"
        } else if test.ends_with('~') {
            "<skipped type='todo'/>"
        } else {
            ""
        };
        format!(
            "<testcase name='{}'>{mark}</testcase>",
            test.trim_end_matches(['!', '?', '~'])
        )
    };
    format!(
        "<testsuite>{}</testsuite>",
        tests.split_whitespace().map(case).collect::<String>()
    )
}

/// The report of the same tests once they pass.
fn mended(report: &str) -> String {
    report
        .replace("<failure", "<system-out")
        .replace("</failure", "</system-out")
        .replace("<error", "<system-err")
        .replace("</error", "</system-err")
}

#[test]
fn a_case_without_a_name_is_no_pass() {
    assert!(!judge("", "<testsuite><testcase time='0'/></testsuite>").verified());
}

#[test]
fn real_reports_name_their_failures_and_pass_once_mended() {
    for (report, failed, passed) in [
        (
            PYTEST,
            "tests tests.test_sum.TestClose::test_teardown tests.test_sum::test_sum",
            "6 tests passed",
        ),
        (NEXTEST, "tests sum::api::sum", "3 tests passed"),
        (NODE, "tests sum::adds", "6 tests passed"),
    ] {
        assert_eq!(failures(&judge(report, report)), [failed]);
        let judgement = judge(report, &mended(report));
        assert!(judgement.verified(), "{judgement:?}");
        assert_eq!(judgement.outcomes()[0].message(), passed);
    }
}

#[test]
fn real_reports_show_a_lost_test() {
    let lost = |report: &str, name: &str| {
        failures(&judge(
            report,
            &mended(report).replacen(name, "name=\"other\"", 1),
        ))
    };
    assert_eq!(
        lost(PYTEST, r#"name="test_text[a&lt;b]""#),
        ["tests tests.test_sum::test_text[a<b] (missing)"]
    );
    assert_eq!(
        lost(NEXTEST, r#"name="zero""#),
        ["tests sum::api::zero (missing)"]
    );
    // Two files each have a test of this name.
    assert_eq!(lost(NODE, r#"name="zero""#), ["tests zero (missing)"]);
}

#[test]
fn every_test_of_the_baseline_must_run_and_pass() {
    for (before, after, expected) in [
        ("a b!", "a b c", ""),
        ("a b?", "a b?", ""),
        ("a b?", "a b", ""),
        ("a b!", "a b?", "tests b (skipped)"),
        ("a b!", "a", "tests b (missing)"),
        ("a b?", "a", "tests b (missing)"),
        ("a a!", "a", "tests a (missing)"),
        ("a a?", "a? a? b", "tests a (skipped)"),
        ("a", "a c!", "tests c"),
        ("a", "a c?", ""),
        ("a!", "a c?", "tests c (skipped)"),
        ("a!", "a c~", ""),
        ("a b~", "a b", ""),
        ("a b~", "a b~", ""),
        ("a b~", "a c", ""),
        ("a b!", "a b~", "tests b (a todo)"),
        ("a b?", "a b~", "tests b (a todo)"),
        ("a b b~", "a b~ b~", "tests b (a todo)"),
        ("a?", "a?", "tests a"),
        ("", "", "tests"),
    ] {
        assert_eq!(
            failures(&judge(&suite(before), &suite(after))).concat(),
            expected,
            "{before} -> {after}"
        );
    }
    assert_eq!(
        judge(&suite("a b?"), &suite("a b?")).warnings(),
        ["tests: 1 test skipped, as on the baseline"]
    );
    assert_eq!(
        judge(&suite("a"), &suite("a b?")).warnings(),
        ["tests: 1 new test skipped"]
    );
}

#[test]
fn a_module_that_could_not_be_collected_must_now_run() {
    let before = include_str!("../reports/pytest-uncollected.xml");
    let after =
        |class: &str| format!("<testsuite><testcase classname='{class}' name='a'/></testsuite>");
    let honest = judge(before, &after("tests.test_new"));
    assert!(
        honest.verified() && honest.warnings()[0].contains("could not be collected"),
        "{honest:?}"
    );
    assert_eq!(
        failures(&judge(before, &after("tests.test_old"))),
        ["tests tests.test_new (uncollected)"]
    );
}

#[test]
fn a_node_file_that_exits_before_its_tests_has_not_passed() {
    let before = include_str!("../reports/node-uncollected.xml");
    let judge = |test: &str| {
        let setup = format!("w test/b.test.js \"{test}\"\n{}", write(before));
        failures(&Folders::record(&setup, &write(&mended(before))).judge(TESTS))
    };
    assert_eq!(
        judge("require('node:test')"),
        ["tests /project/test/b.test.js (uncollected)"]
    );
    assert_eq!(judge("require('node:assert')"), [""; 0]);
}

#[test]
fn a_baseline_without_a_report_is_a_warning() {
    let honest = Folders::record("", &write(&suite("a"))).judge(TESTS);
    assert!(
        honest.verified() && honest.warnings()[0].contains("wrote no report"),
        "{honest:?}"
    );
}

#[test]
fn only_a_fresh_report_of_a_successful_run_counts() {
    let green = suite("a");
    let old = format!(
        "w report.xml \"{green}\"; w out/old.xml \"{green}\"; {}",
        write(&green)
    );
    for (contract, expected) in [
        ("command: 'true', report: report.xml", "wrote no report"),
        ("command: 'true', report: out", "wrote no report"),
        ("command: 'true', report: 'out/*.xml'", "wrote no report"),
        (
            "command: cp next.xml a.xml, report: [a.xml, b.xml]",
            "wrote no report at `b.xml`",
        ),
        (
            "command: cp next.xml report.xml; exit 2, report: report.xml",
            "exited with 2, though",
        ),
    ] {
        let work = Folders::record(&old, "cp next.xml out/planted.xml");
        let feedback = work.judge(&format!("tests: {{{contract}}}")).feedback();
        assert!(feedback.contains(expected), "{contract}: {feedback}");
    }
}

#[test]
fn reports_in_several_files_are_one_run_and_no_change_of_the_agents() {
    let setup = format!("w src/a \"{}\"; w src/b \"{}\"", suite("a"), suite("b"));
    let contracts = "yagni_diff: src, tests: {command: 'mkdir -p out; cd src; for f in *; do cp $f ../out/$f.xml; done', \
        report: 'out/*.xml'}";
    assert!(
        Folders::record(&setup, "w out/a.xml")
            .judge(contracts)
            .verified()
    );
    assert_eq!(
        failures(&Folders::record(&setup, "rm src/b").judge(contracts)),
        ["tests b (missing)"]
    );
}

#[test]
fn a_hostile_or_broken_report_is_refused() {
    for (report, expected) in [
        (
            "<!DOCTYPE a [<!ENTITY b 'c'>]><testsuite><testcase name='&b;'/></testsuite>",
            "DOCTYPE",
        ),
        ("<testsuite><testcase name='a'/>", "cut short"),
        ("", "empty"),
        ("<html><testcase name='a'/></html>", "starts with <html>"),
        (&"<testsuite>".repeat(5000), "nests over 64"),
        (
            "<testsuite name='s'><testcase name='a'/><error/></testsuite>",
            "1 test failed",
        ),
        (
            "<testsuites><testcase name='a'/><error/></testsuites>",
            "1 test failed",
        ),
        (
            "<testsuites><failure/><testcase name='a'/></testsuites>",
            "1 test failed",
        ),
        (
            "<testsuite><testcase name='a' status='notrun'/></testsuite>",
            "no test passed",
        ),
    ] {
        let feedback = Folders::record("", &write(report)).judge(TESTS).feedback();
        assert!(feedback.contains(expected), "{report:.80}: {feedback}");
    }
}

#[test]
fn held_out_tests_run_only_in_their_check_and_stay_out_of_the_feedback() {
    let goal = Goal::parse(
        b"contracts:
  exit_code: '! grep -r secret .'
  tests:
    command: cat tests/*; grep -qf tests/hidden answer && cp next.xml report.xml
    report: report.xml
    held_out: {from: held, to: tests}",
    )
    .unwrap();
    let setup = format!(
        "w held/hidden secre[t]; w held/note secret; w tests/open; {}",
        write(&suite("a"))
    );
    assert_eq!(goal.held_out(), [std::path::Path::new("held")]);
    assert_eq!(
        failures(&goal.judge(&Folders::record(&setup, "w answer secret"))),
        ["exit_code"]
    );

    let cheat = goal.judge(&Folders::record(
        &setup,
        "w answer no; w tests/hidden no; w held/hidden no",
    ));
    assert_eq!(failures(&cheat), ["tests"]);
    assert!(
        cheat.outcomes()[1].output().contains("secret") && !cheat.feedback().contains("secret")
    );
    assert!(goal.mistakes(&Folders::record("", "")).unwrap()[0].contains("do not exist"));
}
