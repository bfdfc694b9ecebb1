//! An undo puts back exactly what was displaced, and never overwrites later work.

use anyhow::Result;
use serde_json::json;
use verisim_etcd::{Attempt, Error, Outcome, Proposal};
use verisim_etcd_client::Operation;

use crate::fixture::{Fixture, committed};

#[test]
#[ignore = "needs etcd"]
fn another_guard_undoes_changes_in_turn_after_a_compaction() -> Result<()> {
    let fixture = Fixture::new();
    fixture.put("/k/kept", "1");
    for lease in [1, 2] {
        fixture.grant(lease);
        fixture.write(vec![Operation::Put(
            format!("/k/leased/{lease}").into(),
            vec![0xff, 0],
            lease,
        )]);
    }
    let mut original = fixture.contents("/k/");
    let proposal = Proposal::new()
        .put("/k/kept", "2")
        .put("/k/new", "")
        .delete_prefix("/k/leased/");
    let first = committed(&mut fixture.guard(""), proposal);
    let second = committed(&mut fixture.guard(""), Proposal::new().put("/k/kept", "3"));
    let Outcome::Committed { revision } = second.outcome() else {
        unreachable!()
    };
    fixture.other.administer(
        "kv/compaction",
        &json!({ "revision": revision.to_string() }),
    )?;
    fixture.revoke(2);
    original.retain(|found| found.lease != 2);

    let (mut guard, before) = (fixture.guard(""), fixture.list("/k/"));
    assert!(
        matches!(guard.undo(first.id()), Err(Error::ChangedSince { key, .. }) if key == "/k/kept")
    );
    assert_eq!(fixture.list("/k/"), before);

    assert!(guard.undo(second.id())?[0].is_committed());
    let undone = guard.undo(first.id())?;
    assert_eq!(fixture.contents("/k/"), original);
    assert_eq!(guard.undo(first.id())?, []);

    assert!(guard.undo(undone[0].id())?[0].is_committed());
    assert_eq!(fixture.value("/k/kept").as_deref(), Some("2"));

    assert!(
        guard
            .undo("../none")
            .unwrap_err()
            .to_string()
            .contains("no change")
    );
    let originals = fixture.path(&format!("state/etcd/{}.json", first.id()));
    std::fs::write(
        &originals,
        std::fs::read_to_string(&originals)?.replace("\"31\"", "\"39\""),
    )?;
    assert!(
        guard
            .undo(first.id())
            .unwrap_err()
            .to_string()
            .contains("not the file that the log signed")
    );
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn values_too_large_for_one_transaction_come_back_in_several() -> Result<()> {
    let fixture = Fixture::new();
    fixture.fill("/k/", 500, 4000);
    let original = fixture.contents("/k/");
    let mut guard = fixture.guard("budgets: {deleted_keys: 500}");
    let attempt = committed(&mut guard, Proposal::new().delete_prefix("/k/"));

    let attempts = guard.undo(attempt.id())?;
    assert!(
        attempts.len() == 2 && attempts.iter().all(Attempt::is_committed),
        "{attempts:?}"
    );
    assert!(fixture.contents("/k/") == original);
    Ok(())
}
