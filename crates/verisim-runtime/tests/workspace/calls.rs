//! A running command is a handle.

use std::task::Poll;
use std::time::Duration;

use verisim_runtime::{Action, Call, Chunk, Signals, Status, Workspace};

use crate::fixture::{Fixture, eventually};

/// Reads until the output so far has `wanted`, and returns it.
#[track_caller]
fn read_until(call: &Call, wanted: &str) -> String {
    let mut seen = String::new();
    while !seen.contains(wanted) {
        let Poll::Ready(Some(chunk)) = call.read_timeout(Duration::from_secs(40)) else {
            panic!("no {wanted:?} in {seen:?}");
        };
        seen += &String::from_utf8_lossy(chunk.bytes());
    }
    seen
}

/// A command that has written `file`, and waits for a line.
fn waiting(workspace: &Workspace, file: &str, signals: &Signals) -> Call {
    let script = format!("echo 1 > {file}; echo ready; read line");
    let action = Action::shell(script).open_input().signals(signals);
    let call = workspace.start(action).unwrap();
    read_until(&call, "ready");
    call
}

#[test]
fn output_comes_while_the_command_runs_and_input_reaches_it() {
    let fixture = Fixture::new("");
    let script = "echo name?; read name; echo oops >&2; echo $name > answer; cat";
    let call = fixture
        .workspace()
        .start(Action::shell(script).open_input())
        .unwrap();

    assert_eq!(call.read(), Some(Chunk::Stdout("name?\n".into())));
    call.write(b"plum\n").unwrap();
    assert_eq!(call.read(), Some(Chunk::Stderr("oops\n".into())));
    assert!(call.wait_timeout(Duration::from_millis(20)).is_none());
    assert!(!fixture.path("answer").exists());

    assert!(call.wait().unwrap().committed());
    assert_eq!(fixture.read("answer"), "plum\n");
    assert_eq!(call.read(), None);
    assert!(call.write(b"late").is_err());
}

#[test]
fn a_slow_reader_holds_the_command_up_and_loses_nothing() {
    let fixture = Fixture::new("");
    let call = fixture
        .workspace()
        .start(Action::shell("head -c 20000000 /dev/zero; touch done"))
        .unwrap();
    let first = call.read().unwrap().bytes().len();
    std::thread::sleep(Duration::from_millis(500));
    assert!(!fixture.path("done").exists());

    let rest: usize = std::iter::from_fn(|| call.read())
        .map(|chunk| chunk.bytes().len())
        .sum();

    assert_eq!(first + rest, 20_000_000);
    assert!(call.wait().unwrap().committed() && fixture.path("done").exists());
}

#[test]
fn a_time_limit_holds_though_nobody_reads() {
    let fixture = Fixture::new("");
    let action = Action::shell("touch half; yes").timeout(Duration::from_millis(300));
    let workspace = fixture.workspace();
    let call = workspace.start(action).unwrap();

    eventually(|| {
        workspace
            .history(1)
            .unwrap()
            .first()
            .is_some_and(|record| record.status() == Status::TimedOut)
    });

    assert_eq!(call.wait().unwrap().status(), Status::TimedOut);
    assert!(!fixture.path("half").exists());
}

#[test]
fn a_terminal_has_its_size_and_follows_a_resize() {
    let fixture = Fixture::new("");
    let script = "test -t 0 -a -t 1 && stty size; read; stty size > size; cat size";
    let call = fixture
        .workspace()
        .start(Action::shell(script).terminal(24, 80))
        .unwrap();
    read_until(&call, "24 80");

    call.resize(30, 100);
    eventually(|| call.write(b"\n").is_ok());

    read_until(&call, "30 100");
    assert!(call.wait().unwrap().committed());
}

#[test]
fn killing_or_dropping_one_call_stops_it_alone_and_commits_nothing_of_it() {
    for start in ["true", "sleep 99 &"] {
        let fixture = Fixture::new("");
        fixture.commit(start);
        let (workspace, signals) = (fixture.workspace(), Signals::new().unwrap());
        let [killed, dropped, spared] =
            ["killed", "dropped", "spared"].map(|file| waiting(&workspace, file, &signals));

        killed.kill();
        drop(dropped);
        assert_eq!(killed.wait().unwrap().status(), Status::Interrupted);
        let is_stopped = |record: &&verisim_runtime::Record| record.status() == Status::Interrupted;
        eventually(|| {
            workspace
                .history(9)
                .unwrap()
                .iter()
                .filter(is_stopped)
                .count()
                == 2
        });
        spared.write(b"\n").unwrap();

        assert!(spared.wait().unwrap().committed());
        assert_eq!(
            fixture.sh("ls killed dropped spared 2>/dev/null; true"),
            "spared\n",
            "{start}"
        );
    }
}

#[test]
fn end_and_signals_stop_every_call_of_the_task() {
    for ends in [true, false] {
        let fixture = Fixture::new("");
        let (workspace, signals) = (fixture.workspace(), Signals::new().unwrap());
        let calls = ["a", "b", "c"].map(|file| waiting(&workspace, file, &signals));

        if ends {
            fixture.workspace().end().unwrap();
        } else {
            signals.interrupt();
        }

        for call in calls {
            let outcome = call.wait_timeout(Duration::from_secs(40)).unwrap().unwrap();
            assert!(!outcome.committed(), "{outcome:?}");
        }
        assert_eq!(fixture.sh("ls a b c 2>/dev/null; true"), "");
    }
}

#[test]
fn a_call_has_variables_and_a_directory_of_its_own() {
    let fixture = Fixture::new("");
    let action = Action::shell("echo $API_TOKEN ${PWD##*/}")
        .env("API_TOKEN", "a b")
        .in_directory("lib");
    assert_eq!(
        fixture.workspace().run(action).unwrap().stdout(),
        "a b lib\n"
    );
    assert_eq!(fixture.output("echo \"<$API_TOKEN>\""), "<>\n");
}

#[test]
fn background_processes_are_listed_read_and_stopped() {
    let fixture = Fixture::new("");
    let workspace = fixture.workspace();
    let talker = fixture.commit("(while sleep 0.05; do echo tick; done) &");
    let quiet = fixture.commit("sleep 99 &");
    let is_from = |id: &str| {
        let processes = workspace.processes();
        processes
            .iter()
            .any(|process| process.started_by.as_deref() == Some(id))
    };
    assert!(is_from(talker.id()) && is_from(quiet.id()));

    eventually(|| {
        workspace
            .process_output(talker.id(), 0)
            .unwrap()
            .0
            .starts_with(b"tick\n")
    });
    assert!(workspace.stop_processes(talker.id()).unwrap() > 0);

    assert!(!is_from(talker.id()) && is_from(quiet.id()));
    let (_, end) = workspace.process_output(talker.id(), 0).unwrap();
    assert_eq!(
        workspace.process_output(talker.id(), end).unwrap(),
        (Vec::new(), end)
    );
}
