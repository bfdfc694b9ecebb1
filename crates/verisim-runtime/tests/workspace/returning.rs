//! Getting back: restore, an undo that merges, and rewind. Each is a change like any other.

use verisim_runtime::{Action, ErrorKind, Restore};

use crate::fixture::{Fixture, assert_same, rules};

const DAY: [&str; 6] = [
    "echo a > a.txt; git mv lib src",
    "echo b >> a.txt; rm -r checks dist; ln -s src checks",
    "sed -i '1s/think/talk/' plan.txt; mkdir -p deep/er; ln a.txt deep/er/twin",
    "git add -A; git commit -qm day",
    "chmod 600 README; rm -r deep; echo file > deep",
    "git gc -q",
];

#[test]
fn restore_puts_a_version_back_over_anything_and_can_be_undone() {
    for later in [
        "echo mine >> data/live.db",
        "rm -r data",
        "rm data/live.db; mkdir -p data/live.db/a; echo mine > data/live.db/a/b",
        "rm -r data; echo mine > data",
        "rm -r data; ln -s lib data",
    ] {
        let fixture = Fixture::new("chmod 640 data/live.db");
        let mine = fixture.read("data/live.db");
        let change = fixture.commit("echo 'customer 201' >> data/live.db");
        fixture.sh(later);
        let before = fixture.tree();

        let restore = fixture
            .workspace()
            .restore(&Restore::new("data/live.db").from(change.id()))
            .unwrap();

        assert_eq!(fixture.read("data/live.db"), mine, "{later}");
        assert_eq!(fixture.sh("stat -c %a data/live.db"), "640\n");
        fixture.workspace().undo(restore.id()).unwrap();
        assert_same(&before, &fixture.tree());
    }
}

#[test]
fn what_a_restore_displaces_is_kept_in_its_turn() {
    let fixture = Fixture::new("").with_policy("retention: {mib: 0, days: 0}");
    let workspace = fixture.workspace();
    let change = fixture.commit("echo more >> plan.txt");
    fixture.sh("echo mine > plan.txt");

    let restore = workspace
        .restore(&Restore::new("plan.txt").from(change.id()))
        .unwrap();
    workspace.gc().unwrap();
    workspace
        .restore(&Restore::new("plan.txt").from(restore.id()))
        .unwrap();

    assert_eq!(fixture.read("plan.txt"), "mine\n");
}

#[test]
fn restore_says_why_it_cannot() {
    let fixture = Fixture::new("");
    let change = fixture.commit("echo more >> plan.txt; echo a > new");
    let held = fixture.run("rm plan.txt");
    let before = fixture.tree();

    for (version, cause) in [
        (
            Restore::new("new").from(change.id()),
            "displaced nothing at",
        ),
        (
            Restore::new("plan.txt").from(held.id()),
            "has not committed",
        ),
        (Restore::new("plan.txt"), "--from"),
        (
            Restore::new("plan.txt").from(change.id()).to("lib"),
            "no regular file",
        ),
    ] {
        let error = fixture.workspace().restore(&version).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_same(&before, &fixture.tree());
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn a_restored_database_is_not_mixed_with_a_later_log() {
    let fixture = Fixture::new(
        "sqlite3 data/app.db 'pragma journal_mode=wal; create table t(a); insert into t values(1)'",
    );
    let change = fixture.commit("sqlite3 data/app.db 'insert into t values(2)'");
    fixture.sh("sqlite3 data/app.db '.dbconfig no_ckpt_on_close on' 'insert into t values(3)'; test -s data/app.db-wal");

    fixture
        .workspace()
        .restore(&Restore::new("data/app.db").from(change.id()))
        .unwrap();

    assert_eq!(
        fixture.sh("sqlite3 data/app.db 'select group_concat(a) from t'"),
        "1\n"
    );
}

#[test]
fn a_merging_undo_keeps_later_lines_files_modes_and_moves() {
    for is_packed in [false, true] {
        let fixture = Fixture::new("");
        let plan = fixture.read("plan.txt");
        let change = fixture.commit(
            "sed -i '1s/think/talk/' plan.txt; echo agent >> plan.txt; mkdir made; echo a > made/a
             mv README INTRO; echo '// more' >> lib/sort.c",
        );
        fixture.sh("echo mine | tee -a plan.txt made/b INTRO; chmod 755 lib/sort.c");
        if is_packed {
            fixture.workspace().gc().unwrap();
        }
        let before = fixture.tree();

        let undo = fixture.workspace().undo_merging(Some(change.id())).unwrap();

        assert_eq!(fixture.read("plan.txt"), format!("{plan}mine\n"));
        assert_eq!(fixture.read("README"), "A small library.\nmine\n");
        let rest = "ls made; test ! -e INTRO; stat -c %a lib/sort.c; git show :lib/sort.c | cmp - lib/sort.c";
        assert_eq!(fixture.sh(rest), "b\n755\n");
        fixture.workspace().undo(undo.id()).unwrap();
        assert_same(&before, &fixture.tree());
    }
}

#[test]
fn a_true_clash_changes_nothing_and_is_shown_unless_it_is_in_a_secret() {
    let fixture = Fixture::new("");
    let change =
        fixture.commit("sed -i '3s/think/talk/' plan.txt; echo B=agents >> .env; echo a > new");
    fixture.sh("sed -i '3s/talk/sleep/' plan.txt; sed -i s/agents/second-secret/ .env");
    let before = fixture.tree();

    let error = fixture
        .workspace()
        .undo_merging(Some(change.id()))
        .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Conflict);
    let text = error.to_string();
    let lines = "\"plan.txt\", line 3:\n   now: \"step 3: sleep it over\"\nbefore: \"step 3: think it over\"";
    assert!(text.contains(lines) && text.contains(".env"), "{text}");
    assert!(!text.contains("second-secret"), "{text}");
    assert_same(&before, &fixture.tree());
}

#[test]
fn a_cache_that_a_tool_rewrote_blocks_no_undo_but_a_model_among_it_does() {
    let work = "echo x >> README; git add README; mkdir -p lib/__pycache__ node_modules/a
                echo 1 | tee lib/__pycache__/a.pyc node_modules/a/a.js dist/all.js dist/best.pt";
    for (later, is_undone) in [
        ("echo 22 > lib/__pycache__/a.pyc", true),
        (
            "mkdir node_modules/.cache; echo 22 | tee node_modules/.cache/b dist/all.js",
            true,
        ),
        ("touch README; GIT_OPTIONAL_LOCKS=1 git status", true),
        ("echo 22 > dist/best.pt", false),
        ("git add plan.txt", false),
    ] {
        let fixture = Fixture::new("");
        let change = fixture.commit(work);
        fixture.sh(later);

        assert_eq!(
            fixture.workspace().undo(change.id()).is_ok(),
            is_undone,
            "{later}"
        );
        assert_eq!(fixture.path("node_modules").exists(), !is_undone, "{later}");
    }
}

#[test]
fn a_day_of_several_tasks_is_rewound_as_one_change_that_can_be_undone() {
    for by_mark in [false, true] {
        let fixture = Fixture::new("");
        let workspace = fixture.workspace();
        fixture.commit("echo earlier > earlier");
        let morning = fixture.tree();
        workspace.mark("morning").unwrap();
        let first = fixture.commit("ls");
        for (number, script) in DAY.iter().enumerate() {
            let task = fixture
                .builder()
                .task(format!("task {}", number % 2))
                .open()
                .unwrap();
            assert!(
                task.run(Action::shell(script)).unwrap().committed(),
                "{script}"
            );
            if number == 2 {
                workspace.gc().unwrap();
            }
        }
        let evening = fixture.tree();

        let rewind = workspace
            .rewind(if by_mark { "morning" } else { first.id() })
            .unwrap();

        assert_same(&morning, &fixture.tree());
        workspace.undo(rewind.id()).unwrap();
        assert_same(&evening, &fixture.tree());
    }
}

#[test]
fn a_rewind_spares_the_users_edits_of_the_day() {
    let fixture = Fixture::new("");
    let workspace = fixture.workspace();
    let plan = fixture.read("plan.txt");
    workspace.mark("morning").unwrap();
    fixture.commit("sed -i '1s/think/talk/' plan.txt; echo a > a.txt");
    fixture.sh("echo mine | tee -a plan.txt README");
    fixture.commit("sed -i '9s/think/talk/' plan.txt");
    let before = fixture.tree();

    assert_eq!(
        workspace.rewind("morning").unwrap_err().kind(),
        ErrorKind::Conflict
    );
    assert_same(&before, &fixture.tree());

    workspace.rewind_merging("morning").unwrap();
    assert_eq!(fixture.read("plan.txt"), format!("{plan}mine\n"));
    assert!(fixture.read("README").ends_with("mine\n") && !fixture.path("a.txt").exists());
}

#[test]
fn a_rewind_goes_on_without_pruned_output_and_not_without_anything_else() {
    let setup = "mkdir -p node_modules/a; head -c 2M /dev/urandom > node_modules/a/big";
    for (script, policy, is_rewound) in [
        ("rm -r node_modules", "retention: {mib: 1}", true),
        ("rm -r node_modules README", "retention: {mib: 1}", false),
        ("touch a", "retention: {days: 0}", false),
    ] {
        let fixture = Fixture::new(setup).with_policy(policy);
        let workspace = fixture.workspace();
        workspace.mark("morning").unwrap();
        fixture.commit(script);
        fixture.commit("echo a > later");
        workspace.gc().unwrap();

        match workspace.rewind("morning") {
            Ok(outcome) => assert_eq!(rules(&outcome), ["not-restored"]),
            Err(error) => assert!(error.to_string().contains("pruned"), "{error}"),
        }
        assert_eq!(fixture.path("later").exists(), !is_rewound, "{script}");
        assert_eq!(fixture.path("node_modules").exists(), script == "touch a");
    }
}

#[test]
fn a_restored_source_is_newer_than_what_was_built_from_its_successor() {
    let fixture = Fixture::new("");
    let change = fixture.commit("echo '// more' >> lib/parse.c");
    fixture.sh("touch -d '1 second ago' dist/all.js");

    fixture
        .workspace()
        .restore(&Restore::new("lib/parse.c").from(change.id()))
        .unwrap();

    fixture.sh("test lib/parse.c -nt dist/all.js");
}

#[test]
fn an_undo_leaves_new_files_that_only_look_built_and_names_those_that_it_overrules() {
    let fixture = Fixture::new("");
    let change = fixture.commit("mkdir dist/run; echo 1 > dist/run/report.html");
    fixture.sh("echo mine | tee dist/run/report.html dist/run/analysis.py");

    let undo = fixture.workspace().undo(change.id()).unwrap();

    assert_eq!(undo.findings()[0].paths(), ["dist/run/report.html"]);
    assert_eq!(fixture.sh("ls dist/run"), "analysis.py\n");
}

#[test]
fn a_merging_rewind_follows_a_file_through_moves_and_edits() {
    let fixture = Fixture::new("");
    let plan = fixture.read("plan.txt");
    fixture.workspace().mark("morning").unwrap();
    for script in [
        "mv plan.txt a.txt",
        "sed -i '1s/think/talk/' a.txt",
        "mv a.txt b.txt",
    ] {
        fixture.commit(script);
    }
    fixture.sh("echo mine >> b.txt");

    fixture.workspace().rewind_merging("morning").unwrap();

    assert_eq!(fixture.read("plan.txt"), format!("{plan}mine\n"));
    assert_eq!(fixture.sh("ls *.txt"), "plan.txt\n");
}
