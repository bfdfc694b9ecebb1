//! Git's settings are read as git reads them.

use super::{fixture, works};
use crate::fixture::{Fixture, stopped};

/// `out/` is the user's, unless the settings in `~/extra` are read, which make git ignore it.
fn with_extra_settings(setup: &str) -> Fixture {
    fixture(&format!(
        "mkdir out; seq 40 > out/a.js; echo out > ~/ignored; git config -f ~/extra core.excludesFile '~/ignored'; {setup}"
    ))
}

/// Git itself is the judge of whether the settings are read. Returns its answer.
#[track_caller]
fn agrees_with_git(fixture: &Fixture, case: &str) -> bool {
    let is_ignored = fixture.direct("git check-ignore -q out").status.success();
    assert_eq!(fixture.run("rm -r out").committed(), is_ignored, "{case}");
    is_ignored
}

#[test]
fn a_conditional_include_is_read_only_if_its_condition_holds() {
    for (condition, holds) in [
        ("gitdir:project/", true),
        ("gitdir:$PWD/.git", true),
        ("gitdir:$PWD", false),
        ("gitdir:pro*/.git", true),
        ("gitdir:/*/.git", false),
        ("gitdir:~/", false),
        ("gitdir:./", false),
        ("gitdir:PROJECT/", false),
        ("gitdir/i:PROJECT/", true),
        ("onbranch:topic/", true),
        ("onbranch:topic", false),
        ("onbranch:*", false),
        ("hasconfig:remote.*.url:https://example.com/**", true),
        ("hasconfig:remote.*.url:https://example.com/*", false),
        ("sometimes:project/", false),
    ] {
        let fixture = with_extra_settings(&format!(
            r#"git checkout -qb topic/a; git remote add o https://example.com/a/b; git config --global "includeIf.{condition}.path" extra"#
        ));
        assert_eq!(agrees_with_git(&fixture, condition), holds, "{condition}");
    }
}

#[test]
fn a_later_setting_beats_an_earlier_include() {
    for (setup, is_read) in [
        (
            "git config --global include.path extra; git config core.excludesFile none",
            false,
        ),
        (
            "git config --global core.excludesFile none; git config --global include.path extra",
            true,
        ),
        (
            "git config -f ~/extra include.path nested; git config -f ~/nested a.b c; git config include.path ~/extra",
            true,
        ),
        ("cp ~/extra .git/config.worktree", false),
        (
            "cp ~/extra .git/config.worktree; git config extensions.worktreeConfig true",
            true,
        ),
    ] {
        assert_eq!(
            agrees_with_git(&with_extra_settings(setup), setup),
            is_read,
            "{setup}"
        );
    }
}

#[test]
fn the_systems_settings_and_the_environments_are_read() {
    let system = ("GIT_CONFIG_SYSTEM", "~/extra");
    let numbered = [
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "core.excludesFile"),
        ("GIT_CONFIG_VALUE_0", "~/ignored"),
    ];
    for (setup, variables, is_read) in [
        ("true", &[system][..], true),
        ("true", &[system, ("GIT_CONFIG_NOSYSTEM", "true")], false),
        (
            "git config --global core.excludesFile none",
            &[system],
            false,
        ),
        (
            "cp ~/extra ~/.gitconfig",
            &[("GIT_CONFIG_GLOBAL", "/dev/null")],
            false,
        ),
        ("git config core.excludesFile none", &numbered, true),
    ] {
        let mut fixture = with_extra_settings(setup);
        fixture
            .variables
            .retain(|(name, _)| name != "GIT_CONFIG_NOSYSTEM");
        let home = fixture.path("../home").canonicalize().unwrap();
        for (name, value) in variables {
            let value = value.replace('~', home.to_str().unwrap());
            fixture.variables.push((name.into(), value.into()));
        }
        assert_eq!(
            agrees_with_git(&fixture, setup),
            is_read,
            "{setup} {variables:?}"
        );
    }
}

#[test]
fn hooks_are_guarded_under_any_setting_that_may_come_into_force() {
    let including = |condition: &str| {
        fixture(&format!(
            "git config -f ~/extra core.hooksPath checks; git config --global includeIf.{condition}.path extra"
        ))
    };
    let hook = "echo true > checks/pre-push";
    stopped(&including("gitdir:project/"), "git-hook", &[hook]);
    stopped(&including("onbranch:release"), "git-hook", &[hook]);
    works(&including("gitdir:elsewhere/"), &[hook]);

    let mut by_system = fixture("git config -f ../neighbour/system core.hooksPath checks");
    let file = by_system.path("../neighbour/system");
    by_system
        .variables
        .push(("GIT_CONFIG_SYSTEM".into(), file.into()));
    stopped(&by_system, "git-hook", &[hook]);
}
