//! What commits is what was judged, whole or not at all.

use anyhow::Result;
use verisim_etcd::{Error, Outcome, Proposal, Query};
use verisim_etcd_client::Operation;
use verisim_evidence::{Log, Verifier};

use crate::fixture::{Fixture, approved, committed};

const NO_BUDGET: &str = "budgets: {deleted_keys: 1000000}";

#[test]
#[ignore = "needs etcd"]
fn any_change_to_a_judged_range_is_a_conflict() -> Result<()> {
    let fixture = Fixture::new();
    let intrusions: [&dyn Fn(); 4] = [
        &|| fixture.put("/r/new", ""),
        &|| fixture.put("/r/00001", "changed"),
        &|| fixture.delete("/r/00002"),
        &|| fixture.revoke(1),
    ];
    // The larger range needs nested transactions.
    for count in [3, 300] {
        for (index, intrude) in intrusions.iter().enumerate() {
            fixture.fill("/r/", count, 1);
            if index == 3 {
                fixture.grant(1);
                fixture.write(vec![Operation::Put("/r/leased".into(), Vec::new(), 1)]);
            }
            let mut guard = fixture.guard(NO_BUDGET);
            let reading = guard.read(&Query::prefix("/r/"))?;
            let writes = [
                Proposal::new().delete_prefix("/r/"),
                Proposal::new().based_on(&reading),
            ];
            let changes = writes.map(|proposal| approved(&guard, proposal.put("/done", "")));
            intrude();
            let before = fixture.list("/");
            for change in changes {
                assert_eq!(
                    *guard.commit(change)?.outcome(),
                    Outcome::Conflict,
                    "{count} keys, intrusion {index}"
                );
            }
            assert_eq!(fixture.list("/"), before);
        }
        fixture.delete("/r/new");
    }

    let mut guard = fixture.guard(NO_BUDGET);
    let change = approved(&guard, Proposal::new().delete_prefix("/r/"));
    fixture.put("/unrelated", "");
    assert!(guard.commit(change)?.is_committed());
    assert_eq!(fixture.list("/r/"), []);
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn a_lease_must_last_until_the_commit() -> Result<()> {
    let fixture = Fixture::new();
    let (mut guard, proposal) = (
        fixture.guard(""),
        Proposal::new()
            .put("/a", "")
            .put_with_lease("/lock", "me", 9),
    );
    assert!(
        guard
            .preview(&proposal)
            .unwrap_err()
            .to_string()
            .contains("no lease 9")
    );

    fixture.grant(9);
    let change = approved(&guard, proposal.clone());
    fixture.revoke(9);
    let before = fixture.list("/");
    assert_eq!(*guard.commit(change)?.outcome(), Outcome::Conflict);
    assert_eq!(fixture.list("/"), before);

    fixture.grant(9);
    let _ = committed(&mut guard, proposal);
    assert_eq!(fixture.list("/lock")[0].lease, 9);
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn thousands_of_keys_commit_at_one_revision_and_more_are_refused() -> Result<()> {
    let fixture = Fixture::new();
    fixture.fill("/old/", 2500, 1);
    let mut guard = fixture.guard(NO_BUDGET);
    assert_eq!(guard.read(&Query::prefix("/old/"))?.entries().len(), 2500);

    let moved = (0..2500)
        .fold(Proposal::new(), |all, n| all.put(format!("/new/{n}"), "x"))
        .delete_prefix("/old/");
    for limits in [
        "limits: {request_bytes: 100000}",
        "limits: {txn_operations: 16}",
    ] {
        let refusal = fixture
            .guard(&format!("{NO_BUDGET}\n{limits}"))
            .preview(&moved);
        assert!(matches!(refusal, Err(Error::TooLarge { .. })), "{limits}");
    }
    let Outcome::Committed { revision } = *committed(&mut guard, moved).outcome() else {
        unreachable!()
    };
    assert_eq!(fixture.list("/old/"), []);
    assert_eq!(
        fixture
            .list("/new/")
            .iter()
            .filter(|found| found.mod_revision == revision)
            .count(),
        2500
    );

    // The largest value that the guard lets through is one that etcd takes.
    let put = |bytes| Proposal::new().put("/large", vec![0; bytes]);
    assert!(matches!(
        guard.preview(&put(3 << 19)),
        Err(Error::TooLarge { .. })
    ));
    let largest = (0..)
        .map(|less| (3 << 19) - 64 * less)
        .find(|bytes| guard.preview(&put(*bytes)).is_ok());
    let _ = committed(&mut guard, put(largest.unwrap()));
    assert_eq!(
        crate::fixture::judged(&guard, Proposal::new().delete("/large")),
        "held no-undo: /large"
    );
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn the_evidence_names_keys_and_verdicts_and_no_value() -> Result<()> {
    let fixture = Fixture::new();
    fixture.put("/password", "old-secret");
    let mut guard = fixture.guard("protected: [/p/]");
    let attempt = committed(&mut guard, Proposal::new().put("/password", "new-secret"));
    let _ = guard.preview(&Proposal::new().put("/p/x", "denied-secret"))?;
    assert_eq!(guard.history(9)?, [attempt]);

    let log = Log::open(&fixture.path("state/evidence"))?;
    assert_eq!(Verifier::new().verify_log(&log)?.events, 3);
    let text: String = (0..3)
        .map(|index| String::from_utf8(log.event(index).unwrap().statement().into()).unwrap())
        .collect();
    for expected in [
        r#"{"kind":"modify","key":"/password"}"#,
        r#""outcome":"committed""#,
        r#""verdict":"unsafe""#,
    ] {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
    // As text, in hex and in base64.
    assert!(
        ["secret", "736563726574", "LXNlY3JldA"]
            .iter()
            .all(|spelling| !text.contains(spelling))
    );
    Ok(())
}
