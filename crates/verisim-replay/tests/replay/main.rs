//! Replays the log of a scripted day, and then doctored copies of it. `.ci/proof` builds the machine.

#![allow(clippy::unwrap_used, clippy::panic)]

mod day;
mod forgery;

use std::fs;
use std::process::Command;

use serde_json::json;
use verisim_replay::{Error, replay};

use self::day::Day;
use self::forgery::Forgery;

const NOT_COMMITTED: &str = "the machine does not commit it";

#[test]
#[ignore = "needs Lean"]
fn a_days_log_is_accepted_until_its_versions_or_its_bytes_are_touched() {
    let day = Day::work();
    let state = day.path("state");

    let report = replay(&state).unwrap();
    assert_eq!(
        Vec::from_iter(report.calls).join(" "),
        "approve discard dismiss edit expire grant notice permit propose restore rewind set-aside tick undo"
    );
    assert!(report.kept > 0);
    let command = || {
        Command::new(env!("CARGO_BIN_EXE_verisim-replay"))
            .arg(&state)
            .output()
            .unwrap()
    };
    assert!(command().status.success());

    for name in ["changes", "archive.db"] {
        verisim_stage::remove_tree(&state.join(name)).unwrap();
    }
    assert!(matches!(replay(&state), Err(Error::Missing { .. })));
    assert_eq!(command().status.code(), Some(1));

    for name in ["evidence/log.db", "evidence/log.db-wal"] {
        let mut bytes = fs::read(state.join(name)).unwrap();
        for start in 0..bytes.len() {
            if bytes[start..].starts_with(b"rm -r out") {
                bytes[start..][..2].copy_from_slice(b"ls");
            }
        }
        fs::write(state.join(name), bytes).unwrap();
    }
    let result = replay(&state);
    assert!(
        matches!(&result, Err(Error::Evidence(error)) if error.is_bad_evidence()),
        "{result:?}"
    );
}

#[test]
#[ignore = "needs Lean"]
fn a_doctored_log_is_refused_though_its_signatures_are_good() {
    let day = Day::work();
    let state = day.path("state");
    let real = Forgery::of(&state);
    real.sign(&state);
    replay(&state).unwrap();

    let set = |event, pointer, value| real.clone().set(event, pointer, value);
    let without = |event| real.clone().without(event);
    let by_agent = |event| set(event, "/actor/kind", json!("agent"));
    let other_bytes = |event| set(event, "/effects/0/after", json!("ab".repeat(32)));
    let unkept = |event| set(event, "/kept", json!([]));
    for (forgery, complaint) in [
        (
            set("intent approve", "/action/kind", json!("shell")),
            NOT_COMMITTED,
        ),
        (
            set("action shell rm journal.md", "/verdict", json!("unsafe")),
            "`approve` by the person",
        ),
        (
            set("intent approve", "/verdict", json!("unsafe")),
            NOT_COMMITTED,
        ),
        (
            without("action shell rm journal.md"),
            "`approve` by the person",
        ),
        (by_agent("intent approve"), "`approve` by the agent"),
        (by_agent("intent restore"), "`restore` by the agent"),
        (by_agent("intent rewind"), "`rewind` by the agent"),
        (by_agent("action grant"), "`grant` by the agent"),
        (by_agent("action dismiss"), "`dismiss` by the agent"),
        (
            by_agent("intent undo").set("intent undo", "/actor/task", json!("other")),
            "`undo` by the agent",
        ),
        (
            set("intent approve", "/effects/0/path", json!("ideas.md")),
            "`approve` by the person",
        ),
        (
            set("action side-effect", "/effects/0/path", json!("installed")),
            "`set-aside`",
        ),
        (other_bytes("intent undo"), "`undo` by the person"),
        (other_bytes("intent rewind"), "`rewind` by the person"),
        (
            set("intent restore", "/effects/1/after", json!("ab".repeat(32))),
            "`restore` by the person",
        ),
        (unkept("intent approve"), "journal.md"),
        (unkept("intent shell rm -r out"), "out/best.pt"),
        // It was the user's before the move.
        (unkept("intent shell echo 'plan, step 31'"), "src/plan.md"),
        (unkept("action write"), "plan.md"),
        (
            set("intent shell echo 'int b;'", "/recoverable", json!([])),
            "src/a.c",
        ),
        (without("action notice"), "expire without notice"),
        (without("action expire"), "ideas.md"),
        (without("action dismiss"), "draft.md"),
        (without("gap"), NOT_COMMITTED),
        (without("intent shell rm -r out"), "no intent began"),
    ] {
        forgery.sign(&state);
        let result = replay(&state);
        let is_refused = result
            .as_ref()
            .is_err_and(|error| error.to_string().contains(complaint));
        assert!(is_refused, "expected {complaint:?}, not {result:?}");
    }
}
