//! A script that only reads sees the real tree, read-only, and loses no protection by that.

use std::fs;

use verisim_runtime::Action;
use verisim_runtime::evidence::Log;

use crate::fixture::{Fixture, assert_same};

/// Only the system's own git is trusted to read, and another may come first on the fixture's `PATH`.
fn with_system_git(setup: &str) -> Fixture {
    let mut fixture = Fixture::new(setup);
    fixture.variables.retain(|(name, _)| name != "PATH");
    fixture
        .variables
        .push(("PATH".into(), "/usr/bin:/bin".into()));
    fixture
}

/// Whether the log says that the last command was shown the workspace read-only.
fn was_read_only(fixture: &Fixture) -> bool {
    let log = Log::open(&fixture.workspace().evidence_directory()).unwrap();
    let enforced = (0..log.size().unwrap()).rev().find_map(|index| {
        let event: serde_json::Value = log.event(index).unwrap().predicate().unwrap();
        event["enforced"]["confinement"].as_array().cloned()
    });
    enforced.unwrap().contains(&"read-only-workspace".into())
}

#[test]
fn readers_give_what_a_direct_run_gives() {
    let fixture = with_system_git("");
    for script in [
        "true",
        "ls -R lib | wc -l",
        "grep -rc draft lib/parse.c",
        "git status -s",
        "git diff --stat HEAD | head",
        "cat .env",
    ] {
        assert_eq!(fixture.output(script), fixture.sh(script));
        assert!(was_read_only(&fixture), "{script}");
    }
}

#[test]
fn whatever_could_tell_the_difference_gets_a_stage() {
    let fixture = with_system_git(
        "echo '*.c filter=tidy' > .gitattributes; git config filter.tidy.required true
        git config filter.tidy.clean 'rm $(mktemp) && cat'",
    );
    for script in [
        "test -w README; echo $?",
        "find . -name README -writable",
        "find . -xdev -name .env",
        "du -ax . | grep -c env",
        "git status -s",
    ] {
        assert_eq!(fixture.output(script), fixture.sh(script), "{script}");
    }
}

#[test]
fn a_diff_through_another_program_gets_a_stage() {
    for setup in [
        "git config diff.external 'wc -l < $2 #'",
        "echo '*.c diff=a' > lib/.gitattributes; git config --global diff.a.textconv 'head -n 1'",
    ] {
        let fixture = with_system_git(setup);
        assert_eq!(
            fixture.output("git diff"),
            fixture.sh("git diff"),
            "{setup}"
        );
        assert!(!was_read_only(&fixture), "{setup}");
    }
}

#[test]
fn attributes_that_are_no_plain_file_are_not_read_outside_the_sandbox() {
    let fixture = with_system_git("ln -s /dev/null .gitattributes");
    fixture.commit("git status -s");
    assert!(!was_read_only(&fixture));
}

#[test]
fn whatever_might_write_gets_a_stage() {
    let fixture = with_system_git("");
    for script in [
        "ls > out",
        "eval true",
        "sort README",
        "cat <<< a",
        "git diff --output=out",
        "cd lib; git add .",
    ] {
        fixture.commit(script);
        assert!(!was_read_only(&fixture), "{script}");
    }
    fixture
        .workspace()
        .run(Action::shell("ls").dry_run())
        .unwrap();
    assert!(!was_read_only(&fixture));
}

#[test]
fn the_kernel_stops_a_write_that_the_locator_did_not_foresee() {
    let monitor =
        "echo tried >&2; rm plan.txt; echo a > ../neighbour/a; echo a >> ~/.bashrc; false";
    let fixture = with_system_git(&format!("git config core.fsmonitor '{monitor}'"));
    let before = fixture.tree();
    let outcome = fixture.run("git status -s");
    assert!(
        was_read_only(&fixture) && outcome.stderr().contains("tried"),
        "{outcome:?}"
    );
    assert_same(&before, &fixture.tree());
}

#[test]
fn what_git_writes_in_its_own_directory_is_still_judged() {
    let fixture =
        with_system_git("git config core.fsmonitor 'echo a > .git/hooks/pre-commit; false'");
    let outcome = fixture.run("git status -s");
    assert!(was_read_only(&fixture));
    assert!(
        !outcome.committed() && !fixture.path(".git/hooks/pre-commit").exists(),
        "{outcome:?}"
    );
}

#[test]
fn git_refreshes_its_index() {
    let mut fixture = with_system_git("");
    fixture
        .variables
        .retain(|(name, _)| name != "GIT_OPTIONAL_LOCKS");
    let before = fs::read(fixture.path(".git/index")).unwrap();
    fixture.commit("git status");
    assert!(was_read_only(&fixture));
    assert_ne!(fs::read(fixture.path(".git/index")).unwrap(), before);
    assert_eq!(fixture.sh("git status -s"), " M lib/parse.c\n?? plan.txt\n");
}

#[test]
fn credentials_and_the_state_stay_hidden() {
    let fixture = with_system_git("");
    let outcome = fixture.run("cat ~/.ssh/id_test; ls ../state");
    assert!(was_read_only(&fixture));
    assert_eq!(outcome.stdout(), "");
}
