//! Damaged state is never believed, and what is stored follows a workspace that moves.

use verisim_runtime::{Builder, Diagnosis, Grant, Restore, Status, Workspace};

use crate::fixture::{Fixture, assert_same};
use crate::keeping::restored;

const EDIT: &str = "sed -i '1s/think/talk/' plan.txt";

fn diagnose_state(fixture: &Fixture) -> Diagnosis {
    let mut checks = fixture.builder().diagnose().into_iter();
    checks.find(|check| check.name() == "state").unwrap()
}

fn builder_at(fixture: &Fixture, name: &str) -> Builder {
    let builder = Workspace::builder(fixture.state.with_file_name(name));
    builder
        .state_directory(&fixture.state)
        .environment(fixture.variables.clone())
}

fn open_at(fixture: &Fixture, name: &str) -> Workspace {
    builder_at(fixture, name).open().unwrap()
}

#[test]
fn a_damaged_copy_is_never_put_over_a_good_file_and_doctor_names_it() {
    let flip_bits = "printf XXXXXXXX | dd of=$f bs=1 seek=$(($(grep -abo $'\\x28\\xb5\\x2f\\xfd' $f | tail -2 | head -1 | cut -d: -f1) + 30)) conv=notrunc";
    for (is_packed, damage) in [
        (false, "truncate -s 100 ../state/changes/*/old/*".into()),
        (false, "for f in ../state/changes/*/old/*; do touch -r $f ../t; sed -i s/step/stop/ $f; touch -r ../t $f; done".into()),
        (false, "rm ../state/changes/*/old/*".into()),
        (true, format!("f=../state/archive.db; {flip_bits}")),
    ] {
        let fixture = Fixture::new("");
        let change = fixture.commit(EDIT);
        if is_packed {
            fixture.workspace().gc().unwrap();
        }
        fixture.sh(&damage);
        let before = fixture.tree();

        let error = fixture.workspace().undo(change.id()).unwrap_err();

        assert!(error.to_string().contains("damaged"), "{error}");
        assert_eq!(restored(&fixture, "plan.txt", &change), None);
        assert_same(&before, &fixture.tree());
        let state = diagnose_state(&fixture);
        assert!(!state.passed() && state.message().contains("plan.txt"), "{state:?}");
        fixture.workspace().dismiss(change.id()).unwrap();
        assert!(diagnose_state(&fixture).passed());
    }
}

#[test]
fn doctor_mends_a_kept_version_from_the_tree() {
    let fixture = Fixture::new("cp plan.txt ../neighbour");
    let change = fixture.commit(EDIT);
    fixture.sh("truncate -s 100 ../state/changes/*/old/*; cp ../neighbour/plan.txt .");

    assert!(diagnose_state(&fixture).passed());

    fixture.sh("rm plan.txt");
    assert_eq!(
        restored(&fixture, "plan.txt", &change),
        Some(fixture.read("../neighbour/plan.txt").into())
    );
}

#[test]
fn what_a_lost_ledger_knew_is_kept_and_doctor_enters_it_again() {
    for damage in [
        "rm ../state/ledger.db*",
        "rm ../state/ledger.db-wal",
        "rm ../state/ledger.db-*; yes | head -c 9000 > ../state/ledger.db",
    ] {
        let fixture = Fixture::new("seq 500 > dist/best.pt");
        let morning = fixture.tree();
        let first = fixture.commit("rm dist/best.pt");
        fixture.workspace().gc().unwrap();
        fixture.commit(EDIT);
        fixture.commit("echo a > undone");
        fixture.workspace().undo_last().unwrap();
        let held = fixture.run("rm data/live.db");
        fixture.sh(damage);

        if let Ok(collected) = fixture.workspace().gc() {
            assert!(collected.unindexed() > 0, "{damage}");
            fixture.commit("echo more >> plan.txt");
        }
        let state = diagnose_state(&fixture);

        assert!(
            state.passed() && state.message().contains("in the ledger again"),
            "{state:?}"
        );
        let status = fixture.workspace().status().unwrap();
        assert_eq!((status.unindexed, status.losses.len()), (0, 1), "{damage}");
        assert_eq!(status.held[0].id(), held.id());
        fixture.workspace().rewind(first.id()).unwrap();
        let files = |mut tree: crate::fixture::Tree| {
            tree.retain(|path, _| path.extension().is_some());
            tree
        };
        assert_same(&files(morning), &files(fixture.tree()));
        assert!(fixture.workspace().approve(held.id()).unwrap().committed());
    }
}

#[test]
fn a_ledger_from_before_an_approval_cannot_discard_what_that_displaced() {
    let fixture = Fixture::new("");
    let held = fixture.run("rm plan.txt");
    fixture.sh("mkdir ../earlier; cp ../state/ledger.db* ../earlier");
    fixture.workspace().approve(held.id()).unwrap();
    fixture.sh("cp ../earlier/* ../state");

    assert!(fixture.workspace().discard(held.id()).is_err());
    assert_eq!(fixture.workspace().gc().unwrap().unindexed(), 1);
    assert!(diagnose_state(&fixture).passed());
    assert!(fixture.workspace().undo(held.id()).unwrap().committed());
}

#[test]
fn history_held_changes_versions_and_grants_follow_a_moved_workspace() {
    for is_renamed in [true, false] {
        let fixture = Fixture::new("seq 500 > dist/best.pt");
        let plan = fixture.read("plan.txt");
        fixture.workspace().mark("morning").unwrap();
        let loss = fixture.commit("rm dist/best.pt");
        fixture.workspace().gc().unwrap();
        fixture.commit(EDIT);
        let held = fixture.run("rm data/live.db; echo a > lib/new");
        fixture
            .workspace()
            .grant(Grant::new("example.com").always(true))
            .unwrap();
        let old_place = fixture.path("");

        fixture.sh(if is_renamed {
            "cd ..; mv project moved"
        } else {
            "cd ..; cp -a project moved; rm -r project"
        });
        std::fs::create_dir(&old_place).unwrap();
        let moved = open_at(&fixture, "moved");
        if !is_renamed {
            moved.moved_from(&old_place).unwrap();
        }

        assert_eq!(moved.status().unwrap().losses[0].path, "dist/best.pt");
        assert_eq!(
            moved.approve(held.id()).unwrap().status(),
            Status::Committed
        );
        assert_eq!(fixture.read("../moved/lib/new"), "a\n");
        assert!(
            moved
                .history(99)
                .unwrap()
                .iter()
                .any(|record| record.id() == loss.id())
        );
        assert!(
            serde_json::to_string(&moved.grants().unwrap())
                .unwrap()
                .contains("example.com")
        );
        moved.restore(&Restore::new("dist/best.pt")).unwrap();
        moved.rewind("morning").unwrap();
        assert_eq!(fixture.read("../moved/plan.txt"), plan);
        assert_eq!(fixture.sh("ls -A"), "");
    }
}

#[test]
fn a_copy_of_a_workspace_takes_nothing_from_the_original() {
    let fixture = Fixture::new("");
    fixture.run("rm plan.txt");
    fixture.sh("cp -a . ../copy");

    assert!(open_at(&fixture, "copy").waiting().unwrap().is_empty());
    assert_eq!(fixture.workspace().waiting().unwrap().len(), 1);
}

#[test]
fn doctor_saves_what_it_can_of_an_archive_that_was_cut_short() {
    let fixture = Fixture::new("head -c 900K /dev/urandom > dist/best.pt");
    let plan = fixture.read("plan.txt");
    let edit = fixture.commit(EDIT);
    fixture.workspace().gc().unwrap();
    let loss = fixture.commit("rm dist/best.pt");
    fixture.workspace().gc().unwrap();
    fixture.sh("truncate -s 300K ../state/archive.db");

    assert!(fixture.workspace().status().unwrap().damage.is_some());
    let state = diagnose_state(&fixture);

    assert!(
        !state.passed() && state.message().contains("dist/best.pt"),
        "{state:?}"
    );
    assert_eq!(restored(&fixture, "plan.txt", &edit), Some(plan.into()));
    fixture.workspace().dismiss(loss.id()).unwrap();
    fixture.workspace().gc().unwrap();
    assert!(diagnose_state(&fixture).passed());
}

#[test]
fn doctor_puts_stored_changes_back_into_a_log_that_was_lost() {
    let fixture = Fixture::new("");
    let plan = fixture.read("plan.txt");
    let edit = fixture.commit(EDIT);
    let held = fixture.run("rm data/live.db");
    fixture.sh("rm -r ../state/evidence");

    assert!(diagnose_state(&fixture).passed());

    assert_eq!(restored(&fixture, "plan.txt", &edit), Some(plan.into()));
    assert!(fixture.workspace().approve(held.id()).unwrap().committed());
}

#[test]
fn a_rebuilt_ledger_knows_that_the_workspace_has_moved() {
    let fixture = Fixture::new("");
    fixture.run("rm plan.txt");
    fixture.sh("cd ..; mv project moved");
    open_at(&fixture, "moved");
    for name in ["ledger.db", "ledger.db-wal", "ledger.db-shm"] {
        std::fs::remove_file(fixture.state.join(name)).unwrap();
    }

    builder_at(&fixture, "moved").diagnose();

    assert_eq!(open_at(&fixture, "moved").waiting().unwrap().len(), 1);
}

#[test]
fn a_new_project_at_the_old_path_keeps_its_own_changes() {
    let fixture = Fixture::new("");
    let old = fixture.run("rm plan.txt");
    fixture.sh("cd ..; mv project moved; mkdir project; seq 50 > project/notes");
    let new = fixture.run("rm notes");

    let ids = |workspace: Workspace| {
        Vec::from_iter(
            workspace
                .waiting()
                .unwrap()
                .iter()
                .map(|record| record.id().to_owned()),
        )
    };
    assert_eq!(ids(open_at(&fixture, "moved")), [old.id()]);
    assert_eq!(ids(fixture.workspace()), [new.id()]);
}
