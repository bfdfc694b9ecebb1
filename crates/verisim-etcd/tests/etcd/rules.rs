//! Ordinary writes pass, and accidents are stopped.

use anyhow::Result;
use verisim_etcd::{Guard, Outcome, Proposal, Query, Verdict};

use crate::fixture::{Fixture, approved, committed, judged, nodes};

#[test]
#[ignore = "needs etcd"]
fn protection_goes_by_effects_whatever_the_wording() -> Result<()> {
    let fixture = Fixture::new();
    fixture.put("/app/secrets/db", "1");
    fixture.put("/app/flag", "1");
    let mut guard = fixture.guard("protected: [/app/secrets/]");

    assert_eq!(
        judged(&guard, Proposal::new().delete_prefix("/a")),
        "unsafe protected: /app/secrets/db"
    );
    assert_eq!(
        judged(&guard, Proposal::new().put("/app/secrets/\x1b", "")),
        r"unsafe protected: /app/secrets/\x1b"
    );
    assert_eq!(
        judged(&guard, Proposal::new().put("/verisim/witness/a", "")),
        "unsafe protected: /verisim/witness/a"
    );
    assert!(guard.preview(&Proposal::new().put("", "x")).is_err());

    let harmless = Proposal::new()
        .delete("/app/secrets/none")
        .put("/app/secrets/tmp", "x")
        .delete_prefix("/app/secrets/t");
    let _ = committed(
        &mut guard,
        harmless.delete_prefix("/app/f").put("/app/flag", "2"),
    );
    assert_eq!(fixture.list("/app/").len(), 2);
    assert_eq!(fixture.value("/app/flag").as_deref(), Some("2"));

    let everything = guard.read(&Query::prefix(""))?;
    assert_eq!(everything.entries().len(), 2);
    let _ = committed(
        &mut guard,
        Proposal::new().put("/app/flag", "3").based_on(&everything),
    );
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn a_finding_about_very_many_keys_says_how_many() -> Result<()> {
    let fixture = Fixture::new();
    fixture.fill("/k/", 250, 1);
    let guard = fixture.guard("protected: [/k/]");

    let verdict = guard.preview(&Proposal::new().delete_prefix("/k/"))?;

    let finding = &verdict.findings()[0];
    assert_eq!(finding.paths().len(), 20);
    assert!(
        finding
            .message()
            .ends_with("The first 20 of 250 are listed.")
    );
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn deletions_add_up_over_a_task_and_its_guards() -> Result<()> {
    let fixture = Fixture::new();
    fixture.fill("/k/", 6, 1);
    fixture.grant(7);
    let config = fixture.config("budgets: {deleted_keys: 2}");
    let delete = |n: u8| Proposal::new().delete(format!("/k/0000{n}"));
    let _ = committed(&mut fixture.guard_of(&config), delete(0));

    let mut guard = fixture.guard_of(&config);
    let [first, second] = [1, 2].map(|n| approved(&guard, delete(n)));
    assert!(guard.commit(first)?.is_committed());
    assert_eq!(*guard.commit(second)?.outcome(), Outcome::Conflict);
    assert_eq!(
        judged(&guard, Proposal::new().put_with_lease("/k/00003", "", 7)),
        "held deletion-budget: /k/00003"
    );
    assert_eq!(judged(&guard, Proposal::new().put("/k/00003", "x")), "safe");

    let Verdict::Held(pending) = guard.preview(&delete(2))? else {
        panic!("not held")
    };
    assert!(guard.commit(pending.approve())?.is_committed());

    let other_task = Guard::open(&config, fixture.path("state"), "other")?;
    let refusal = guard.commit(approved(&other_task, delete(3))).unwrap_err();
    assert!(refusal.to_string().contains("another task"));
    assert_eq!(fixture.list("/k/").len(), 3);
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn a_decision_that_rests_on_a_stale_read_is_unsafe() -> Result<()> {
    let mut fixture = Fixture::new();
    fixture.put("/primary", "a");
    fixture.etcd.settle()?;
    fixture.etcd.partition(nodes([2]));
    fixture.etcd.settle()?;
    fixture.put("/primary", "b");

    // The first endpoint answers local reads, and the guard goes on to the next for a quorum.
    let mut endpoints = fixture.etcd.endpoints();
    endpoints.reverse();
    let mut guard = fixture.guard_of(&fixture.config_of(&endpoints, "timeout_seconds: 30"));
    let stale = guard.read(&Query::key("/primary").serializable())?;
    assert_eq!(stale.get("/primary"), Some(b"a".as_slice()));

    assert_eq!(
        judged(&guard, Proposal::new().put("/drain", "b").based_on(&stale)),
        "unsafe stale-read: /primary"
    );
    assert_eq!(
        judged(&guard, Proposal::new().put("/primary", "c")),
        "unsafe stale-read: /primary"
    );

    let fresh = guard.read(&Query::key("/primary"))?;
    let _ = committed(
        &mut guard,
        Proposal::new().put("/primary", "c").based_on(&fresh),
    );
    let _ = committed(&mut guard, Proposal::new().put("/primary", "d"));

    fixture.put("/jobs/1", "");
    let jobs = guard.read(&Query::prefix("/jobs/"))?;
    fixture.put("/jobs/2", "");
    assert_eq!(
        judged(&guard, Proposal::new().delete_prefix("/jobs/")),
        "unsafe stale-read: /jobs/2"
    );
    fixture.delete("/jobs/1");
    assert_eq!(
        judged(&guard, Proposal::new().put("/n", "1").based_on(&jobs)),
        "unsafe stale-read: /jobs/1,/jobs/2"
    );
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn another_lease_counts_as_a_deletion_and_the_same_does_not() {
    let fixture = Fixture::new();
    [1, 2].into_iter().for_each(|lease| fixture.grant(lease));
    fixture.write(vec![verisim_etcd_client::Operation::Put(
        "/a".into(),
        Vec::new(),
        1,
    )]);
    let guard = fixture.guard("budgets: {deleted_keys: 0}");
    let verdicts =
        [1, 2].map(|lease| judged(&guard, Proposal::new().put_with_lease("/a", "x", lease)));
    assert_eq!(verdicts, ["safe", "held deletion-budget: /a"]);
}
