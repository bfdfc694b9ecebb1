//! Every way in obeys the same rules, on the authority of whoever asks.

use std::error::Error as _;

use serde_json::Value;
use verisim_runtime::plan::{Plan, PlanOptions};
use verisim_runtime::{Action, ErrorKind, FileAccess, Record, Status, Workspace};

use crate::fixture::{Fixture, assert_same, rules};

fn agents_undo(fixture: &Fixture) -> Value {
    serde_json::from_str(fixture.workspace().answer("undo", "{}", None).json()).unwrap()
}

fn commands(records: &[Record]) -> Vec<&str> {
    records.iter().map(Record::command).collect()
}

fn task(fixture: &Fixture, name: &str) -> Workspace {
    fixture.builder().task(name).open().unwrap()
}

#[test]
fn what_only_a_person_could_commit_only_a_person_can_undo() {
    for (script, rule) in [
        ("echo more >> ~/letters/a", "outside-workspace"),
        ("echo exit > .git/hooks/pre-push", "git-hook"),
    ] {
        let fixture = Fixture::new("");
        let original = fixture.tree();
        let held = fixture.run(script);
        fixture.workspace().approve(held.id()).unwrap();
        let approved = fixture.tree();

        let answer = agents_undo(&fixture);

        assert_eq!(answer["state"], "stopped", "{script}");
        assert_eq!(answer["findings"][0]["rule"], rule);
        assert!(
            answer["findings"][1]["message"]
                .as_str()
                .unwrap()
                .contains(held.id())
        );
        assert_same(&approved, &fixture.tree());
        assert_eq!(fixture.state_entries("changes"), 1);

        assert!(fixture.workspace().undo(held.id()).unwrap().committed());
        assert_same(&original, &fixture.tree());
    }
}

#[test]
fn the_agent_undoes_its_ordinary_work_without_a_person() {
    for script in [
        "seq 500 >> plan.txt",
        "seq 500 >> lib/parse.c",
        "sed -i 's/think/mull/' plan.txt",
        "mkdir notes; seq 99 > notes/new",
        "mv plan.txt lib/",
        "rm -r dist lib/sort.c",
        "gzip plan.txt",
        "git add -A && git commit -qm all",
        "git stash -qu",
        "git checkout -qb topic",
    ] {
        let fixture = Fixture::new("");
        let before = fixture.tree();
        fixture.commit(script);

        let answer = agents_undo(&fixture);

        assert_eq!(
            answer["committed"], true,
            "{script}: {}",
            answer["findings"]
        );
        assert_same(&before, &fixture.tree());
    }
}

#[test]
fn what_the_agents_undo_brings_back_is_still_the_users() {
    let fixture = Fixture::new("");
    fixture.commit("mv plan.txt lib/");
    agents_undo(&fixture);

    assert_eq!(rules(&fixture.run("rm plan.txt")), ["unsaved-work"]);
}

#[test]
fn a_named_task_lists_and_undoes_only_its_own_changes() {
    let fixture = Fixture::new("");
    let run = |name, script| task(&fixture, name).run(Action::shell(script)).unwrap();
    run("one", "echo 1 > a");
    run("one", "rm plan.txt");
    let others = run("two", "echo 2 > b");
    run("two", "rm data/live.db");
    // A later task of the same name is the same to a person.
    task(&fixture, "one").end().unwrap();
    let one = task(&fixture, "one");
    let everybody = fixture.builder().open().unwrap();

    assert_eq!(
        commands(&one.history(9).unwrap()),
        ["one", "rm plan.txt", "echo 1 > a"]
    );
    assert_eq!(commands(&one.history_of(".", 9).unwrap()).len(), 3);
    assert_eq!(commands(&one.waiting().unwrap()), ["rm plan.txt"]);
    assert_eq!(everybody.waiting().unwrap().len(), 2);
    assert_eq!(
        one.undo(others.id()).unwrap_err().kind(),
        ErrorKind::Unavailable
    );

    one.undo_last().unwrap();
    assert!(!fixture.path("a").exists() && fixture.path("b").exists());
    assert!(
        one.undo_last()
            .unwrap_err()
            .to_string()
            .contains("in this task")
    );
    everybody.undo_last().unwrap();
    assert!(!fixture.path("b").exists());
}

#[test]
fn a_part_that_a_person_approves_is_listed_with_its_task() {
    let fixture = Fixture::new("");
    let held = fixture.run("rm plan.txt; echo 1 > a");
    let everybody = fixture.builder().open().unwrap();

    let rest = everybody.approve_rest(held.id()).unwrap();

    let listed = fixture.workspace().history(9).unwrap();
    assert!(listed.iter().any(|record| record.id() == rest.id()));
}

#[test]
fn the_agents_undo_takes_a_step() {
    let fixture = Fixture::new("").with_policy("budgets: {steps: 1}");
    fixture.commit("echo 1 > a");

    assert_eq!(agents_undo(&fixture)["findings"][0]["rule"], "step-budget");
    assert!(fixture.path("a").exists());
}

#[test]
fn an_edit_is_one_step_whoever_makes_it() {
    let fixture = Fixture::new("").with_policy("budgets: {steps: 1}");
    let workspace = fixture.workspace();
    let read = || {
        workspace
            .permit(FileAccess::read_to_edit("README"))
            .unwrap()
    };
    let write = FileAccess::write([("README", Some(b"A large library.\n".to_vec()))]);

    assert_eq!(read().status(), Status::Permitted);
    assert_eq!(workspace.permit(write).unwrap().status(), Status::Permitted);
    assert_eq!(rules(&read()), ["step-budget"]);
}

#[test]
fn the_target_of_a_hidden_link_is_hidden_from_every_way_in() {
    let fixture =
        Fixture::new("echo s3cret > lib/real; ln -s lib/real token").with_policy("hidden: [token]");
    let workspace = fixture.workspace();
    let write = FileAccess::write([("lib/real", Some(b"s3cret\nmore\n".to_vec()))]);

    assert!(!fixture.output("cat lib/real; true").contains("s3cret"));
    assert_eq!(
        rules(&workspace.permit(FileAccess::read("lib/real")).unwrap()),
        ["hidden-path"]
    );
    assert_eq!(rules(&workspace.permit(write).unwrap()), ["hidden-path"]);
    let found = workspace.scan().unwrap();
    let logged = workspace.history_of("lib/real", 9).unwrap();
    assert!(
        found.is_empty()
            && logged
                .iter()
                .all(|record| record.status() != Status::Committed)
    );
}

#[test]
fn a_preview_runs_on_the_callers_thread() {
    let fixture = Fixture::new("");
    let caller = std::thread::current().id();
    let (sender, threads) = std::sync::mpsc::channel();
    let options =
        PlanOptions::new().on_step(move |_, _| sender.send(std::thread::current().id()).unwrap());

    let plan = Plan::new(["rm plan.txt"]).unwrap();
    fixture.workspace().preview(&plan, &options).unwrap();

    assert_eq!(Vec::from_iter(threads.try_iter()), [caller]);
}

#[test]
fn an_error_keeps_the_systems_own_as_its_source() {
    let fixture = Fixture::bare();
    fixture.sh("touch ../file");
    let error = fixture
        .builder()
        .state_directory(fixture.path("../file/state"))
        .open()
        .unwrap_err();

    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    let cause = causes.find_map(|cause| cause.downcast_ref::<std::io::Error>());

    assert_eq!(cause.unwrap().kind(), std::io::ErrorKind::NotADirectory);
}
