//! What version control can restore, and what it must not lose, against the real programs.

mod conversions;
mod git;
mod jujutsu;
mod mercurial;
mod settings;

use std::path::Path;

use verisim_runtime::Outcome;

use crate::fixture::{Fixture, rules, stopped};

/// Leaves the fixture with nothing unsaved.
const CLEAN: &str = "git checkout -q .; git clean -qfdx";
/// Four lines of the user's, too few to be missed among a hundred saved ones.
const NOTES: &str = r"printf 'ask about the search box\nfix the paging\nrates change in March\nwho owns the export\n'";

/// A fixture with the system's own git, whose commits are made at the real time.
fn fixture(setup: &str) -> Fixture {
    on_path("/usr/bin:/bin", setup)
}

/// The same with the git and the `jj` that `.ci/install` fetches.
fn recent_fixture(setup: &str) -> Fixture {
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/vcs/bin");
    let programs = programs.canonicalize();
    let programs = programs.unwrap_or_else(|error| panic!("run .ci/install: {error}"));
    on_path(&format!("{}:/usr/bin:/bin", programs.display()), setup)
}

fn on_path(path: &str, setup: &str) -> Fixture {
    let mut fixture = Fixture::new("");
    fixture
        .variables
        .retain(|(name, _)| name != "PATH" && !name.to_string_lossy().ends_with("_DATE"));
    for (name, value) in [
        ("PATH", path),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("HGUSER", "test"),
        ("JJ_USER", "test"),
        ("JJ_EMAIL", "test@example.com"),
    ] {
        fixture.variables.push((name.into(), value.into()));
    }
    fixture.sh(&format!("set -e\n{setup}"));
    fixture
}

/// Each step succeeds and commits, and no loss is told. Returns the files that were kept for the user.
#[track_caller]
fn works(fixture: &Fixture, steps: &[&str]) -> Vec<String> {
    let mut all = Vec::new();
    for step in steps {
        let outcome = fixture.commit(step);
        assert_eq!(
            outcome.exit_code(),
            Some(0),
            "`{step}`: {}",
            outcome.stderr()
        );
        assert_eq!(rules(&outcome), [""; 0], "`{step}`");
        all.extend(kept(fixture, &outcome));
    }
    all
}

/// The same, and version control has all that the steps displace, so that nothing is kept.
#[track_caller]
fn needs_no_keeping(fixture: &Fixture, steps: &[&str]) {
    assert_eq!(works(fixture, steps), [""; 0], "{steps:?}");
}

/// Each of `scripts` is stopped by `rule`.
#[track_caller]
fn each_is_stopped(fixture: &Fixture, rule: &str, scripts: &[&str]) {
    for script in scripts {
        stopped(fixture, rule, &[script]);
    }
}

/// The files whose old content a change keeps, by its manifest.
fn kept(fixture: &Fixture, outcome: &Outcome) -> Vec<String> {
    let manifest = fixture
        .state
        .join("changes")
        .join(outcome.id())
        .join("manifest");
    if outcome.effects().is_empty() {
        return Vec::new();
    }
    let top = fixture.path("");
    let mut files = Vec::new();
    for line in std::fs::read_to_string(manifest).unwrap().lines().skip(1) {
        let entry: serde_json::Value = serde_json::from_str(line).unwrap();
        if entry.get("keep").is_some() {
            let path = entry["path"].as_str().unwrap();
            files.push(path.trim_start_matches(top.to_str().unwrap()).into());
        }
    }
    files
}
