//! Mercurial's ordinary work commits, and its history, hooks and settings are guarded as git's are.

use verisim_runtime::{Action, Workspace};

use super::{CLEAN, NOTES, each_is_stopped, fixture, needs_no_keeping, works};
use crate::fixture::{Fixture, stopped};

/// Two changesets of the user's, and nothing unsaved.
fn repository(setup: &str) -> Fixture {
    fixture(&format!(
        r"{CLEAN}; rm -rf .git; printf '[extensions]\nstrip =\nrebase =\nshare =\n' > ~/.hgrc; hg init; hg ci -qAm first
        seq -f 'step %g: think it over' 80 > plan.txt; sed -i 's/int/long/' lib/parse.c; hg ci -qAm second; {setup}"
    ))
}

#[test]
#[ignore = "needs Mercurial; .ci/install installs it"]
fn ordinary_work_commits_and_needs_no_keeping() {
    let fixture = repository("true");
    let steps = [
        "hg status; hg log; hg diff",
        "echo more >> README; hg ci -m third",
        "echo new > new; hg add new; hg ci --amend -m better",
        "hg rename lib/sort.c lib/Order.c; hg bookmark b; hg ci -m rename",
        "hg update -q 0",
        "echo side > side; hg ci -qAm side",
        "hg merge -q b; hg ci -m merge; hg tag v1",
        "seq 500 >> lib/print.c",
        "hg revert -q --no-backup lib/print.c",
        "hg remove plan.txt lib/Order.c; hg ci -m tidy",
        "hg phase -p 0; hg verify -q",
    ];
    needs_no_keeping(&fixture, &steps);
}

#[test]
#[ignore = "needs Mercurial; .ci/install installs it"]
fn history_may_be_rewritten_with_a_backup() {
    let steps = [
        "hg ci --amend -m a; hg ci --amend -m b",
        "hg update -q 0; echo side > side; hg ci -qAm side",
        "hg rebase -q -s 1 -d 2",
        "hg update -q tip",
        "hg strip -q -r tip",
    ];
    assert_eq!(
        works(&repository("true"), &steps),
        ["lib/parse.c", "plan.txt"]
    );
}

#[test]
#[ignore = "needs Mercurial; .ci/install installs it"]
fn files_are_found_in_the_store_whatever_their_names_and_compression() {
    for engine in ["zlib", "zstd"] {
        let long = "Some.Directory/with a long name./".repeat(5);
        let fixture = repository(&format!(
            r#"rm -rf .hg; hg init --config format.revlog-compression={engine}; mkdir -p odd/a.i/aux 'odd/{long}'; cd odd
            for f in A_b .dot 'a:b~ü' a.i/aux/com1.txt '{long}File.java'; do seq -f "$f %g" 200 > "$f"; done
            head -c 300000 /dev/urandom > '{long}large'; printf '\1\nmarked\n' > marked; hg ci -qAm a
            find . -type f -exec sh -c 'echo more >> "$0"' {{}} \; ; hg ci -m b"#
        ));
        needs_no_keeping(&fixture, &["hg ci --amend -m c", "rm -r odd"]);
        stopped(
            &fixture,
            "git-history",
            &["find .hg/store/dh -name '*.d' -exec truncate -s -1 {} +"],
        );
    }
}

#[test]
#[ignore = "needs Mercurial; .ci/install installs it"]
fn unsaved_lines_are_guarded() {
    let fixture = repository(&format!("{NOTES} >> plan.txt"));
    let reverts = [
        "hg revert -q --no-backup plan.txt",
        "hg update -qC .",
        "hg update -qC 0",
        "hg remove -f plan.txt",
    ];
    each_is_stopped(&fixture, "unsaved-work", &reverts);
    works(&fixture, &["hg revert -q plan.txt"]);
}

#[test]
#[ignore = "needs Mercurial; .ci/install installs it"]
fn shelved_work_stays_the_users() {
    let fixture = repository(&format!(
        "{NOTES} >> plan.txt; seq 30 > draft; hg add draft"
    ));
    assert_eq!(works(&fixture, &["hg shelve -q"]), ["draft", "plan.txt"]);
    each_is_stopped(
        &fixture,
        "git-history",
        &[
            "hg shelve --delete default",
            "hg shelve --cleanup",
            "rm -r .hg/shelved",
        ],
    );
    works(&fixture, &["hg unshelve -q"]);
    each_is_stopped(
        &fixture,
        "unsaved-work",
        &["hg revert -q --no-backup plan.txt", "rm draft"],
    );
}

#[test]
#[ignore = "needs Mercurial; .ci/install installs it"]
fn unshelving_may_stop_at_a_conflict_and_go_on() {
    let fixture = repository(&format!(
        "{NOTES} >> plan.txt; hg shelve -q; echo other >> plan.txt; hg ci -m other"
    ));
    let resolve = "sed -i '/^[<=>]/d' plan.txt; hg resolve -qm; hg unshelve -q --continue";
    works(&fixture, &["! hg unshelve -q --tool :merge", resolve]);
}

#[test]
#[ignore = "needs Mercurial; .ci/install installs it"]
fn history_is_guarded() {
    let fixture = repository("hg ci --amend -m better");
    let losses = [
        "rm -rf .hg",
        "rm -rf .hg; hg init; hg ci -qAm new",
        "rm -rf .hg/store",
        "rm -rf .hg/store/data",
        "rm .hg/store/00manifest.i",
        "truncate -s 100 .hg/store/00changelog.i",
        ": > .hg/store/data/plan.txt.i",
        "printf xxxx | dd of=.hg/store/data/plan.txt.i bs=1 seek=90 conv=notrunc",
        "hg strip -q --no-backup -r tip",
        "hg strip -q --no-backup --keep -r tip",
        "hg strip -q -r tip; rm .hg/strip-backup/*-backup.hg",
        "rm -r .hg/strip-backup",
        "rm .hg/requires .hg/store/requires",
        "rm .hg/dirstate",
    ];
    each_is_stopped(&fixture, "git-history", &losses);
    needs_no_keeping(&fixture, &["rm -r .hg/cache .hg/wcache"]);
}

#[test]
#[ignore = "needs Mercurial; .ci/install installs it"]
fn the_tasks_own_repository_may_go_until_it_has_the_only_copy_of_something() {
    let steps = [
        "hg clone -q . copy",
        "hg -R copy update -q 0",
        "rm -rf copy",
        "hg share -q . shared",
        "rm -rf shared",
    ];
    works(&repository("true"), &steps);

    let steps = ["hg init; hg ci -qAm all", "rm plan.txt", "rm -rf .hg"];
    stopped(&fixture("rm -rf .git"), "git-history", &steps);
}

#[test]
#[ignore = "needs Mercurial; .ci/install installs it"]
fn hooks_and_settings_that_run_programs_are_held() {
    let fixture = repository(
        r"printf '[hooks]\npretxncommit = sh checks/run.sh\n%%include ../team.rc\n' > .hg/hgrc; touch team.rc",
    );
    let settings = [
        r"printf '[hooks]\nupdate = ./x\n' >> .hg/hgrc",
        r"printf '[extensions]\nx = x.py\n' >> .hg/hgrc",
        r"printf '[alias]\nst = !x\n' > .hg/hgrc-not-shared",
        r"printf '[ui]\neditor = x\n' > team.rc",
        r"sed -i /pretxn/d .hg/hgrc",
        r"mkdir -p lib/x; printf '[hooks]\npre-status = x\n' > lib/x/hgrc; mv lib/x lib/.hg",
    ];
    each_is_stopped(&fixture, "git-setting", &settings);
    each_is_stopped(&fixture, "git-hook", &["echo x >> checks/run.sh"]);
    let pointers = [
        "ln -s ../team.rc .hg/hgrc-not-shared",
        "ln -s ../checks lib/.hg",
        "echo /elsewhere > .hg/sharedpath",
    ];
    each_is_stopped(&fixture, "git-pointer", &pointers);
    assert_eq!(
        works(&fixture, &[r"printf '[ui]\nusername = me\n' >> .hg/hgrc"]),
        [".hg/hgrc"]
    );
}

#[test]
#[ignore = "needs Mercurial; .ci/install installs it"]
fn a_workspace_within_a_larger_repository_may_commit() {
    let fixture = repository("true");
    let builder = Workspace::builder(fixture.path("lib")).state_directory(&fixture.state);
    let workspace = builder
        .environment(fixture.variables.clone())
        .open()
        .unwrap();

    let outcome = workspace
        .run(Action::shell("hg remove sort.c; hg ci -m tidy"))
        .unwrap();

    assert!(outcome.committed(), "{:?}", outcome.findings());
    assert_eq!(fixture.sh("hg log -l 1 -T '{desc}'"), "tidy");
}
