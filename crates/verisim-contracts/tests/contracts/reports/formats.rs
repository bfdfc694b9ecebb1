//! Each runner's real report is read as the runner meant it.

use verisim_contracts::Judgement;

use super::{mended, suite};
use crate::folders::{Folders, failures};

fn sample(name: &str) -> String {
    std::fs::read_to_string(format!(
        "{}/tests/reports/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

/// Judges two reports of the format that the extension of `name` says.
fn judge(name: &str, before: &str, after: &str) -> Judgement {
    let write = |report: &str| format!("cat > next <<'END'\n{report}\nEND\n");
    Folders::record(&write(before), &write(after)).judge(&format!(
        "tests: {{command: cp next {name}, report: {name}}}"
    ))
}

fn failed(name: &str, report: &str) -> Vec<String> {
    judge(name, report, report).outcomes()[0].tests().to_vec()
}

/// The tests that a sample promises, which are all missed when another test takes their place.
fn promised(name: &str) -> Vec<String> {
    let other = match name.rsplit_once('.').unwrap().1 {
        "log" => "ok 1 - other\n1..1".into(),
        "json" => r#"{"testResults": [{"name": "other", "status": "passed", "assertionResults": [{"fullName": "a", "status": "passed"}]}]}"#.into(),
        _ => suite("other"),
    };
    let judgement = judge(name, &sample(name), &other);
    let tests = judgement.outcomes()[0].tests();
    tests
        .iter()
        .map(|test| test.replace(" (missing)", ""))
        .collect()
}

fn without_lines(report: &str, text: &str) -> String {
    let lines: Vec<_> = report.lines().filter(|line| !line.contains(text)).collect();
    lines.join("\n")
}

#[test]
fn each_runners_failures_are_named() {
    for (name, expected) in [
        (
            "pytest-reruns.xml",
            "tests.test_broken, tests.test_sum::test_adds",
        ),
        ("jest.xml", "sum adds::sum adds"),
        (
            "jest.json",
            "/project/j/broken.test.js, /project/j/sum.test.js::sum adds",
        ),
        (
            "vitest.xml",
            "v/broken.test.js::v/broken.test.js, v/sum.test.mjs::sum > adds",
        ),
        ("vitest.log", "v/broken.test.js, v/sum.test.mjs::sum::adds"),
        ("mocha.xml", "sum::adds"),
        ("mocha.log", "sum adds"),
        ("node.log", "/project/n/broken.test.js, sum::adds"),
        ("nextest-retries.xml", "sum::adds"),
        ("cargo.log", "sum (src/lib.rs)::adds"),
        ("cargo-serial.log", ""),
        ("cargo-unbuilt.log", "sum (test \"broken\")"),
        ("gotestsum.xml", ""),
        ("surefire.xml", "SumTest::adds"),
        ("surefire-unloaded.xml", "BrokenTest"),
    ] {
        assert_eq!(failed(name, &sample(name)).join(", "), expected, "{name}");
    }
    assert_eq!(
        failed("a.log", &sample("go.log").replace("example.com/m/", "")),
        [
            "broken",
            "sum::TestAdds",
            "sum::TestAdds/two_words",
            "sum::TestFlaky"
        ]
    );
    assert_eq!(
        failed("a.log", &sample("unittest.log"))
            .join(" ")
            .replace("tests.test_", ""),
        "broken sum.Setup sum.Sum::test_adds sum.Sum::test_prints_and_fails sum.Sum::test_sub"
    );
}

#[test]
fn each_runners_tests_are_known_without_hashes_or_times() {
    for (name, common, expected) in [
        (
            "jest.json",
            "/project/j/",
            "broken.test.js (uncollected), sum.test.js::sum adds, sum.test.js::sum later, sum.test.js::sum zero",
        ),
        ("node.log", "sum::", "adds, later, zero"),
        ("vitest.log", "v/sum.test.mjs::sum::", "adds, later, zero"),
        (
            "vitest.xml",
            "v/sum.test.mjs::sum > ",
            "adds, later, some day, zero",
        ),
        ("mocha.log", "sum ", "adds, later, some day, zero"),
        ("surefire-unloaded.xml", "Test", "Broken (uncollected)"),
        (
            "go.log",
            "example.com/m/",
            "other::TestZero, sum::TestAdds, sum::TestAdds/one, sum::TestAdds/two_words, \
            sum::TestFlaky, sum::TestLater, sum::TestZero",
        ),
        (
            "cargo.log",
            "sum (src/lib.rs)::",
            "api (tests/api.rs)::flaky, api (tests/api.rs)::zero, sum (doc)::src/lib.rs - sum, \
            sum (doc)::src/lib.rs - sum - compile, adds, later, panics - should panic, zero",
        ),
        (
            "unittest.log",
            "tests.test_sum.",
            "tests.test_broken (uncollected), Absent (uncollected), Setup (uncollected), Sum::test_adds, Sum::test_doc, \
            Sum::test_known, Sum::test_later, Sum::test_prints, Sum::test_prints_and_fails, Sum::test_sub, Sum::test_zero",
        ),
    ] {
        assert_eq!(
            promised(name).join(", ").replace(common, ""),
            expected,
            "{name}"
        );
    }
}

#[test]
fn a_listing_tells_passes_from_skips() {
    let cargo = sample("cargo.log").replace("FAILED", "ok");
    let go = without_lines(&sample("go.log"), "broken")
        .replace("FAIL\t", "ok  \t")
        .replace("FAIL", "PASS");
    let unittest = without_lines(&sample("unittest.log"), "ERROR").replace("FAIL", "ok");
    let node = sample("node.log").replace("not ok", "ok");
    for (listing, passed, skipped) in [(cargo, 7, 2), (go, 6, 1), (unittest, 6, 3), (node, 4, 1)] {
        let judgement = judge("a.log", &listing, &listing);
        assert_eq!(
            judgement.outcomes()[0].message(),
            format!("{passed} tests passed")
        );
        assert!(
            judgement.warnings()[0].starts_with(&format!("tests: {skipped} test")),
            "{judgement:?}"
        );
    }
}

#[test]
fn a_doctest_may_move_and_a_test_program_may_be_rebuilt() {
    let before = sample("cargo.log");
    let after = before
        .replace("FAILED", "ok")
        .replace("(line ", "(line 1")
        .replace("deps/sum-", "deps/sum-0");
    assert!(judge("a.log", &before, &after).verified());
}

#[test]
fn a_test_that_was_rerun_counts_once() {
    for (name, class, tests) in [
        (
            "pytest-reruns.xml",
            "tests.test_sum",
            "test_zero test_adds test_flaky test_later",
        ),
        (
            "gotestsum-reruns.xml",
            "example.com/m/sum",
            "TestZero TestAdds TestAdds/one TestAdds/two_words TestFlaky TestLater",
        ),
        ("surefire.xml", "SumTest", "zero adds flaky later"),
    ] {
        let before = sample(name);
        let after = suite(tests).replace("<testcase", &format!("<testcase classname='{class}'"));
        let lost = failures(&judge(name, &before, &after)).concat();
        for test in tests.split(' ') {
            assert!(!lost.contains(test), "{name}: {lost}");
        }
    }
    let failed = failed("a.xml", &sample("gotestsum-reruns.xml"));
    assert!(!failed.concat().contains("TestFlaky"), "{failed:?}");
}

#[test]
fn one_of_two_tests_of_one_name_is_missed() {
    for (name, test, expected) in [
        ("jest.xml", "sum zero", "tests sum zero::sum zero (missing)"),
        ("mocha.xml", "zero", "tests sum::zero (missing)"),
    ] {
        let after =
            mended(&sample(name)).replacen(&format!(" name=\"{test}\""), " name=\"other\"", 1);
        assert_eq!(failures(&judge(name, &sample(name), &after)), [expected]);
    }
}

#[test]
fn a_todo_that_jest_junit_lists_as_a_pass_is_none() {
    let before = sample("jest.xml");
    let honest = judge("a.xml", &before, &mended(&before));
    assert_eq!(honest.outcomes()[0].message(), "3 tests passed");

    let one_more_todo = mended(&before).replace("tests=\"4\"", "tests=\"3\"");
    let cheat = judge("a.xml", &before, &one_more_todo);
    assert_eq!(
        cheat.outcomes()[0].message(),
        "1 test turned into `test.todo`"
    );
}

#[test]
fn a_listing_that_ends_early_has_failed() {
    for (listing, expected) in [
        ("running 2 tests\ntest a ... ok", "ended early"),
        (
            "=== RUN   TestA\n--- PASS: TestA (0.00s)",
            "go test ended early",
        ),
        ("=== RUN   TestA\nok  \tm\t0.1s", "m::TestA"),
        (
            "=== RUN   TestA\n--- FAIL: TestA (0.00s)\npanic: wrong\nFAIL\tm\t0.1s",
            "m, m::TestA",
        ),
        ("test_a (m.C.test_a) ... ok", "unittest ended early"),
        ("1..2\nok 1 - a", "the TAP plan"),
        ("ok 1 - a", "the TAP plan"),
    ] {
        assert_eq!(failed("a.log", listing).join(", "), expected);
    }
}

#[test]
fn a_broken_listing_or_jest_report_is_refused() {
    let nested: String = (0..100)
        .map(|depth| format!("{}# Subtest: a\n", " ".repeat(depth)))
        .collect();
    for (name, report, expected) in [
        ("a.log", "all is well", "names no test"),
        (
            "a.log",
            "ok é # éé\n1..99999999999999999999999",
            "names no test",
        ),
        ("a.log", &nested, "nests over 64"),
        ("a.json", "{}", "not a report of Jest's"),
        ("a.json", &"[".repeat(5000), "not a report of Jest's"),
    ] {
        let feedback = judge(name, "", report).feedback();
        assert!(feedback.contains(expected), "{report:.80}: {feedback}");
    }
}

#[test]
fn a_report_may_be_in_utf_16() {
    let xml = format!("<?xml version='1.0' encoding='UTF-16'?>{}", suite("é b!"));
    for encoding in ["UTF-16", "UTF-16LE", "UTF-16BE"] {
        let work = Folders::record(
            &super::write(&xml),
            &super::write(&xml.replace("failure", "a").replace('é', "e")),
        );
        let contract = format!(
            "tests: {{command: iconv -f UTF-8 -t {encoding} next.xml > a.xml, report: a.xml}}"
        );
        assert_eq!(
            failures(&work.judge(&contract)),
            ["tests é (missing)"],
            "{encoding}"
        );
    }
}
