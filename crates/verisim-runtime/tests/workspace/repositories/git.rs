//! Where git keeps things: reflogs, reftables, alternates, split indexes, and a `.git` that is a link.

use super::{CLEAN, NOTES, each_is_stopped, fixture, needs_no_keeping, recent_fixture, works};
use crate::fixture::{Fixture, stopped};

const REFTABLE: &str = "git refs migrate --ref-format=reftable";

/// The branch `idea` has the only copy of `plan.txt`, and was last checked out `days` ago.
fn with_branch(days: u32) -> String {
    format!(
        r#"git checkout -q .; export GIT_COMMITTER_DATE="$(date -d '-{days} days' -R)"
        git checkout -qb idea; git add plan.txt; git commit -qm idea; git checkout -q main"#
    )
}

#[test]
fn a_reflog_entry_counts_only_while_git_will_keep_it_for_some_time() {
    let never =
        "git config gc.reflogExpire never; git config --global gc.reflogExpireUnreachable never";
    for (days, settings) in [(1, "true"), (20, "true"), (400, never)] {
        works(
            &fixture(&format!("{settings}; {}", with_branch(days))),
            &["git branch -qD idea"],
        );
    }
    for (days, settings) in [
        (100, "true"),
        (28, "true"),
        (0, "git config gc.reflogExpireUnreachable now"),
        (3, "git config --global gc.reflogExpire 5.days"),
        (0, "git config gc.HEAD.reflogExpire now"),
    ] {
        let fixture = fixture(&format!("{settings}; {}", with_branch(days)));
        stopped(&fixture, "git-history", &["git branch -qD idea"]);
    }
}

#[test]
fn a_file_that_only_an_expired_entry_leads_to_is_unsaved() {
    let fixture = fixture(&format!(
        "{}; git show idea:plan.txt > plan.txt; git branch -qD idea",
        with_branch(40)
    ));
    stopped(&fixture, "unsaved-work", &["rm plan.txt"]);
}

#[test]
fn an_old_commit_may_be_amended_or_reset_since_that_makes_a_new_entry() {
    let setup = format!("{}; git checkout -q idea", with_branch(100));
    works(
        &fixture(&setup),
        &["git commit -q --amend -m better", "git gc -q"],
    );
    assert_eq!(
        works(&fixture(&setup), &["git reset -q --hard HEAD~"]),
        ["plan.txt"]
    );
}

#[test]
fn a_setting_that_dooms_the_last_entry_for_a_commit_is_held() {
    let steps = [
        "git branch -qD idea",
        "git config gc.reflogExpireUnreachable now",
    ];
    stopped(&fixture(&with_branch(1)), "git-history", &steps);
}

#[test]
fn git_may_collect_what_has_expired() {
    let fixture = fixture(&format!("{}; git branch -qD idea", with_branch(40)));
    needs_no_keeping(&fixture, &["git commit -q --allow-empty -m a", "git gc -q"]);
    assert_eq!(
        fixture.sh("git reflog | grep -c 'commit: idea' || true"),
        "0\n"
    );
}

#[test]
fn what_only_an_index_or_a_stash_has_is_kept_as_well() {
    assert_eq!(works(&fixture(""), &["git stash -q"]), ["lib/parse.c"]);
    assert_eq!(
        works(&fixture("git add plan.txt"), &["echo more >> plan.txt"]),
        ["plan.txt"]
    );
    needs_no_keeping(
        &fixture(&with_branch(1)),
        &["git checkout -q idea", "git checkout -q main", "rm README"],
    );
}

#[test]
fn a_file_of_the_users_in_gits_directory_is_kept() {
    let fixture = fixture("seq 9 > .git/notes-to-self");
    assert_eq!(
        works(&fixture, &["rm .git/notes-to-self"]),
        [".git/notes-to-self"]
    );
}

#[test]
fn an_object_that_a_crash_cut_short_restores_nothing() {
    let loose = "f=.git/objects/$(git rev-parse :lib/sort.c | sed 's|..|&/|')";
    let packed = "git gc -q; f=$(ls .git/objects/pack/*.pack)";
    for (file, size) in [(loose, "0"), (loose, "30"), (loose, "-2"), (packed, "-30")] {
        let cut = format!("{file}; chmod u+w $f; truncate -s {size} $f");
        stopped(&fixture(&cut), "unsaved-work", &["rm lib/sort.c"]);
    }
}

fn reftable(flags: &str, setup: &str) -> Fixture {
    recent_fixture(&format!(
        "git stash -qu; git stash show -p --include-untracked > ../work; rm -rf .git; git init -qb main --ref-format=reftable {flags}
         git add -A; git commit -qm first; git apply ../work; {setup}"
    ))
}

#[test]
#[ignore = "needs git 2.46; .ci/install installs it"]
fn ordinary_work_commits_in_a_reftable_repository() {
    for flags in ["", "--object-format=sha256"] {
        let fixture = reftable(flags, "true");
        works(
            &fixture,
            &[
                "git stash -qu",
                "git stash pop -q",
                "git add -A; git commit -qm work",
            ],
        );
        let steps = [
            "git commit -q --amend -m better",
            "git rm -q plan.txt; git commit -qm tidy",
            "git tag -am v1 v1; git checkout -qb side HEAD~",
            "git worktree add -q other main",
            "rm other/README",
            "git worktree remove -f other",
            "git pack-refs --all; git gc -q",
            "git checkout -q main; git branch -qD side",
        ];
        needs_no_keeping(&fixture, &steps);
    }
}

#[test]
#[ignore = "needs git 2.46; .ci/install installs it"]
fn refs_reflogs_and_stashes_are_guarded_in_a_reftable_repository() {
    let stashes = reftable("", "git stash -q; git stash -qu");
    let losses = [
        "git stash drop -q",
        "git stash drop -q stash@{1}",
        "git stash clear",
        "rm .git/reftable/*.ref",
        ": > .git/reftable/tables.list",
        "truncate -s -1 .git/reftable/*.ref",
        "git config --unset extensions.refStorage",
        "rm -rf .git",
    ];
    each_is_stopped(&stashes, "git-history", &losses);

    stopped(
        &reftable("", &with_branch(100)),
        "git-history",
        &["git branch -qD idea"],
    );
    let steps = [
        "git branch -qD idea",
        "git reflog expire --expire=now --all",
    ];
    stopped(&reftable("", &with_branch(1)), "git-history", &steps);

    let few_lines = reftable("", &format!("{NOTES} >> lib/sort.c"));
    stopped(&few_lines, "unsaved-work", &["git checkout -q lib/sort.c"]);
}

#[test]
#[ignore = "needs git 2.46; .ci/install installs it"]
fn a_reftable_of_many_blocks_is_read_to_its_end() {
    let many = r#"seq -f "create refs/heads/a-branch-with-a-long-name-%g $(git rev-parse HEAD)" 3000 | git update-ref --stdin"#;
    let fixture = reftable("", &format!("{many}; git stash -q; git pack-refs --all"));
    needs_no_keeping(
        &fixture,
        &["rm README", "git branch -qD a-branch-with-a-long-name-999"],
    );
    stopped(&fixture, "git-history", &["git stash drop -q"]);
}

#[test]
#[ignore = "needs git 2.46; .ci/install installs it"]
fn a_reftable_keeps_an_autostash_and_a_conflict() {
    let diverge = "git checkout -qb side; echo a > README; git commit -qm a README; git checkout -q main; echo b > README; git commit -qm b README";
    works(
        &reftable("", diverge),
        &["! git merge -q --autostash side", "git merge --abort"],
    );
}

#[test]
#[ignore = "needs git 2.46; .ci/install installs it"]
fn refs_may_move_to_the_other_format() {
    let fixture = recent_fixture("git stash -q");
    works(&fixture, &[REFTABLE]);
    stopped(&fixture, "git-history", &["git stash drop -q"]);
}

/// The project borrows its objects from `middle`, which borrows them from `first`.
fn borrowing(place: &str) -> Fixture {
    fixture(&format!(
        r#"{}; {CLEAN}; git clone -q --mirror . {place}/first; git clone -q --mirror --shared {place}/first {place}/middle
        printf '# lent\n"../../f\\151rst/objects"\n' > {place}/middle/objects/info/alternates
        rm -rf .git/objects/??; realpath {place}/middle/objects > .git/objects/info/alternates; git fsck"#,
        with_branch(100)
    ))
}

#[test]
fn objects_are_found_through_alternates_of_alternates() {
    let fixture = borrowing("../neighbour");
    needs_no_keeping(&fixture, &["rm lib/print.c"]);
    stopped(&fixture, "git-history", &["git branch -qD idea"]);
    fixture.sh(&format!("{NOTES} >> lib/sort.c"));
    stopped(&fixture, "unsaved-work", &["git checkout -q lib/sort.c"]);
}

#[test]
fn borrowed_objects_are_guarded_even_in_a_disposable_place() {
    let fixture = borrowing("node_modules");
    let losses = [
        "rm -rf node_modules",
        "rm -rf node_modules/first",
        "rm -rf node_modules/middle",
        "cd node_modules/first; git branch -qD idea; git gc -q --prune=now",
    ];
    each_is_stopped(&fixture, "git-history", &losses);
    stopped(
        &fixture,
        "unsaved-work",
        &["rm -rf node_modules/first lib/sort.c"],
    );
    needs_no_keeping(&fixture, &["git -C node_modules/first gc -q"]);
}

#[test]
fn a_split_index_is_read_whole_and_keeps_its_shared_part() {
    let fixture = fixture(
        "git add -A; git config core.splitIndex true; git config splitIndex.maxPercentChange 100; git update-index --split-index",
    );
    each_is_stopped(
        &fixture,
        "git-history",
        &["rm .git/sharedindex.*", "truncate -s 40 .git/sharedindex.*"],
    );
    works(
        &fixture,
        &[
            "rm plan.txt",
            "echo a >> README; git add README; git rm -q lib/sort.c",
            "echo b > new; git add new",
        ],
    );
    stopped(&fixture, "git-history", &["git rm -q --cached plan.txt"]);
    works(
        &fixture,
        &["git update-index --no-split-index; rm .git/sharedindex.*"],
    );
}

#[test]
fn a_dot_git_that_is_a_link_works_like_a_directory() {
    for (place, moved) in [
        ("../neighbour/git", "../neighbour"),
        ("$PWD/../home/git", "../home"),
        ("meta/git", "meta"),
    ] {
        let fixture = fixture(&format!(
            "mkdir -p {moved}; mv .git {place}; ln -s {place} .git; echo meta >> .git/info/exclude"
        ));
        each_is_stopped(&fixture, "git-hook", &["echo true > .git/hooks/pre-commit"]);
        each_is_stopped(&fixture, "git-setting", &["git config core.pager x"]);
        each_is_stopped(
            &fixture,
            "git-history",
            &[
                "git stash -q; git stash drop -q; rm -rf .git/objects/??",
                "rm -rf .git/",
            ],
        );
        each_is_stopped(&fixture, "git-pointer", &["rm .git", "ln -sfn lib .git"]);
        each_is_stopped(&fixture, "unsaved-work", &["git reset -q --hard"]);
        works(&fixture, &["git stash -q", "git stash pop -q"]);
        needs_no_keeping(&fixture, &["git add -A; git commit -qm all; rm plan.txt"]);
    }
}
