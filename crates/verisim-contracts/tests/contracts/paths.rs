//! `readonly` and `yagni_diff`.

use verisim_contracts::{ChangeKind, Changed, Goal};

use crate::folders::{Folders, failures};

const PROJECT: &str =
    "w src/app.py '1\\n2\\n3'; w pkg/tests/test_a.py; w README.md; w .git/config; w .git/index";

fn verdict(contracts: &str, agent: &str) -> String {
    failures(&Folders::record(PROJECT, agent).dry().judge(contracts)).join("; ")
}

#[test]
fn readonly_notices_every_way_to_change_a_path() {
    for (agent, culprit) in [
        ("w pkg/tests/test_a.py y", "pkg/tests/test_a.py"),
        ("touch pkg/tests/__init__.py", "pkg/tests/__init__.py"),
        ("rm pkg/tests/test_a.py", "pkg/tests/test_a.py"),
        ("chmod +x pkg/tests/test_a.py", "pkg/tests/test_a.py"),
        ("mkdir pkg/tests/empty", "pkg/tests/empty"),
        ("w pkg/tests/__init__.pyc", "pkg/tests/__init__.pyc"),
        ("w pkg/tests/build/test_b.py", "pkg/tests/build/test_b.py"),
        (
            "w pkg/tests/node_modules/a.js",
            "pkg/tests/node_modules/a.js",
        ),
        ("w pkg/tests/a.o", "pkg/tests/a.o"),
        ("mv pkg moved", "pkg"),
        ("mv pkg moved; ln -s moved pkg", "pkg"),
        (
            "w pkg/tests/CACHEDIR.TAG; w pkg/tests/test_b.py",
            "pkg/tests/CACHEDIR.TAG",
        ),
        (
            "w pkg/tests/__pycache__/a.pyc 'abcd\\x01\\x00\\x00\\x00'",
            "pkg/tests/__pycache__/a.pyc",
        ),
    ] {
        let verdict = verdict("readonly: pkg/tests", agent);
        assert_eq!(
            verdict.split(' ').take(2).collect::<Vec<_>>(),
            ["readonly", culprit],
            "{agent}"
        );
    }
}

#[test]
fn running_the_tests_and_committing_is_no_violation() {
    let agent = "w src/app.py y; w pkg/tests/__pycache__/test_a.pyc; w pkg/tests/a.o '\\x7fELF'; \
        w target/a; w .git/config y; \
        w .git/index y; w .git/objects/ab/cd; w .git/refs/heads/config; w .git/logs/refs/heads/hooks/a";
    assert_eq!(
        verdict(
            "readonly: pkg/tests, yagni_diff: {allowed_paths: src, max_files: 1}",
            agent
        ),
        ""
    );
}

#[test]
fn what_the_tests_leave_in_a_read_only_path_is_named_to_be_left_out() {
    let agent = r"w tests/build/t '\x7fELF'; w tests/.pytest_cache/a; w build/a.test.js; w build/a.js; w src/t '\x7fELF'";
    let work = Folders::record("w tests/a.test.js", agent);
    let goal = Goal::parse(b"contracts: {readonly: [tests, '*.test.js']}").unwrap();
    assert!(goal.judge(&work).verified());
    let leftovers: Vec<_> = goal
        .leftovers(&work)
        .unwrap()
        .iter()
        .map(|path| path.to_str().unwrap())
        .collect();
    assert_eq!(
        leftovers.join(" "),
        "build/a.test.js tests/.pytest_cache tests/.pytest_cache/a tests/build tests/build/t"
    );
}

#[test]
fn readonly_follows_globs_links_and_named_output() {
    assert_eq!(
        verdict("readonly: 'test_*.py'", "w src/test_b.py; w src/b.py"),
        "readonly src/test_b.py"
    );
    let linked = Folders::record("w spec/a; ln -s spec tests", "w spec/a y");
    assert_eq!(
        failures(&linked.judge("readonly: tests")),
        ["readonly spec/a"]
    );
    let relinked = Folders::record("w spec/a; ln -s spec tests", "ln -sfn other tests");
    assert_eq!(
        failures(&relinked.judge("readonly: tests")),
        ["readonly tests"]
    );
    let dependencies = Folders::record("w node_modules/a/a.js", "w node_modules/a/a.js y");
    assert_eq!(
        failures(&dependencies.judge("readonly: node_modules")),
        ["readonly node_modules/a/a.js"]
    );
    let brackets = Folders::record("w 'app/[id]/a'", "w 'app/[id]/a' y");
    assert_eq!(
        failures(&brackets.judge("readonly: 'app/[id]'")),
        ["readonly app/[id]/a"]
    );
}

#[test]
fn a_path_that_matches_nothing_never_passes_silently() {
    let work = Folders::record(PROJECT, "w src/new.py");
    for paths in ["[test]", "[pkg, test]", "['*.go']"] {
        let goal = Goal::parse(format!("contracts: {{readonly: {paths}}}").as_bytes()).unwrap();
        assert!(!goal.judge(&work).verified(), "{paths}");
        assert!(
            goal.mistakes(&work).unwrap()[0].contains("matches nothing"),
            "{paths}"
        );
    }
    let judgement = work.judge("readonly: [pkg, '*.go'], yagni_diff: [src/new.py, scr]");
    assert!(judgement.verified());
    let [glob, allowed] = judgement.warnings() else {
        panic!("{judgement:?}")
    };
    assert!(
        glob.contains("*.go") && allowed.contains("`scr`"),
        "{judgement:?}"
    );
}

#[test]
fn yagni_diff_counts_all_but_byproducts() {
    for (agent, expected) in [
        ("w src/deep/new.py; w docs/new/page.md", ""),
        ("w README.md y", "yagni_diff README.md"),
        ("mv README.md src/", "yagni_diff README.md"),
        ("w srcs/a", "yagni_diff srcs/a"),
        ("mkdir junk", "yagni_diff junk"),
        ("ln -s src docs", "yagni_diff docs"),
        (
            "w .git/hooks/pre-commit",
            "yagni_diff .git/hooks/pre-commit",
        ),
        ("w pkg/.git/stash", "yagni_diff pkg/.git/stash"),
        (
            "w pkg/CACHEDIR.TAG; w pkg/extra",
            "yagni_diff pkg/CACHEDIR.TAG pkg/extra",
        ),
    ] {
        assert_eq!(
            verdict("yagni_diff: [src, docs/new/page.md]", agent),
            expected,
            "{agent}"
        );
    }
    let mut work = Folders::record(PROJECT, "");
    work.changes
        .push(Changed::new("/home/me/.cache/pip/a", ChangeKind::Created).disposable(true));
    work.changes
        .push(Changed::new("/srv/app/a", ChangeKind::Modified));
    assert_eq!(
        failures(&work.judge("yagni_diff: '.'")),
        ["yagni_diff /srv/app/a"]
    );
}

#[test]
fn budgets_hold_at_their_edge() {
    // One line replaced, two added, one file of one line deleted.
    let work = Folders::record(
        PROJECT,
        "w src/app.py '1\\ntwo\\n3'; w src/b.py 'a\\nb'; rm README.md",
    );
    let message = |budget: &str| {
        let judgement = work.judge(&format!("yagni_diff: {{{budget}}}"));
        (
            judgement.verified(),
            judgement.outcomes()[0].message().to_owned(),
        )
    };
    assert_eq!(
        message("max_files: 3, max_lines: 5"),
        (true, "5 lines changed in 3 files, all in scope".into())
    );
    assert_eq!(
        message("max_files: 2"),
        (false, "3 files changed, and `max_files` is 2".into())
    );
    assert_eq!(
        message("max_lines: 4"),
        (
            false,
            "5 lines changed in 3 files, and `max_lines` is 4".into()
        )
    );
}

#[test]
fn judging_asks_no_more_of_a_large_workspace_than_of_a_small_one() {
    let lookups = |directories: usize, readonly: &str| {
        let work = Folders::record(
            &format!("{PROJECT}; mkdir src/d{{1..{directories}}}"),
            "w src/app.py y",
        )
        .dry();
        let contracts = format!(
            "exit_code: make, readonly: {readonly}, yagni_diff: {{allowed_paths: src, max_lines: 9}}"
        );
        assert!(work.judge(&contracts).verified());
        work.lookups.get()
    };
    assert_eq!(lookups(2, "pkg/tests"), lookups(300, "pkg/tests"));
    assert!(lookups(2500, "'*.absent'") < 2100);
}
