//! No fault makes a change safe, and no doubt lasts.

use std::net::TcpListener;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;
use verisim_etcd::{Attempt, Error, Guard, Outcome, Proposal};
use verisim_etcd_client::{Client, Settings};

use crate::fixture::{Fixture, PATIENCE, approved, committed, judged, load, nodes};
use crate::relay;

const BUDGET: &str = "budgets: {deleted_keys: 1}";

/// Deletes `/a` through a relay that loses the answer.
fn lose_the_answer(
    fixture: &Fixture,
    on_write: impl FnMut(serde_json::Value) + Send + 'static,
) -> Result<Attempt> {
    // The first use writes the fence, which the relay would lose too.
    fixture.guard("").history(0)?;
    let relay = relay::losing_answers(&fixture.etcd.endpoints()[0], on_write);
    let mut guard = fixture.guard_of(&fixture.config_of(&[relay], "timeout_seconds: 30"));
    let attempt = guard.commit(approved(&guard, Proposal::new().delete("/a")))?;
    assert!(
        matches!(attempt.outcome(), Outcome::Unknown { .. }),
        "{attempt:?}"
    );
    Ok(attempt)
}

#[test]
fn an_error_leads_by_its_sources_to_the_failure_of_the_connection() -> Result<()> {
    // It takes connections and never answers.
    let silent = TcpListener::bind("127.0.0.1:0")?;
    let state = tempfile::tempdir()?;
    let address = silent.local_addr()?;
    let text = format!("version: 1\nendpoints: [http://{address}]\ntimeout_seconds: 0.1");
    let guard = Guard::open(&load(state.path(), &text)?, state.path(), "task")?;

    let error = guard.preview(&Proposal::new().put("/a", "1")).unwrap_err();

    assert!(matches!(error, Error::Unavailable { .. }));
    let deepest = anyhow::Error::new(error).root_cause().to_string();
    assert!(deepest.starts_with("timeout"), "{deepest}");
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn one_node_down_is_no_obstacle_and_without_a_quorum_nothing_passes() -> Result<()> {
    let mut fixture = Fixture::new();
    fixture.etcd.crash(nodes([0]));
    fixture.etcd.settle()?;
    let _ = committed(&mut fixture.guard(""), Proposal::new().put("/a", "1"));

    let change = approved(&fixture.guard(""), Proposal::new().put("/a", "2"));
    fixture.etcd.partition(nodes([1]));
    let mut guard =
        fixture.guard_of(&fixture.config_of(&fixture.etcd.endpoints(), "timeout_seconds: 0.3"));
    assert!(matches!(
        guard.preview(&Proposal::new().put("/a", "3")),
        Err(Error::Unavailable { .. })
    ));
    assert!(matches!(
        guard.commit(change),
        Err(Error::Unavailable { .. })
    ));

    fixture.etcd.partition(nodes([]));
    fixture.etcd.settle()?;
    assert_eq!(fixture.value("/a").as_deref(), Some("1"));
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn a_lost_answer_is_settled_by_a_later_guard_and_a_late_write_is_stopped() -> Result<()> {
    let fixture = Fixture::new();
    fixture.put("/a", "1");
    fixture.put("/b", "1");
    let (sender, delayed) = mpsc::channel();
    let attempt = lose_the_answer(&fixture, move |write| sender.send(write).unwrap())?;
    assert!(matches!(
        fixture.guard("").settle(attempt.id())?.outcome(),
        Outcome::NotCommitted { .. }
    ));
    fixture.other.administer("kv/txn", &delayed.recv()?)?;
    assert_eq!(fixture.value("/a").as_deref(), Some("1"));
    assert_eq!(
        judged(&fixture.guard(BUDGET), Proposal::new().delete("/b")),
        "safe"
    );

    let direct = Client::new(Settings::plain(&fixture.etcd.endpoints()[0], PATIENCE))?;
    let attempt = lose_the_answer(&fixture, move |write| {
        drop(direct.administer("kv/txn", &write).unwrap())
    })?;
    let mut guard = fixture.guard(BUDGET);
    assert_eq!(
        judged(&guard, Proposal::new().delete("/b")),
        "held deletion-budget: /b"
    );
    assert!(guard.settle(attempt.id())?.is_committed());
    assert!(guard.undo(attempt.id())?[0].is_committed());
    assert_eq!(fixture.value("/a").as_deref(), Some("1"));
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn a_first_commit_whose_fence_was_deleted_stays_unknown() -> Result<()> {
    let fixture = Fixture::new();
    fixture.put("/a", "1");
    let direct = Client::new(Settings::plain(&fixture.etcd.endpoints()[0], PATIENCE))?;
    let attempt = lose_the_answer(&fixture, move |write| {
        drop(direct.administer("kv/txn", &write).unwrap())
    })?;
    fixture.delete(str::from_utf8(&fixture.list("/verisim/")[0].key)?);
    assert!(matches!(
        fixture.guard("").settle(attempt.id())?.outcome(),
        Outcome::Unknown { .. }
    ));
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn a_write_that_meets_the_loss_of_the_quorum_is_settled_as_it_turned_out() -> Result<()> {
    let fixture = Fixture::new();
    fixture.put("/a", "1");
    let (sender, writes) = mpsc::channel();
    let attempt = lose_the_answer(&fixture, move |write| sender.send(write).unwrap())?;
    let (write, mut fixture) = (writes.recv()?, fixture);
    fixture.etcd.crash(nodes([1, 2]));
    let survivor = &fixture.etcd.endpoints()[..1];
    Client::new(Settings::plain(&survivor[0], Duration::from_millis(300)))?
        .administer("kv/txn", &write)
        .unwrap_err();

    let impatient = fixture.guard_of(&fixture.config_of(survivor, "timeout_seconds: 0.3"));
    assert!(matches!(
        impatient.settle(attempt.id()),
        Err(Error::Unavailable { .. })
    ));

    fixture.etcd.restart(nodes([1]))?;
    fixture.etcd.settle()?;
    let settled = fixture.guard("").settle(attempt.id())?;
    assert!(!matches!(settled.outcome(), Outcome::Unknown { .. }));
    assert_eq!(settled.is_committed(), fixture.value("/a").is_none());
    Ok(())
}
