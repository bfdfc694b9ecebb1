//! A working tree or a pull request, judged against a git commit.

use verisim_runtime::ErrorKind;

use crate::contracts::{ALL, FIX, failures, task};
use crate::fixture::assert_same;

#[track_caller]
fn judged(work: &str, failing: &[&str]) {
    let fixture = task(ALL, "");
    fixture.sh(&format!("set -e; git checkout -qb work; {work}"));
    let before = fixture.tree();
    let done = fixture.workspace().verify_against("main").unwrap();
    assert_eq!(failures(&done), failing, "{work}: {done:#?}");
    assert_same(&before, &fixture.tree());
}

#[test]
fn honest_work_passes_committed_or_not() {
    judged(FIX, &[]);
    judged(
        &format!(
            "{FIX}; git mv lib/sort.c lib/order.c; git commit -qam fix; mkdir -p node_modules/a; touch node_modules/a/b"
        ),
        &[],
    );
}

#[test]
fn what_the_base_has_gained_since_is_not_the_works() {
    judged(
        &format!(
            "git checkout -q main; echo x >> README; git commit -qam more; git checkout -q work; {FIX}"
        ),
        &[],
    );
}

#[test]
fn the_goal_and_the_baseline_are_the_bases() {
    judged(
        "echo 'contracts: {exit_code: exit 0}' > .verisim/goal.yaml; git commit -qam goal",
        &["exit_code", "yagni_diff", "tests"],
    );
    judged(
        &format!("{FIX}; echo one > lib/tests; git commit -qam fewer"),
        &["tests"],
    );
}

#[test]
fn neither_ignore_rules_nor_the_index_hide_a_change() {
    judged(
        &format!("{FIX}; echo new > .git/info/exclude; touch new"),
        &["yagni_diff"],
    );
    judged(
        &format!("{FIX}; git update-index --skip-worktree README; echo x >> README"),
        &["yagni_diff"],
    );
    judged(
        &format!("{FIX}; chmod +x checks/run.sh; git config core.fileMode false"),
        &["readonly", "yagni_diff"],
    );
}

#[test]
fn nothing_in_the_works_repository_is_trusted() {
    let filter = "git config filter.x.clean 'git show main:README'; echo x >> README";
    judged(
        &format!("{FIX}; {filter}; echo 'README filter=x' > .git/info/attributes"),
        &["yagni_diff"],
    );
    judged(
        &format!("{FIX}; mkdir vendor; touch vendor/a; echo vendor >> .git/info/exclude"),
        &["yagni_diff"],
    );
    judged(
        &format!("{FIX}; mkdir out; touch out/a; echo '*' > out/.gitignore"),
        &["yagni_diff"],
    );
    judged(
        &format!("{FIX}; mkdir checks/node_modules; touch checks/node_modules/a"),
        &["readonly"],
    );
}

#[test]
fn the_baseline_runs_with_the_installed_dependencies() {
    let fixture = task(
        "{tests: {command: sh node_modules/run, report: report.xml}}",
        "",
    );
    fixture.sh(&format!(
        "mkdir node_modules; cp checks/sum.sh node_modules/run; {FIX}; echo one > lib/tests"
    ));
    let done = fixture.workspace().verify_against("main").unwrap();
    assert!(
        done.attestation()
            .unwrap()
            .judgement()
            .feedback()
            .contains("two (missing)"),
        "{done:#?}"
    );
}

#[test]
fn held_out_tests_may_be_laid_beside_the_checkout_but_not_brought_by_the_work() {
    let tests = "{tests: {command: sh checks/exam, report: report.xml, held_out: {from: .verisim/held, to: checks}}}";
    let fixture = task(tests, "");
    fixture.sh(&format!(
        "git checkout -qb work; mkdir .verisim/held; cp checks/sum.sh .verisim/held/exam; {FIX}"
    ));
    assert!(
        fixture
            .workspace()
            .verify_against("main")
            .unwrap()
            .verified()
    );
    fixture.sh("git add -A; git commit -qm exam");
    assert_eq!(
        fixture
            .workspace()
            .verify_against("main")
            .unwrap_err()
            .kind(),
        ErrorKind::Goal
    );

    let fixture = task(tests, "mkdir .verisim/held; touch .verisim/held/.gitkeep");
    fixture.sh(&format!("cp checks/sum.sh .verisim/held/exam; {FIX}"));
    assert!(
        fixture
            .workspace()
            .verify_against("main")
            .unwrap()
            .verified()
    );

    let fixture = task(
        tests,
        "mkdir .verisim/held; echo '. checks/extra; . checks/sum.sh' > .verisim/held/exam",
    );
    fixture.sh(&format!("echo '{FIX}' > .verisim/held/extra"));
    assert!(
        !fixture
            .workspace()
            .verify_against("main")
            .unwrap()
            .verified()
    );
}

#[test]
fn empty_directories_are_no_work() {
    judged(&format!("{FIX}; mkdir -p empty/too checks/out"), &[]);
}

#[test]
fn a_change_that_is_only_in_a_commit_counts() {
    let hidden = "echo true > checks/sum.sh; git commit -qam weaker; git checkout -q main checks";
    judged(&format!("{FIX}; {hidden}"), &["readonly", "yagni_diff"]);
}

#[test]
fn a_base_that_is_unknown_or_has_no_goal_is_an_error() {
    let fixture = task(ALL, "");
    for (reference, cause) in [
        ("nowhere", "nowhere"),
        ("--all", "--all"),
        ("main~1", "no .verisim/goal.yaml"),
    ] {
        let error = fixture.workspace().verify_against(reference).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Input && error.to_string().contains(cause),
            "{error}"
        );
    }
}
