//! Work is tried and judged, and only the chosen candidate commits.

use std::time::Duration;

use verisim_runtime::plan::{Plan, PlanOptions};
use verisim_runtime::{Action, ErrorKind, Fork, Outcome, Status};

use crate::fixture::{Fixture, assert_same, rules};

const RANDOM: &str = "head -c 16 /dev/urandom | base64 | tee drawn";
const GOAL: &str = "mkdir .verisim; echo 'grep -q right answer' > checks/run.sh; git commit -qm check checks
    printf 'goal: Answer\\ncontracts:\\n  exit_code: sh checks/run.sh\\n  readonly: [checks]\\n' > .verisim/goal.yaml";

fn run(fork: &Fork, script: &str) -> Outcome {
    fork.run(Action::shell(script)).unwrap()
}

#[test]
fn a_kept_change_commits_its_very_bytes_when_it_is_approved() {
    let fixture = Fixture::new("");
    let (workspace, before) = (fixture.workspace(), fixture.tree());
    let [first, second] = [(); 2].map(|()| workspace.run(Action::shell(RANDOM).keep()).unwrap());
    assert_eq!(first.status(), Status::Kept);
    assert_same(&before, &fixture.tree());
    assert!(
        workspace
            .diff_of(second.id())
            .unwrap()
            .to_patch()
            .contains(&*second.stdout())
    );

    assert!(workspace.approve(second.id()).unwrap().committed());

    assert_eq!(fixture.read("drawn"), second.stdout());
    assert_eq!(
        workspace.approve(first.id()).unwrap_err().kind(),
        verisim_runtime::ErrorKind::Conflict
    );
}

#[test]
fn keeping_does_not_hide_what_the_gate_finds() {
    let fixture = Fixture::new("");
    let keep = |script| {
        fixture
            .workspace()
            .run(Action::shell(script).keep())
            .unwrap()
            .status()
    };
    assert_eq!(keep("rm plan.txt"), Status::Held);
    assert_eq!(keep("echo {} > .mcp.json"), Status::Refused);
}

#[test]
fn a_previewed_plan_can_be_kept() {
    let fixture = Fixture::new("");
    let workspace = fixture.workspace();
    let plan = Plan::new(["mkdir new", "echo 1 > new/a"]).unwrap();
    let preview = workspace
        .preview(&plan, &PlanOptions::new().keep())
        .unwrap();
    assert!(!fixture.path("new").exists());

    workspace.approve(preview.outcome().id()).unwrap();

    assert_eq!(fixture.read("new/a"), "1\n");
}

#[test]
fn forks_work_side_by_side_and_only_the_winner_commits() {
    for start in ["true", "sleep 99 &"] {
        let fixture = Fixture::new("");
        fixture.commit(start);
        let (workspace, before) = (fixture.workspace(), fixture.tree());
        let forks = [0, 1, 2].map(|_| workspace.fork().unwrap());
        std::thread::scope(|scope| {
            for (number, fork) in forks.iter().enumerate() {
                scope.spawn(move || {
                    run(
                        fork,
                        &format!("mkdir own-{number}; cd own-{number}; export N={number}"),
                    );
                    run(fork, RANDOM);
                    assert_eq!(
                        run(fork, "echo $N ../own-*").stdout(),
                        format!("{number} ../own-{number}\n")
                    );
                });
            }
        });
        assert_same(&before, &fixture.tree());
        let drawn = run(&forks[1], "cat drawn");
        assert_eq!(drawn.status(), Status::Forked);
        assert!(
            forks[1]
                .diff()
                .unwrap()
                .to_patch()
                .contains(&*drawn.stdout())
        );

        let won = forks[1].commit().unwrap();

        assert_eq!(
            fixture.sh("echo own-*; cat own-1/drawn"),
            format!("own-1\n{}", drawn.stdout())
        );
        assert_eq!(
            forks[1].commit().unwrap_err().kind(),
            ErrorKind::Unavailable
        );
        drop(forks);
        assert!(workspace.undo(won.id()).unwrap().committed());
        assert!(!fixture.path("own-1").exists());
    }
}

#[test]
fn each_fork_is_judged_by_the_contracts() {
    let fixture = Fixture::new(GOAL);
    let workspace = fixture.workspace();
    for (script, is_done) in [
        ("echo wrong > answer", false),
        ("echo true > checks/run.sh", false),
        ("echo right > answer", true),
    ] {
        let fork = workspace.fork().unwrap();
        run(&fork, script);
        assert_eq!(fork.verify(None).unwrap().verified(), is_done, "{script}");
        assert!(!fixture.path("answer").exists());
        if is_done {
            assert!(fork.commit().unwrap().committed());
        }
    }
    assert_eq!(fixture.read("answer"), "right\n");
}

#[test]
fn a_fork_passes_the_gate_as_one_change() {
    let fixture = Fixture::new("");
    let workspace = fixture.workspace();
    let [loses, mends, late] = [(); 3].map(|()| workspace.fork().unwrap());

    assert_eq!(rules(&run(&loses, "rm plan.txt")), ["unsaved-work"]);
    assert_eq!(loses.commit().unwrap().status(), Status::Held);

    run(&mends, "cp plan.txt /tmp/plan; rm plan.txt");
    run(&mends, "cp /tmp/plan plan.txt; echo fork >> README");
    run(&late, "echo late >> README");
    assert!(mends.commit().unwrap().committed());

    assert_eq!(late.commit().unwrap().status(), Status::Conflict);
    assert_eq!(fixture.read("README"), "A small library.\nfork\n");
}

#[test]
fn a_fork_with_half_a_commands_writes_cannot_commit() {
    let fixture = Fixture::new("");
    let fork = fixture.workspace().fork().unwrap();
    let cut = |script: &str| {
        let call = fork
            .start(Action::shell(format!("{script}; echo; sleep 99")))
            .unwrap();
        call.read();
        call.kill();
        call.wait().unwrap().status()
    };
    assert_eq!(cut("true"), Status::Interrupted);
    assert_eq!(rules(&run(&fork, "touch a")), [""; 0]);

    cut("touch half");

    assert!(!fork.commit().unwrap().committed());
    assert!(!fixture.path("half").exists());
}

#[test]
fn a_discarded_fork_stops_and_leaves_nothing() {
    let fixture = Fixture::new("");
    let (workspace, before) = (fixture.workspace(), fixture.tree());
    let fork = workspace.fork().unwrap();
    let call = fork
        .start(Action::shell("touch a; echo; sleep 99"))
        .unwrap();
    call.read();

    fork.discard();

    assert!(!call.wait().unwrap().committed());
    assert_eq!(fork.diff().unwrap_err().kind(), ErrorKind::Unavailable);
    assert_same(&before, &fixture.tree());

    let fork = workspace.fork().unwrap();
    workspace.end().unwrap();
    assert_eq!(fork.commit().unwrap_err().kind(), ErrorKind::Unavailable);
}

#[test]
fn a_persons_decision_can_be_awaited() {
    let fixture = Fixture::new("");
    let workspace = fixture.workspace();
    for wanted in [Status::Discarded, Status::Committed] {
        let held = fixture.run("rm plan.txt");
        let wait = |limit| workspace.wait_for_decision(held.id(), limit, None).unwrap();
        assert_eq!(wait(Some(Duration::from_millis(10))), Status::Held);

        std::thread::scope(|scope| {
            let decision = scope.spawn(|| wait(None));
            let person = fixture.builder().open().unwrap();
            match wanted {
                Status::Committed => person.approve(held.id()).unwrap(),
                _ => person.discard(held.id()).unwrap(),
            };
            assert_eq!(decision.join().unwrap(), wanted);
        });
    }
}
