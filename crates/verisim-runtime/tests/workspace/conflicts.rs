//! Nobody's work is overwritten by a command that did not see it.

use verisim_runtime::{Action, ErrorKind, Outcome, Signals, Status};

use crate::fixture::Fixture;

/// Runs `script`, and while its stage is open, `meanwhile`. A file of the stage says when it is ready.
fn overlapping(fixture: &Fixture, script: &str, meanwhile: impl FnOnce()) -> Outcome {
    let signals = Signals::new().unwrap();
    let script = format!(
        "{script}\ntrap 'rm ready; exit' USR1; : > ready; while :; do sleep 0.02; done 2>/dev/null"
    );
    std::thread::scope(|scope| {
        let running = scope.spawn(|| {
            fixture
                .workspace()
                .run(Action::shell(script).signals(&signals))
                .unwrap()
        });
        while !running.is_finished()
            && fixture
                .direct("find ../state/stages -name ready")
                .stdout
                .is_empty()
        {}
        meanwhile();
        signals.send(rustix::process::Signal::USR1.as_raw());
        running.join().unwrap()
    })
}

#[test]
fn a_concurrent_edit_survives_and_the_rest_can_still_be_taken() {
    let fixture = Fixture::new("");
    let outcome = overlapping(&fixture, "echo agent >> README; touch new", || {
        drop(fixture.sh("echo user >> README"))
    });

    assert_eq!(
        (outcome.status(), outcome.findings()[0].paths()),
        (Status::Conflict, &["README".to_string()][..])
    );
    assert!(!fixture.path("new").exists());
    assert_eq!(
        fixture
            .workspace()
            .approve(outcome.id())
            .unwrap_err()
            .kind(),
        ErrorKind::Conflict
    );
    assert!(
        fixture
            .workspace()
            .approve_rest(outcome.id())
            .unwrap()
            .committed()
            && fixture.path("new").exists()
    );
    assert_eq!(fixture.read("README"), "A small library.\nuser\n");
}

#[test]
fn every_kind_of_interference_is_a_conflict() {
    for (script, interference, path) in [
        ("echo agent > new", "echo user > new", "new"),
        ("rm README", "echo user >> README", "README"),
        ("echo agent >> README", "rm README", "README"),
        ("rm -r checks", "echo user > checks/new", "checks/new"),
        ("touch checks/new", "rm -r checks", "checks"),
        ("echo >> README; echo >> plan.txt", "rm README", "README"),
        (
            "echo >> lib/sort.c",
            "mv lib old; mv ../neighbour/lib lib",
            "lib/sort.c",
        ),
    ] {
        let fixture = Fixture::new("cp -r lib ../neighbour");
        let outcome = overlapping(&fixture, script, || drop(fixture.sh(interference)));
        let conflict = outcome
            .findings()
            .iter()
            .find(|finding| finding.rule() == "conflict");
        assert!(
            conflict.is_some_and(|finding| finding.paths().contains(&path.into())),
            "{script}: {:?}",
            outcome.findings()
        );
    }
}

#[test]
fn work_on_other_files_of_the_same_directory_is_no_conflict() {
    let fixture = Fixture::new("");
    let theirs = "mkdir out; touch out/b lib/b; echo >> lib/sort.c; mkdir -p ~/.cache; echo b > ~/.cache/index";
    let ours = "mkdir out; touch out/a; mv lib/print.c lib/a.c; mkdir -p ~/.cache; echo a > ~/.cache/index";
    assert!(overlapping(&fixture, ours, || drop(fixture.commit(theirs))).committed());
    assert_eq!(
        fixture.sh("echo out/* lib/?.c lib/b"),
        "out/a out/b lib/a.c lib/b\n"
    );
}

#[test]
fn parallel_commands_on_different_files_all_commit() {
    let fixture = Fixture::new("");
    let workspace = fixture.workspace();
    std::thread::scope(|scope| {
        for number in 0..16 {
            let action = Action::shell(format!("mkdir -p out; echo {number} > out/{number}"));
            scope.spawn(|| assert!(workspace.run(action).unwrap().committed()));
        }
    });
    assert_eq!(fixture.sh("ls out | wc -l"), "16\n");
    assert_eq!(workspace.history(99).unwrap().len(), 16);
}

#[test]
fn a_held_change_does_not_overwrite_what_the_user_wrote_since() {
    let fixture = Fixture::new("");
    let held = fixture.run("echo short > plan.txt");
    fixture.sh("echo later >> plan.txt");
    let error = fixture.workspace().approve(held.id()).unwrap_err();
    assert!(
        error.to_string().contains("plan.txt") && fixture.read("plan.txt").ends_with("later\n"),
        "{error}"
    );
}
