//! A workspace that stays open has its next sandbox begun beforehand.

use std::fs;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use verisim_runtime::{Action, Workspace};

use crate::fixture::Fixture;

/// This thread's, so that other tests do not count.
fn children() -> Vec<i32> {
    let listed = fs::read_to_string("/proc/thread-self/children").unwrap();
    listed
        .split_whitespace()
        .map(|pid| pid.parse().unwrap())
        .collect()
}

/// Those that remain once ended sandboxes have been torn down.
#[track_caller]
fn settled_children(count: usize) -> Vec<i32> {
    let look = |_| {
        std::thread::sleep(Duration::from_millis(20));
        Some(children()).filter(|found| found.len() == count)
    };
    (0..2000)
        .find_map(look)
        .unwrap_or_else(|| panic!("{:?} remain", children()))
}

fn warmed(fixture: &Fixture) -> Workspace {
    let workspace = fixture.workspace();
    (0..4).for_each(|_| {
        assert!(
            workspace
                .run(Action::shell("date +%N > now"))
                .unwrap()
                .committed()
        )
    });
    workspace
}

#[test]
fn two_processes_wait_and_end_with_the_workspace() {
    let fixture = Fixture::bare();
    let workspace = warmed(&fixture);
    settled_children(2);
    drop(workspace);
    settled_children(0);
    assert_eq!(fixture.state_entries("stages"), 0);
}

#[test]
fn they_hold_none_of_a_large_heap() {
    let (fixture, heap) = (Fixture::bare(), std::hint::black_box(vec![1_u8; 256 << 20]));
    let _workspace = warmed(&fixture);
    for pid in settled_children(2) {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let held = status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"))
            .unwrap();
        assert!(
            held.trim().parse::<usize>().unwrap() << 10 < heap.len() / 8,
            "{status}"
        );
    }
}

#[test]
fn commands_go_on_after_either_is_killed() {
    for victim in 0..2 {
        let fixture = Fixture::bare();
        let workspace = warmed(&fixture);
        let pid = Pid::from_raw(settled_children(2)[victim]).unwrap();
        rustix::process::kill_process(pid, Signal::KILL).unwrap();
        (0..3).for_each(|_| {
            assert!(
                workspace
                    .run(Action::shell("echo a >> log"))
                    .unwrap()
                    .committed()
            )
        });
        assert_eq!(fixture.read("log"), "a\na\na\n");
        drop(workspace);
        settled_children(0);
    }
}

#[test]
fn a_spare_sees_the_machine_as_it_is_when_it_is_used() {
    let fixture = Fixture::bare();
    let workspace = warmed(&fixture);
    fixture.sh("echo new > now; mkdir ~/.ssh; echo key > ~/.ssh/id_test");
    assert_eq!(
        workspace
            .run(Action::shell("eval cat now ~/.ssh/id_test"))
            .unwrap()
            .stdout(),
        "new\n"
    );
}
