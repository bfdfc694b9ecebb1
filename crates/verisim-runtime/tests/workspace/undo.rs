//! Any committed change can be taken back, unless that would lose later work.

use verisim_runtime::{ErrorKind, Status};

use crate::fixture::{Fixture, assert_same};

#[test]
fn undo_restores_ignored_files_modes_times_and_git() {
    let fixture = Fixture::new("");
    let before = fixture.tree();
    fixture.commit("chmod 700 lib; rm -r dist checks; ln -s lib checks; echo A=1 >> .env; git add -A; git commit -qm a; git gc -q");
    assert!(fixture.workspace().undo_last().unwrap().committed());
    assert_same(&before, &fixture.tree());
}

#[test]
fn a_bare_undo_walks_back_and_an_undo_can_be_undone() {
    let fixture = Fixture::bare();
    let workspace = fixture.workspace();
    let changes =
        ["echo 1 > a", "echo 2 >> a", "cat a", "echo 3 >> a"].map(|script| fixture.commit(script));
    workspace.undo_last().unwrap();
    let second = workspace.undo_last().unwrap();
    assert_eq!(
        (
            fixture.read("a").as_str(),
            workspace.find(changes[1].id()).unwrap().status()
        ),
        ("1\n", Status::Undone)
    );

    workspace.undo(second.id()).unwrap();
    assert_eq!(fixture.read("a"), "1\n2\n");

    workspace.undo_last().unwrap();
    workspace.undo_last().unwrap();
    assert!(!fixture.path("a").exists());
    assert_eq!(
        workspace.undo_last().unwrap_err().kind(),
        ErrorKind::Unavailable
    );
}

#[test]
fn undo_refuses_to_lose_later_work_and_passes_over_unrelated_work() {
    for (later, named) in [
        ("echo mine >> made/a", "made/a"),
        ("echo mine > made/b", "made/b"),
        ("echo mine > README", "README"),
    ] {
        let fixture = Fixture::new("");
        let change = fixture.commit("mkdir made; echo a > made/a; rm README");
        fixture.sh(later);
        let before = fixture.tree();
        let error = fixture.workspace().undo(change.id()).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Conflict && error.to_string().contains(named),
            "{error}"
        );
        assert_same(&before, &fixture.tree());
    }
    let fixture = Fixture::new("");
    let change = fixture.commit("touch lib/a");
    fixture.commit("touch lib/b");
    fixture.workspace().undo(change.id()).unwrap();
    assert!(!fixture.path("lib/a").exists() && fixture.path("lib/b").exists());
}

#[test]
fn an_approved_loss_can_be_undone_and_the_file_is_the_users_again() {
    let fixture = Fixture::new("");
    let before = fixture.tree();
    fixture
        .workspace()
        .approve(fixture.run("echo gone > plan.txt").id())
        .unwrap();
    fixture.workspace().undo_last().unwrap();
    assert_same(&before, &fixture.tree());
    assert!(!fixture.run("rm plan.txt").committed());
}

#[test]
fn retention_is_bounded_by_size_and_age_and_spares_held_changes() {
    let fixture = Fixture::new("").with_policy("retention: {mib: 3}");
    let held = fixture.run("rm plan.txt");
    let changes = [(); 4].map(|()| fixture.commit("head -c 2M /dev/urandom > dist/blob"));
    assert!(
        fixture
            .workspace()
            .undo(changes[1].id())
            .unwrap_err()
            .to_string()
            .contains("pruned")
    );
    assert_eq!(fixture.state_entries("changes"), 2);

    let fixture = fixture.with_policy("retention: {mib: 3, days: 0}");
    let brief = fixture.commit("touch a");
    assert_eq!(fixture.workspace().gc().unwrap().changes(), 1);
    assert!(fixture.workspace().undo(brief.id()).is_err());
    assert!(fixture.workspace().approve(held.id()).unwrap().committed());
}

#[test]
fn a_commit_can_be_undone_after_git_status_but_not_under_a_later_branch() {
    let fixture = Fixture::new("");
    let change = fixture.commit("git commit -qam work");
    fixture.sh("touch README; GIT_OPTIONAL_LOCKS=1 git status; git branch keep");
    assert!(
        fixture
            .workspace()
            .undo(change.id())
            .unwrap_err()
            .to_string()
            .contains("refs/heads/keep")
    );
    fixture.sh("git branch -qD keep");
    fixture.workspace().undo(change.id()).unwrap();
    assert_eq!(
        fixture.sh("git fsck --no-dangling && git log --format=%s"),
        "first\n"
    );
}

#[test]
fn a_bare_undo_is_not_spent_on_git_refreshing_its_index() {
    let fixture = Fixture::new("");
    fixture.commit("git add plan.txt");
    for second in 1..3 {
        fixture.sh(&format!("touch -d @{second} README"));
        assert_eq!(
            fixture
                .commit("GIT_OPTIONAL_LOCKS=1 git status")
                .effects()
                .len(),
            1
        );
    }
    fixture.workspace().undo_last().unwrap();
    assert_eq!(fixture.sh("git status -s plan.txt"), "?? plan.txt\n");

    fixture.commit("touch earlier");
    fixture.commit("git update-index --chmod=+x README");
    fixture.workspace().undo_last().unwrap();
    assert!(fixture.path("earlier").exists());
}

#[test]
fn a_refused_change_does_not_push_out_undo_data() {
    let fixture = Fixture::bare().with_policy("retention: {mib: 1}");
    let change = fixture.commit("touch a");
    fixture.run("head -c 2M /dev/zero > big; touch .mcp.json");
    assert!(fixture.workspace().undo(change.id()).unwrap().committed());
}

#[test]
fn later_bytecode_does_not_block_an_undo_and_a_late_writers_lines_come_back() {
    use std::io::Write;
    let fixture = Fixture::new("");
    let mut held_open = std::fs::File::options()
        .append(true)
        .open(fixture.path("README"))
        .unwrap();
    fixture.commit("mkdir package; echo a > package/a.py; sed -i '$a agent' README");
    held_open.write_all(b"late\n").unwrap();
    fixture.sh("mkdir package/__pycache__; touch package/__pycache__/a.pyc");
    fixture.workspace().undo_last().unwrap();
    assert!(!fixture.path("package").exists());
    assert_eq!(fixture.read("README"), "A small library.\nlate\n");
}
