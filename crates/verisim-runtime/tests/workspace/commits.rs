//! A commit equals a direct run.

use std::os::unix::fs::MetadataExt;

use verisim_runtime::{Action, EffectKind, Status};

use crate::fixture::{Fixture, assert_same, passing};

passing! {
    directories_can_be_renamed: "chmod 555 checks" => "git mv lib source", "perl -e 'rename q(source), q(data/inner) or die $!; rename q(checks), q(c) or die $!'";
    a_directory_made_again_is_empty: "" => "rm -r checks; mkdir checks; touch checks/new";
    every_change_of_type_commits: "ln -s lib link" => "rm -r README checks link; mkdir README link; ln -s lib checks; touch README/a", "rm -r README checks; mkfifo README; touch checks";
    modes_commit: "" => "chmod 750 lib; chmod 000 README; mkdir -m 2775 shared; mkdir -p ro/in; touch ro/in/a; chmod 555 ro/in ro";
    read_only_directories_can_be_worked_in: "chmod 555 checks" => "chmod u+w checks; touch checks/a; chmod u-w checks", "echo more >> checks/run.sh";
    times_commit: "ln -s lib link" => "touch -hd @1234567890.123456789 lib README link; echo >> checks/run.sh";
    new_hard_links_share_an_inode: "" => "ln README second; echo a > a; ln a lib/b", "rm a";
    renaming_a_name_onto_its_twin_does_nothing: "" => "ln README twin; perl -e 'rename q(twin), q(README) or die $!; rename q(twin), q(none/) and die'";
    odd_names_commit: "" => r"touch -- -f ' ' $'a\nb' $'\xff' '.wh.a' 'a:b,c\d'; mkdir $'\xfe'; ln -s $'\xff' $'\xfe/l'";
    a_linked_worktree_commits_with_its_git_directory: "cd ..; mv project neighbour/main; git -C neighbour/main worktree add -q ../../project; cd project" => "echo a > a; git add a; git commit -qm a; git log --format=%s";
    a_clean_submodule_may_be_removed_and_restored: "git clone -q . ../neighbour/m; git -c protocol.file.allow=always submodule -q add ../neighbour/m m; git commit -qm m" => "git submodule -q deinit m", "git submodule -q update --init; ls m";
    a_submodule_as_workspace_commits_with_its_git_directory: "cd ..; mv project neighbour/main; git clone -q --separate-git-dir neighbour/main/.git/modules neighbour/main project" => "git commit -q --allow-empty -m a; git log --format=%s";
}

#[test]
fn effects_have_kinds_and_hashes_and_moves_are_paired() {
    let fixture = Fixture::new("");
    let outcome = fixture.commit("printf abc > new; echo >> README; rm lib/sort.c; mv plan.txt lib/p; chmod +x checks/run.sh; : >> .env");
    let listed: Vec<String> = outcome.effects().iter().map(ToString::to_string).collect();
    assert_eq!(
        listed,
        [
            "modify README",
            "metadata checks/run.sh",
            "move plan.txt -> lib/p",
            "delete lib/sort.c",
            "create new"
        ]
    );
    let created = outcome
        .effects()
        .iter()
        .find(|effect| effect.kind() == EffectKind::Create)
        .unwrap();
    assert_eq!(
        created.after().unwrap().to_string(),
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
}

#[test]
fn a_tree_deeper_than_the_longest_path_commits_and_can_be_undone() {
    let fixture = Fixture::bare();
    let name = "d".repeat(200);
    fixture.commit(&format!(
        "(for i in $(seq 40); do mkdir {name}; cd {name}; done; echo deep > file)"
    ));
    assert_eq!(fixture.sh("find . -name file -execdir cat {} +"), "deep\n");
    fixture.workspace().undo_last().unwrap();
    assert_eq!(fixture.sh("ls"), "");
}

#[test]
fn holes_stay_holes_and_links_stay_links_with_the_state_on_another_file_system() {
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    let mut fixture = Fixture::new("");
    fixture.state = elsewhere.path().join("state");
    let before = fixture.tree();
    fixture.commit(
        "truncate -s 64M sparse; echo end >> sparse; ln sparse twin; truncate -s 1T huge; rm -r checks",
    );
    let info = fixture.path("twin").metadata().unwrap();
    assert!(
        info.len() == (64 << 20) + 4 && info.blocks() < 100 && info.nlink() == 2,
        "{info:?}"
    );
    fixture.workspace().undo_last().unwrap();
    assert_same(&before, &fixture.tree());
}

#[test]
fn a_dry_run_a_timeout_and_a_broken_limit_change_nothing() {
    let fixture = Fixture::new("").with_policy("limits: {staged_mib: 4, seconds: 60}");
    let before = fixture.tree();
    let run = |action: Action| fixture.workspace().run(action).unwrap();

    let dry = run(Action::shell("touch a; cd lib").dry_run());
    assert_eq!((dry.status(), dry.effects().len()), (Status::DryRun, 1));
    assert_eq!(
        run(Action::shell("touch a; sleep 60").timeout(std::time::Duration::from_millis(300)))
            .status(),
        Status::TimedOut
    );
    for greedy in [
        "head -c 8M /dev/zero > a",
        "while head -c 1M /dev/zero >> a; do sleep 0.01; done",
    ] {
        assert_eq!(
            run(Action::shell(greedy)).findings()[0].rule(),
            "staged-size"
        );
    }

    assert_same(&before, &fixture.tree());
    assert_eq!(
        (
            fixture.state_entries("stages"),
            fixture.state_entries("changes")
        ),
        (0, 0)
    );
    assert_eq!(fixture.output("ls -d lib"), "lib\n");
}

#[test]
fn memory_and_processes_are_limited() {
    let fixture = Fixture::bare().with_policy("limits: {memory_mib: 64, processes: 12}");
    assert_eq!(
        fixture.output("perl -e '$a = q(x) x shift; print 1' 1000000"),
        "1"
    );
    assert_eq!(
        fixture
            .run("perl -e '$a = q(x) x shift; print 1' 400000000")
            .stdout(),
        ""
    );
    let forks = fixture.run("exec perl -e 'for (1..40) { $p = fork; last unless defined $p; if ($p) { $n++ } else { sleep 9; exit } } print $n; kill 9, -1'");
    assert_eq!(forks.stdout(), "11");
}
