//! The log says what state each action produced, and where it does not know.

use ring::digest::{SHA256, digest};
use serde_json::value::RawValue;
use verisim_runtime::evidence::{Log, Verifier};
use verisim_runtime::{ActionKind, Record};

use crate::fixture::Fixture;

fn effects(records: &[Record]) -> Vec<String> {
    records
        .iter()
        .filter(|record| record.is_gap())
        .flat_map(Record::effects)
        .map(ToString::to_string)
        .collect()
}

fn gaps(fixture: &Fixture) -> Vec<String> {
    effects(&fixture.workspace().history(100).unwrap())
}

#[test]
fn only_what_becomes_real_moves_the_state_and_an_auditor_can_follow_it() {
    let fixture = Fixture::new("");
    fixture.commit("echo a > a");
    let held = fixture.run("rm plan.txt");
    fixture.commit("cat a");
    fixture.sh("echo b >> a");
    fixture.commit("mv a b");
    fixture.workspace().approve(held.id()).unwrap();
    fixture.workspace().undo_last().unwrap();

    let log = Log::open(&fixture.workspace().evidence_directory()).unwrap();
    let (mut state, mut intended, mut moves) = (digest(&SHA256, b""), String::new(), 0);
    for event in (0..log.size().unwrap()).map(|index| log.event(index).unwrap()) {
        assert_eq!(event.lineage().unwrap().before, state.as_ref());
        let data: std::collections::HashMap<String, Box<RawValue>> = event.predicate().unwrap();
        if event.kind() != "outcome" {
            intended = data["effects"].get().into();
        }
        if ["outcome", "gap"].contains(&event.kind()) {
            (state, moves) = (
                digest(&SHA256, &[state.as_ref(), intended.as_bytes()].concat()),
                moves + 1,
            );
        }
        assert_eq!(event.lineage().unwrap().after, state.as_ref());
    }
    assert_eq!(
        (moves, Verifier::new().verify_log(&log).unwrap().events),
        (5, 11)
    );
}

#[test]
fn a_change_made_outside_is_a_gap_once_it_is_touched() {
    let fixture = Fixture::new("");
    fixture.commit("echo 1 | tee edited removed mode revived; echo more >> README");
    fixture.commit("rm revived");
    fixture.sh("echo 2 >> edited; rm removed; chmod +x mode; echo 3 > revived; touch README");
    assert_eq!(gaps(&fixture), [""; 0]);

    fixture.commit("echo 4 | tee -a edited removed mode revived README plan.txt");

    assert_eq!(
        gaps(&fixture),
        [
            "modify edited",
            "metadata mode",
            "delete removed",
            "create revived"
        ]
    );
}

#[test]
fn work_through_verisim_leaves_no_gap() {
    let fixture = Fixture::new("");
    fixture.workspace().scan().unwrap();
    fixture.commit(
        "mkdir -p a/b; echo 1 > a/b/c; ln -s b a/link; mkfifo a/pipe; git add a; git commit -qm a",
    );
    fixture.commit("git mv a z; chmod 700 z; git status");
    fixture.workspace().undo_last().unwrap();
    fixture
        .workspace()
        .approve(fixture.run("rm plan.txt").id())
        .unwrap();

    assert_eq!(effects(&fixture.workspace().scan().unwrap()), [""; 0]);
    assert_eq!(gaps(&fixture), [""; 0]);
}

#[test]
fn a_scan_finds_each_gap_once_and_reads_nothing_hidden() {
    let fixture =
        Fixture::new("mkdir many vault; touch many/{1..1500}").with_policy("hidden: [vault]");
    assert!(fixture.workspace().scan().unwrap().is_empty());
    fixture
        .sh("mv checks ../checks; ln -s ../checks checks; rm many/999; echo new | tee new vault/key README");

    let mut found = effects(&fixture.workspace().scan().unwrap());
    found.sort();

    assert_eq!(
        found,
        [
            "create new",
            "delete checks/run.sh",
            "delete many/999",
            "modify README",
            "modify checks"
        ]
    );
    assert!(fixture.workspace().scan().unwrap().is_empty());
}

#[test]
fn asking_what_made_a_file_so_finds_its_gap() {
    let fixture = Fixture::bare();
    fixture.commit("echo 1 > a");
    fixture.sh("echo 2 > a");

    let history = fixture.workspace().history_of("a", 10).unwrap();

    assert_eq!(
        history.iter().map(Record::action).collect::<Vec<_>>(),
        [ActionKind::Gap, ActionKind::Shell]
    );
    assert_eq!(
        history[0].effects()[0].before(),
        history[1].effects()[0].after()
    );
    assert_eq!(history[0].state_before(), history[1].state_after());
}
