//! An embedder's own tools.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use verisim_runtime::{Action, ActionKind, ErrorKind, Record, Status, Tool, ToolError, Workspace};

use crate::fixture::{Fixture, rules};

/// Counts up to three. It reads its count, and later writes it, with no lock of its own.
struct Counter(Arc<AtomicU32>);

impl Tool for Counter {
    fn name(&self) -> &str {
        "count"
    }

    fn state(&self) -> Result<Vec<u8>, ToolError> {
        Ok(u8::try_from(self.0.load(SeqCst))?.to_string().into())
    }

    fn admit(&self, _: &str) -> Result<(), String> {
        if self.0.load(SeqCst) < 3 {
            Ok(())
        } else {
            Err("Three is enough.".into())
        }
    }

    fn call(&self, input: &str) -> Result<String, ToolError> {
        std::thread::sleep(std::time::Duration::from_millis(5));
        let count = self.0.fetch_add(1, SeqCst) + 1;
        match input {
            "fail" => Err("it broke halfway".into()),
            "crash" => panic!("the tool's own bug"),
            _ => Ok(count.to_string()),
        }
    }
}

fn counting(fixture: &Fixture, count: &Arc<AtomicU32>) -> Workspace {
    fixture
        .builder()
        .tool(Counter(count.clone()))
        .open()
        .unwrap()
}

#[test]
fn a_call_is_signed_with_the_state_on_both_sides_even_if_it_fails() {
    let (fixture, count) = (Fixture::bare(), Arc::default());
    let workspace = counting(&fixture, &count);

    let good = workspace
        .run(Action::tool("count", "password=hunter2hunter2"))
        .unwrap();
    let bad = workspace.run(Action::tool("count", "fail")).unwrap();

    assert_eq!(
        (&*good.stdout(), bad.exit_code(), &*bad.stderr()),
        ("1", Some(1), "it broke halfway")
    );
    let hash = |text: &str| {
        ring::digest::digest(&ring::digest::SHA256, text.as_bytes())
            .as_ref()
            .to_vec()
    };
    for (outcome, before, after) in [(good, "0", "1"), (bad, "1", "2")] {
        let record = workspace.find(outcome.id()).unwrap();
        let states =
            [record.state_before(), record.state_after()].map(|state| state.as_bytes().to_vec());
        assert_eq!(
            (states, record.exit_code()),
            ([hash(before), hash(after)], outcome.exit_code())
        );
        assert!(!record.command().contains("hunter2"));
    }
}

#[test]
fn a_call_that_is_unlisted_refused_or_only_tried_does_not_run() {
    let (fixture, count) = (Fixture::bare(), Arc::<AtomicU32>::default());
    let run = |fixture: &Fixture, action| counting(fixture, &count).run(action).unwrap();

    assert_eq!(
        rules(&run(&fixture, Action::tool("other", ""))),
        ["unlisted-tool"]
    );
    assert_eq!(
        run(&fixture, Action::tool("count", "").dry_run()).status(),
        Status::DryRun
    );
    let fixture = fixture.with_policy("tools: [other]");
    assert_eq!(
        rules(&run(&fixture, Action::tool("count", ""))),
        ["unlisted-tool"]
    );
    let fixture = fixture.with_policy("tools: [count]");
    count.fetch_add(3, SeqCst);
    assert_eq!(
        rules(&run(&fixture, Action::tool("count", ""))),
        ["tool-rule"]
    );
    count.fetch_add(300, SeqCst);
    assert_eq!(
        counting(&fixture, &count)
            .run(Action::tool("count", ""))
            .unwrap_err()
            .kind(),
        ErrorKind::Unavailable
    );
    assert_eq!(count.load(SeqCst), 303);
}

#[test]
fn parallel_calls_cannot_outrun_the_rule() {
    let (fixture, count) = (Fixture::bare(), Arc::<AtomicU32>::default());
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                counting(&fixture, &count)
                    .run(Action::tool("count", ""))
                    .unwrap()
            });
        }
    });
    assert_eq!(count.load(SeqCst), 3);
    assert!(
        !fixture
            .workspace()
            .history(100)
            .unwrap()
            .iter()
            .any(Record::is_gap)
    );
}

#[test]
fn a_crash_leaves_an_open_event_and_then_a_gap() {
    let (fixture, count) = (Fixture::bare(), Arc::default());
    let call = |input| counting(&fixture, &count).run(Action::tool("count", input));
    assert!(std::thread::scope(|scope| scope.spawn(|| call("crash")).join()).is_err());
    call("").unwrap();

    let history = counting(&fixture, &count).history(3).unwrap();

    let seen: Vec<_> = history
        .iter()
        .map(|record| (record.action(), record.status()))
        .collect();
    assert_eq!(
        seen,
        [
            (ActionKind::Tool, Status::Committed),
            (ActionKind::Gap, Status::Committed),
            (ActionKind::Tool, Status::Open)
        ]
    );
}
