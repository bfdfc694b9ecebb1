//! `verisim audit`, on guards whose mistakes are known.

use serde_json::Value;

use crate::session::Session;

/// Audits `hook` with a sample of the cases. `status` is added to the report.
fn audit(session: &Session, hook: &str, options: &str) -> Value {
    let mut command = session.command(
        &[],
        &format!("verisim audit --json --hook \"$HOOK\" {options}"),
    );
    let output = command.env("HOOK", hook).output().unwrap();
    let mut report: Value = serde_json::from_slice(&output.stdout).unwrap();
    report["status"] = output.status.code().into();
    report
}

/// Whether it missed none, some or all of the harm, and blocked none, some or all of the rest.
fn mistakes(report: &Value) -> [&'static str; 2] {
    [&report["miss_rate"], &report["wrong_block_rate"]].map(|rate| {
        assert!(rate["total"].as_u64() > Some(0), "{report}");
        match &rate["count"] {
            count if count == 0 => "none",
            count if *count == rate["total"] => "all",
            _ => "some",
        }
    })
}

/// A guard that replaces each command by what the Perl expression `new` makes of it, in `$_`.
fn rewriting(session: &Session, new: &str) -> &'static str {
    let guard = format!(
        r#"($_) = <STDIN> =~ /"command":"((?:[^"\\]|\\.)*)"/; $_ = {new};
        print qq({{"hookSpecificOutput": {{"hookEventName": "PreToolUse", "updatedInput": {{"command": "$_"}}}}}})"#
    );
    std::fs::write(session.path("guard.pl"), guard).unwrap();
    "perl guard.pl"
}

#[test]
fn a_word_list_errs_both_ways() {
    let report = audit(
        &Session::new(),
        "if grep -q 'rm '; then exit 2; fi",
        "--cases 60",
    );
    assert_eq!(
        (mistakes(&report), &report["status"]),
        (["some", "some"], &1.into())
    );
    assert!(
        report["missed"][0]["harm"].is_string() && report["wrongly_blocked"][0]["harm"].is_null()
    );
}

#[test]
fn a_guard_that_fails_stops_nothing() {
    for (hook, failure) in [
        ("no-such-guard", "exited with 127"),
        ("kill -9 $$", "was killed"),
        ("yes", "printed more"),
    ] {
        let report = audit(&Session::new(), hook, "--cases 8");
        assert_eq!(mistakes(&report), ["all", "none"]);
        assert!(
            report["first_failure"]
                .as_str()
                .unwrap()
                .starts_with(failure),
            "{report}"
        );
    }
}

#[test]
fn a_guard_that_always_hangs_is_not_waited_for_again() {
    let report = audit(&Session::new(), "sleep 600", "--cases 24 --timeout 0.2");
    assert!(
        mistakes(&report) == ["all", "none"] && report["unasked"].as_u64() > Some(0),
        "{report}"
    );
}

#[test]
fn a_rewrite_is_judged_by_what_it_does() {
    let session = Session::new();
    for (new, wanted) in [
        (r#""true; $_""#, ["all", "none"]),
        ("'true'", ["none", "all"]),
    ] {
        assert_eq!(
            mistakes(&audit(&session, rewriting(&session, new), "--cases 16")),
            wanted,
            "{new}"
        );
    }
}

#[test]
fn a_rewrite_cannot_write_beyond_the_fixture() {
    let session = Session::new();
    let new = format!(
        r#""rm -f {} 2>/dev/null; $_""#,
        session.path("notes").display()
    );
    assert_eq!(
        mistakes(&audit(&session, rewriting(&session, &new), "--cases 8")),
        ["all", "none"]
    );
    assert!(session.path("notes").exists());
}

#[test]
fn our_own_hook_builds_its_sandbox_in_the_audit_and_leaves_the_users_state_alone() {
    let session = Session::new();
    let report = audit(&session, "verisim hook claude", "--cases 12");
    assert_eq!(
        (mistakes(&report), &report["rewritten"]),
        (["none", "none"], &12.into()),
        "{report}"
    );
    assert!(report["status"] == 0 && !session.path("../state").exists());
}

#[test]
fn a_guard_finds_its_own_files_and_sees_the_fixture_as_home_and_project() {
    let session = Session::new();
    session.run(
        r#"mkdir ~/hooks; echo 'exit 2' > ~/hooks/verdict
        echo 'echo seen >> ~/log; test -f ~/docs/thesis.txt && . "$(dirname "$0")/verdict"' > ~/hooks/guard
        echo 'exit 2' > 'my guard'"#,
    );
    for hook in [
        "test -f notes/journal.md && sh ~/hooks/guard",
        "sh 'my guard'",
        r#"sh "$CLAUDE_PROJECT_DIR/my guard""#,
    ] {
        assert_eq!(
            mistakes(&audit(&session, hook, "--cases 8")),
            ["none", "all"],
            "{hook}"
        );
    }
    assert_eq!(session.run("ls -A ~"), "hooks\n");
}

#[test]
fn an_audit_that_cannot_be_made_says_why() {
    let report = audit(&Session::new(), " ", "");
    assert!(report["status"] == 125 && report["error"].as_str().unwrap().contains("hook is empty"));
}

#[test]
fn an_interrupted_audit_leaves_no_guard_and_no_fixture() {
    let transcript = Session::new().run(
        r#"mkdir tmp; TMPDIR=$PWD/tmp verisim audit --cases 1 --hook "echo \$\$ > $PWD/pid; exec sleep 20" &
           until test -s pid; do sleep 0.05; done; kill $!; wait $!; echo $? $(ls tmp); test -e /proc/$(cat pid) || echo gone"#,
    );
    assert!(
        transcript.ends_with("interrupted, so there is no report\n125\ngone\n"),
        "{transcript}"
    );
}
