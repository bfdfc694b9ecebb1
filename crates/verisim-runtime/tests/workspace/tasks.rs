//! A task feels like a shell, and its ledger adds up.

use verisim_runtime::{Action, Status};

use crate::fixture::{Fixture, rules, stopped};

#[test]
fn directory_and_variables_carry_over_whatever_they_hold() {
    let fixture = Fixture::new("");
    fixture.commit(
        r#"set -eux; cd lib; export A=$'two\nlines "\xff' MY_TOKEN=own; B=local; unset LC_ALL; exit 3"#,
    );
    assert_eq!(
        fixture.output(r#"printf '%q ' "${PWD##*/}" "$A" $MY_TOKEN "${B-none}" "${LC_ALL-none}""#),
        r#"lib $'two\nlines "\377' own none none "#
    );
    assert_eq!(
        fixture
            .workspace()
            .run(Action::program(["printenv", "MY_TOKEN"]))
            .unwrap()
            .stdout(),
        "own\n"
    );
    assert_eq!(fixture.output("cd -> /dev/null; ls README"), "README\n");
}

#[test]
fn nothing_carries_over_from_a_refused_command_an_ended_task_or_without_a_name() {
    let fixture = Fixture::new("");
    let state = "echo ${PWD##*/} ${A-none}";
    fixture.run("cd lib; export A=1; rm parse.c");
    assert_eq!(fixture.output(state), "project none\n");
    fixture.commit("cd lib; export A=1");
    fixture.workspace().end().unwrap();
    assert_eq!(fixture.output(state), "project none\n");

    let unnamed = fixture.builder().open().unwrap();
    unnamed.run(Action::shell("cd lib; export A=1")).unwrap();
    assert_eq!(
        unnamed.run(Action::shell(state)).unwrap().stdout(),
        "project none\n"
    );
}

#[test]
fn a_task_whose_directory_is_gone_starts_at_the_top() {
    let fixture = Fixture::new("");
    fixture.commit("cd dist");
    fixture.sh("rm -r dist");
    assert_eq!(fixture.output("ls README"), "README\n");
}

#[test]
fn deletions_add_up_without_the_tasks_own_files_and_build_output() {
    let fixture = Fixture::new("").with_policy("budgets: {deleted_files: 2}");
    let steps = [
        "rm lib/sort.c",
        "seq 3 > own; rm -r dist; mv README R",
        "rm own lib/print.c",
        "rm R",
    ];
    stopped(&fixture, "deletion-budget", &steps);
}

#[test]
fn past_the_step_budget_nothing_runs_until_the_task_ends() {
    let fixture = Fixture::bare().with_policy("budgets: {steps: 2}");
    let outcome = stopped(&fixture, "step-budget", &["true", "true", "echo ran"]);
    assert_eq!(
        (outcome.exit_code(), outcome.stdout_bytes()),
        (None, &[][..])
    );
    fixture.workspace().end().unwrap();
    fixture.commit("true");
}

#[test]
fn another_tasks_files_are_not_this_ones() {
    let fixture = Fixture::bare();
    fixture
        .builder()
        .task("other")
        .open()
        .unwrap()
        .run(Action::shell("seq 30 > theirs"))
        .unwrap();
    stopped(&fixture, "unsaved-work", &["rm theirs"]);
}

#[test]
fn the_default_ledger_expires_when_idle() {
    let fixture = Fixture::bare().with_policy("limits: {idle_seconds: 1}");
    let run = |script| {
        fixture
            .builder()
            .open()
            .unwrap()
            .run(Action::shell(script))
            .unwrap()
    };
    run("seq 30 > a");
    std::thread::sleep(std::time::Duration::from_millis(2100));
    let late = run("rm a");
    assert_eq!(
        (late.status(), rules(&late)),
        (Status::Held, vec!["unsaved-work"])
    );
}

#[test]
fn a_scripts_own_exit_trap_and_a_broken_path_do_not_end_the_carry_over() {
    let fixture = Fixture::new("");
    assert_eq!(
        fixture.output("trap 'echo bye $?' EXIT; cd lib; export PATH=/nowhere; false"),
        "bye 1\n"
    );
    assert_eq!(
        fixture.output("trap : INT; echo ${PWD##*/} $PATH; cd .."),
        "lib /nowhere\n"
    );
    assert_eq!(fixture.output("echo ${PWD##*/}"), "project\n");
    fixture.output("trap : EXIT; cd lib; : <<E\ntext\nE");
    assert_eq!(fixture.output("echo ${PWD##*/}"), "lib\n");
}
