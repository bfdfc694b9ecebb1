//! What belongs together commits together, and git's files merge where both sides can be kept.

use std::sync::Barrier;

use verisim_runtime::{Action, Status};

use crate::fixture::{Fixture, rules};

const STATE: &str = "git status -s; git log --format=%s; git fsck --no-dangling 2>&1";

fn clean() -> Fixture {
    Fixture::new("git add -A; git commit -qm second")
}

#[test]
fn git_status_does_not_conflict_with_the_users_commit() {
    let fixture = clean();
    let users = || drop(fixture.sh("echo b > b; git add b; git commit -qm users"));
    let script = "echo more >> README; GIT_OPTIONAL_LOCKS=1 git status -s";
    assert!(fixture.overlapping("test", script, users, "").committed());
    assert_eq!(fixture.sh(STATE), " M README\nusers\nsecond\nfirst\n");
}

#[test]
fn what_both_have_staged_stays_staged() {
    let fixture = clean();
    let users = || drop(fixture.sh("echo b > b; git add b; git rm -q lib/sort.c"));
    let outcome = fixture.overlapping(
        "test",
        "echo a > a; git add a; git mv README READ",
        users,
        "",
    );
    assert!(outcome.committed(), "{:?}", outcome.findings());
    assert_eq!(
        fixture.sh(STATE),
        "R  README -> READ\nA  a\nA  b\nD  lib/sort.c\nsecond\nfirst\n"
    );
}

#[test]
fn commits_of_other_files_go_on_top_of_the_users_and_the_agent_is_told() {
    let fixture = clean();
    let users = || drop(fixture.sh("echo b > lib/b; git add lib; git commit -qm users"));
    let script = "for n in 1 2; do echo $n > lib/$n; git add lib; git commit -qm agents$n; done";
    let outcome = fixture.overlapping("test", script, users, "");
    assert_eq!(rules(&outcome), ["git-rebased", "git-rebased"]);
    assert!(
        outcome.findings()[1]
            .message()
            .contains(&fixture.sh("git rev-parse HEAD")[..10])
    );
    assert_eq!(
        fixture.sh(STATE),
        "agents2\nagents1\nusers\nsecond\nfirst\n"
    );
    assert_eq!(
        fixture.sh("git log -g --format=%H"),
        fixture.sh("git log --format=%H")
    );

    fixture.workspace().undo_last().unwrap();
    assert_eq!(fixture.sh(STATE), "users\nsecond\nfirst\n");
}

#[test]
fn a_commit_from_an_index_older_than_its_parent_reverts_nothing() {
    let fixture = clean();
    let users = || drop(fixture.sh("echo b > b; git add b; git commit -qm users"));
    let outcome = fixture.overlapping(
        "test",
        "echo a > a; cp .git/index .git/own; mv .git/own .git/index; git hash-object -w a",
        users,
        "git add a; git commit -qm agents",
    );
    assert!(outcome.committed(), "{:?}", outcome.findings());
    assert_eq!(fixture.sh(STATE), "agents\nusers\nsecond\nfirst\n");
    assert_eq!(fixture.sh("git show --format= --name-status"), "A\ta\n");
}

#[test]
fn what_cannot_be_kept_on_both_sides_is_a_conflict() {
    for (agents, users) in [
        (
            "git commit -q --amend -m amended",
            "git commit -q --allow-empty -m users",
        ),
        (
            "git commit -q --allow-empty -m agents; git tag v1",
            "git commit -q --allow-empty -m users",
        ),
        (
            "git rm -q --cached README",
            "echo b >> README; git add README",
        ),
        (
            "echo a > a; git add a; git commit -qm agents",
            "git checkout -qb other HEAD~",
        ),
        (
            "git commit -q --allow-empty -m agents",
            "touch .git/refs/heads/main.lock",
        ),
    ] {
        let fixture = clean();
        let outcome = fixture.overlapping("test", agents, || drop(fixture.sh(users)), "");
        assert_eq!(outcome.status(), Status::Conflict, "{agents}");
    }
}

#[test]
fn a_directory_of_objects_that_both_have_made_is_no_conflict() {
    let fixture = clean();
    let users = || drop(fixture.sh("mkdir -m 755 .git/objects/zz"));
    let agents = "mkdir -m 700 .git/objects/zz; echo a > .git/objects/zz/a";
    let outcome = fixture.overlapping("test", agents, users, "");
    assert!(outcome.committed(), "{:?}", outcome.findings());
    assert_eq!(
        fixture.sh("stat -c %a .git/objects/zz; cat .git/objects/zz/a"),
        "755\na\n"
    );
}

#[test]
fn sixteen_parallel_tasks_all_commit() {
    let fixture = clean();
    let barrier = Barrier::new(16);
    std::thread::scope(|scope| {
        for number in 0..16 {
            let (fixture, barrier) = (&fixture, &barrier);
            scope.spawn(move || {
                let workspace = fixture.builder().task(format!("t{number}")).open().unwrap();
                barrier.wait();
                for round in 0..3 {
                    let name = format!("lib/{number}-{round}");
                    let script =
                        format!("echo {name} > {name} && git add {name} && git commit -qm {name}");
                    let outcome = workspace.run(Action::shell(script)).unwrap();
                    let has_worked = outcome.committed() && outcome.exit_code() == Some(0);
                    assert!(has_worked, "{:?} {}", outcome.findings(), outcome.stderr());
                }
            });
        }
    });
    assert_eq!(
        fixture.sh("git status -s; git fsck --no-dangling 2>&1; git rev-list --count HEAD"),
        "50\n"
    );
}

#[test]
fn packed_refs_merge_by_entry() {
    let fixture =
        Fixture::new("git tag -am old old; git tag -am kept kept; git gc -q; git branch feature");
    let outcome = fixture.overlapping(
        "test",
        "git gc -q",
        || drop(fixture.sh("git tag -d old")),
        "",
    );
    assert!(outcome.committed(), "{:?}", outcome.findings());
    let refs = fixture.sh("git show-ref -d | cut -d/ -f3; git fsck --no-dangling 2>&1");
    assert_eq!(refs, "feature\nmain\nkept\nkept^{}\n");
}

#[test]
fn the_rest_of_a_change_has_no_part_of_a_repository_a_database_or_a_data_directory() {
    let setup = "mkdir -p pg/global; echo 15 > pg/PG_VERSION; git branch feature";
    for (script, left_out) in [
        ("git gc -q", ".git/packed-refs"),
        ("echo 1 > app.db; echo 2 > app.db-wal", "app.db-wal"),
        ("echo 1 > pg/a; echo 2 > pg/global/b", "pg/a"),
    ] {
        let fixture = Fixture::new(setup);
        let mut wanted = fixture.tree();
        let held = fixture.run(&format!("{script}; echo new > new; rm plan.txt"));
        fixture
            .workspace()
            .approve_without(held.id(), [left_out, "plan.txt"])
            .unwrap();

        let mut found = fixture.tree();
        assert!(found.remove(std::path::Path::new("project/new")).is_some());
        for tree in [&mut wanted, &mut found] {
            tree.retain(|_, description| !description.starts_with('4'));
        }
        crate::fixture::assert_same(&wanted, &found);
    }
}
