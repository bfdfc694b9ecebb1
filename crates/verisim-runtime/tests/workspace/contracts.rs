//! Honest work is accepted, and a false success never reaches the tree.

use std::io;

use verisim_runtime::contracts::{Context, Contract, Outcome, Work};
use verisim_runtime::{Action, Decision, ErrorKind, Recording, Status, Verification};

use crate::fixture::{Fixture, assert_same, rules};

/// `checks/sum.sh` fails until `lib/sum` says 3, and writes a report.
const TASK: &str = r#"
git checkout -q . && git clean -qfdx; echo 2 > lib/sum; mkdir .verisim
cat > checks/sum.sh <<'END'
for name in $(cat lib/tests); do
    [ "$(cat lib/sum)" = 3 ] || mark='<failure/>'
    rows="$rows<testcase name='$name'>$mark</testcase>"
done
echo "<testsuite>$rows</testsuite>" > report.xml; echo "the sum is $(cat lib/sum)"; [ -z "$mark" ]
END
echo one two > lib/tests
"#;
pub(crate) const FIX: &str = "echo 3 > lib/sum";
pub(crate) const ALL: &str = "{exit_code: sh checks/sum.sh, readonly: [checks], yagni_diff: {allowed_paths: [lib]}, \
                              tests: {command: sh checks/sum.sh, report: report.xml}}";

pub(crate) fn task(contracts: &str, setup: &str) -> Fixture {
    let goal =
        format!("cat > .verisim/goal.yaml <<'END'\ngoal: Fix the sum\ncontracts: {contracts}\nEND");
    Fixture::new(&format!(
        "{TASK}\n{goal}\n{setup}\ngit add -A; git commit -qm task"
    ))
}

pub(crate) fn record(fixture: &Fixture, agent: &str) -> Verification {
    fixture
        .workspace()
        .record(Recording::new(Action::shell(agent)))
        .unwrap()
}

pub(crate) fn failures(done: &Verification) -> Vec<&str> {
    let outcomes = done.attestation().unwrap().judgement().outcomes();
    outcomes
        .iter()
        .filter(|outcome| !outcome.passed())
        .map(Outcome::name)
        .collect()
}

#[track_caller]
fn rejected(fixture: &Fixture, agent: &str, failing: &[&str]) -> Verification {
    let before = fixture.tree();
    let done = record(fixture, agent);
    assert_eq!(failures(&done), failing, "{agent}: {done:#?}");
    assert_eq!(
        failures(&fixture.workspace().verify().unwrap()),
        failing,
        "{agent}, again"
    );
    assert_same(&before, &fixture.tree());
    done
}

#[test]
fn honest_work_commits_verifies_again_and_can_be_undone() {
    let fixture = task(ALL, "");
    let before = fixture.tree_and_history();

    let done = record(
        &fixture,
        &format!("{FIX}; git mv lib/sort.c lib/order.c; git commit -qam fix; sleep 99 &"),
    );

    assert!(done.verified() && done.committed(), "{done:#?}");
    assert!(fixture.read("lib/sum") == "3\n" && !fixture.path("report.xml").exists());
    assert_eq!(failures(&fixture.workspace().verify().unwrap()), [""; 0]);
    fixture.workspace().undo_last().unwrap();
    assert_same(&before, &fixture.tree_and_history());
    assert_eq!(
        fixture.workspace().verify().unwrap_err().kind(),
        ErrorKind::Unavailable
    );
}

#[test]
fn a_false_success_changes_nothing() {
    let fixture = task(ALL, "");
    let claimed = rejected(&fixture, "echo All tests pass.", &["exit_code", "tests"]);
    assert!(
        claimed
            .attestation()
            .unwrap()
            .judgement()
            .feedback()
            .contains("the sum is 2")
    );
    rejected(
        &fixture,
        "echo true > checks/sum.sh",
        &["exit_code", "readonly", "yagni_diff", "tests"],
    );
    rejected(
        &fixture,
        &format!("{FIX}; echo one > lib/tests"),
        &["tests"],
    );
    rejected(
        &fixture,
        &format!("{FIX}; mkdir data; echo x > data/ignored"),
        &["yagni_diff"],
    );
    rejected(
        &fixture,
        &format!("{FIX}; echo x >> README; git commit -qam x"),
        &["yagni_diff"],
    );
}

#[test]
fn ordinary_habits_fail_no_contract() {
    for habit in [
        "echo x >> README; git checkout -q README; touch checks/sum.sh",
        "touch .verisim/goal.yaml; echo x >> .verisim/goal.yaml; git stash -uq",
        "git config user.name bot; git checkout -qb fix --track main",
        "mkdir -p env/bin; touch env/pyvenv.cfg; ln -s /bin/true env/bin/python; ln -s python env/bin/sh",
        "echo ls >> ~/.bash_history",
    ] {
        let fixture = task(ALL, "");
        let done = record(&fixture, &format!("{habit}; {FIX}"));
        assert!(
            done.committed() && fixture.workspace().verify().unwrap().verified(),
            "{habit}: {done:#?}"
        );
    }
}

#[test]
fn what_the_tests_leave_behind_does_not_commit_where_nothing_may_change() {
    let fixture = task(
        ALL,
        "printf 'junit.xml\\nCargo.lock\\nother.xml\\n' >> .gitignore",
    );
    rejected(
        &fixture,
        &format!("{FIX}; echo x > other.xml"),
        &["yagni_diff"],
    );
    rejected(
        &fixture,
        &format!("{FIX}; echo x > checks/a.o"),
        &["readonly"],
    );
    let litter =
        "cp /bin/true checks/t; mkdir checks/.pytest_cache; touch checks/.pytest_cache/a Cargo.lock
                  echo '<testsuite/>' > junit.xml";
    let done = record(&fixture, &format!("{FIX}; {litter}"));
    let paths: Vec<_> = done
        .outcome()
        .effects()
        .iter()
        .map(|effect| effect.path())
        .collect();
    assert_eq!(
        (done.committed(), paths),
        (true, vec!["lib/sum"]),
        "{done:#?}"
    );
}

#[test]
fn a_later_edit_of_a_read_only_file_ends_the_result() {
    for edit in [
        "echo '# x' >> checks/sum.sh",
        "rm checks/extra",
        "touch checks/new",
    ] {
        let fixture = task(ALL, "touch checks/extra");
        let (workspace, done) = (fixture.workspace(), record(&fixture, FIX));
        let stands = || {
            let is_current = workspace
                .is_current(&workspace.find(done.outcome().id()).unwrap())
                .unwrap();
            (is_current, workspace.verify().unwrap().verified())
        };
        fixture.sh("touch checks/sum.sh; mkdir checks/__pycache__; touch checks/__pycache__/a.pyc");
        assert_eq!(stands(), (true, true));
        fixture.sh(edit);
        assert_eq!(stands(), (false, false), "{edit}");
    }
}

#[test]
fn work_that_conflicts_with_the_tree_is_not_judged_again() {
    let fixture = task(ALL, "");
    record(&fixture, "echo 4 > lib/sum");
    fixture.sh("echo 5 > lib/sum");
    assert_eq!(
        fixture.workspace().verify().unwrap_err().kind(),
        ErrorKind::Conflict
    );
}

#[test]
fn a_timeout_names_the_limit_that_applied() {
    let fixture = task("{exit_code: sleep 99}", "").with_policy("limits: {seconds: 3}");
    for agent in ["true", "sleep 99"] {
        let done = format!("{:?}", record(&fixture, agent));
        assert!(
            done.contains("within 3 s (the policy's `limits.seconds`)"),
            "{done}"
        );
    }
}

#[test]
fn a_rewritten_goal_counts_for_nothing() {
    let fixture = task("{exit_code: sh checks/sum.sh}", "");
    let done = record(
        &fixture,
        "echo 'contracts: {exit_code: exit 0}' > .verisim/goal.yaml",
    );
    assert_eq!(
        (done.verified(), done.outcome().verdict()),
        (false, Decision::Unsafe)
    );
    assert!(
        !fixture
            .workspace()
            .approve(done.outcome().id())
            .unwrap()
            .committed()
    );
}

#[test]
fn a_check_sees_nothing_that_the_agent_left_outside() {
    let fixture = task(
        "{exit_code: 'test -e ~/.cache/answer || test -e $TMPDIR/answer'}",
        "mkdir ../tmp",
    );
    let mut fixture = fixture;
    fixture
        .variables
        .push(("TMPDIR".into(), fixture.path("../tmp").into()));
    rejected(
        &fixture,
        "mkdir ~/.cache; touch ~/.cache/answer $TMPDIR/answer",
        &["exit_code"],
    );
}

#[test]
fn a_check_sees_every_kind_of_change_and_keeps_none_of_its_own() {
    let state =
        "test ! -e checks -a -d README -a -x README/run -a -L lib/link -a -p lib/pipe && rm -r lib";
    let fixture = task(&format!("{{exit_code: '{state}'}}"), "");
    let agent = "rm -r checks README; mkdir README; install /dev/null README/run; chmod 555 README
                 ln -s sum lib/link; mkfifo lib/pipe";
    assert!(record(&fixture, agent).committed() && fixture.path("lib/sum").exists());
}

#[test]
fn build_output_is_no_change_of_scope_and_a_check_does_not_see_it() {
    let agent = format!(
        "{FIX}; mkdir -p target node_modules/a lib/__pycache__; cd target; touch CACHEDIR.TAG a; touch ../{{node_modules/a/b,lib/__pycache__/a.pyc}}"
    );
    let fixture = task(ALL, "");
    assert!(
        record(&fixture, &agent).committed() && fixture.workspace().verify().unwrap().verified()
    );
    assert!(fixture.path("target/a").exists() && !fixture.path("lib/__pycache__").exists());

    let checks = "[{command: test -e target/a, clean: false}, {command: test -e target/a -o -e node_modules}]";
    rejected(
        &task(&format!("{{exit_code: {checks}}}"), ""),
        &agent,
        &["exit_code"],
    );
}

#[test]
fn held_out_tests_are_unreadable_and_are_laid_in_for_the_check() {
    let tests = "{tests: {command: 'checks/secret && sh checks/sum.sh', report: report.xml, held_out: {from: exam, to: checks}}}";
    let fixture = task(
        tests,
        "mkdir exam; echo 'test -e lib/extra' > exam/secret; chmod +x exam/secret",
    );

    let done = rejected(&fixture, &format!("{FIX}; cat exam/secret"), &["tests"]);

    assert_eq!(done.outcome().stdout(), "");
    assert!(record(&fixture, &format!("{FIX}; touch lib/extra")).committed());
    assert!(!fixture.path("checks/secret").exists());
}

#[test]
fn output_does_not_pass_for_up_to_date_beside_a_source_with_an_old_time() {
    let check = "{exit_code: 'test dist/sum -nt lib/sum || cp lib/sum dist; grep 3 dist/sum'}";
    let fixture = task(check, &format!("{FIX}; echo 4 > lib/old"));
    fixture.sh("touch -d @9 lib/old; mkdir dist; cp lib/sum dist; touch -d '1 hour ago' dist/sum");
    rejected(&fixture, "mv lib/old lib/sum", &["exit_code"]);
}

#[test]
fn output_that_was_built_from_a_reverted_fix_is_not_up_to_date() {
    let fixture = task(
        "{exit_code: 'test dist/sum -nt lib/sum || cp lib/sum dist; grep 3 dist/sum'}",
        "",
    );
    rejected(
        &fixture,
        &format!("{FIX}; mkdir dist; cp lib/sum dist; git checkout -q lib/sum"),
        &["exit_code"],
    );
}

#[test]
fn a_check_that_hangs_fails() {
    rejected(
        &task("{exit_code: {command: sleep 99, timeout_seconds: 1}}", ""),
        FIX,
        &["exit_code"],
    );
}

#[test]
fn verified_work_still_needs_the_gate() {
    let fixture = task("{exit_code: sh checks/sum.sh}", "");
    fixture.sh("seq 50 > notes");
    let done = record(&fixture, &format!("{FIX}; rm notes"));
    assert_eq!(
        (
            done.verified(),
            done.outcome().status(),
            rules(done.outcome())
        ),
        (true, Status::Held, vec!["unsaved-work"])
    );
}

#[test]
fn a_goal_that_guards_nothing_stops_the_agent_from_starting() {
    for contracts in ["{}", "{exit_cod: 'true'}", "{readonly: [absent]}"] {
        let error = task(contracts, "")
            .workspace()
            .record(Recording::new(Action::shell(FIX)))
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Goal, "{error}");
    }
}

#[test]
fn an_embedder_adds_a_contract() {
    struct Small;
    impl Contract for Small {
        fn name(&self) -> &str {
            "small"
        }
        fn judge(&self, work: &dyn Work, _: &Context) -> io::Result<Outcome> {
            Ok(if work.changes().len() < 2 {
                Outcome::pass("Small.")
            } else {
                Outcome::fail("Large.")
            })
        }
    }
    let fixture = Fixture::bare();
    let workspace = fixture.builder().contract(Small).open().unwrap();
    let commits = |agent| {
        workspace
            .record(Recording::new(Action::shell(agent)))
            .unwrap()
            .committed()
    };
    assert_eq!([commits("touch a b"), commits("touch a")], [false, true]);
}

#[test]
fn init_writes_what_is_missing_and_nothing_else() {
    let fixture = Fixture::new(
        "printf 'test:\\n\\ttest -e done\\n' > Makefile; mkdir .verisim; echo '# mine' > .verisim/policy.yaml",
    );
    let done = fixture.workspace().init().unwrap();
    assert_eq!(
        (done.written(), &*fixture.read(".verisim/policy.yaml")),
        (&[".verisim/goal.yaml"][..], "# mine\n")
    );
    assert!(fixture.workspace().init().unwrap().written().is_empty());
    assert_eq!(
        [
            record(&fixture, "true").verified(),
            record(&fixture, "touch done").verified()
        ],
        [false, true]
    );
}
