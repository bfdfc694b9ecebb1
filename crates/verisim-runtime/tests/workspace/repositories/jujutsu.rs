//! Jujutsu's ordinary work commits, and its history and settings are guarded as git's are.

use super::{NOTES, each_is_stopped, needs_no_keeping, recent_fixture, works};
use crate::fixture::{Fixture, stopped};

/// One repository that is colocated with git's, and one that is not. Each has unsaved lines in `lib/sort.c`.
fn repositories() -> [Fixture; 2] {
    [
        "jj git init --colocate",
        "rm -rf .git; jj git init --no-colocate",
    ]
    .map(|init| {
        recent_fixture(&format!(
            "{init}; jj commit -m start; {NOTES} >> lib/sort.c"
        ))
    })
}

#[test]
#[ignore = "needs Jujutsu; .ci/install installs it"]
fn ordinary_work_commits_and_needs_no_keeping() {
    let steps = [
        "jj status; jj log; jj diff",
        "jj describe -m notes; jj new",
        "echo more >> README; jj commit -m more",
        "mv plan.txt lib/; jj squash -u",
        "jj bookmark create b -r @-",
        "jj new 'root()' -m empty; jj edit b",
        "jj rebase -r @ -d @--",
        "jj undo",
        "jj abandon",
        "jj op restore @-",
        "rm lib/print.c",
        "jj restore",
        "jj util gc --expire now",
    ];
    for fixture in repositories() {
        fixture.sh("mkdir -p ~/.config/git; cp .gitignore ~/.config/git/ignore");
        needs_no_keeping(&fixture, &steps);
    }
}

#[test]
#[ignore = "needs Jujutsu; .ci/install installs it"]
fn a_repository_may_be_made_and_given_another_workspace() {
    works(
        &recent_fixture("true"),
        &["jj git init --colocate", "jj commit -m a"],
    );
    let steps = [
        "jj git init --no-colocate",
        "jj commit -m a",
        "jj workspace add other",
        "rm other/plan.txt",
        "rm plan.txt",
    ];
    let fixture = recent_fixture("rm -rf .git");
    works(&fixture, &steps);
    stopped(&fixture, "git-history", &["rm -rf .jj"]);
}

#[test]
#[ignore = "needs Jujutsu; .ci/install installs it"]
fn lines_are_unsaved_until_jujutsu_has_seen_them() {
    for fixture in repositories() {
        let reverts = [
            "rm lib/sort.c",
            "jj --ignore-working-copy file show lib/sort.c > lib/sort.c",
        ];
        each_is_stopped(&fixture, "unsaved-work", &reverts);
        needs_no_keeping(&fixture, &["jj restore"]);
        assert_eq!(
            fixture.sh("jj undo; tail -1 lib/sort.c"),
            "who owns the export\n"
        );
    }
}

#[test]
#[ignore = "needs Jujutsu; .ci/install installs it"]
fn history_is_guarded() {
    let losses = [
        "rm -rf .jj",
        "rm -rf .jj/repo/op_store",
        "rm .jj/repo/op_heads/heads/*",
        "truncate -s 9 .jj/repo/op_store/views/*",
        "rm -rf .jj/repo/store",
        "rm -rf .jj/repo/store/extra",
        "rm -rf $(jj git root)/objects/??",
        "rm -rf $(jj git root)/refs/jj",
        "jj op abandon ..@-",
        "jj op abandon ..@-; jj util gc --expire now",
    ];
    for fixture in repositories() {
        fixture.sh("jj restore");
        each_is_stopped(&fixture, "git-history", &losses);
        needs_no_keeping(&fixture, &["rm -r .jj/repo/index/op_links/*; jj log"]);
    }
}

#[test]
#[ignore = "needs Jujutsu; .ci/install installs it"]
fn settings_that_run_programs_are_held() {
    for fixture in repositories() {
        let settings = [
            r#"echo 'ui.pager = "x"' > .jj/repo/config.toml"#,
            r#"echo 'aliases.st = ["util", "exec", "x"]' > .jj/workspace-config.toml"#,
            "git --git-dir $(jj --ignore-working-copy git root) config core.sshCommand x",
        ];
        each_is_stopped(&fixture, "git-setting", &settings);
        each_is_stopped(
            &fixture,
            "git-hook",
            &["d=$(jj --ignore-working-copy git root)/hooks; mkdir -p $d; echo true > $d/pre-push"],
        );
        let pointers = [
            "printf %020d 1 > .jj/repo/config-id",
            "printf /elsewhere > .jj/repo/store/git_target",
        ];
        each_is_stopped(&fixture, "git-pointer", &pointers);
        each_is_stopped(
            &fixture,
            "outside-workspace",
            &["jj config set --repo ui.pager x"],
        );
        works(
            &fixture,
            &[r#"echo 'user.name = "x"' > .jj/repo/config.toml"#],
        );
    }
}
