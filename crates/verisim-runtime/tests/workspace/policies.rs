//! Policies apply as written, and loosen only when the user says so.

use verisim_runtime::{Action, ErrorKind, Workspace};

use crate::fixture::{Fixture, rules, stopped};

#[test]
fn a_workspaces_policy_tightens_at_once_and_loosens_only_while_trusted() {
    let fixture = Fixture::new(
        "mkdir .verisim; printf 'protected: [checks]\\nroots: [../neighbour]\\n' > .verisim/policy.yaml",
    );
    stopped(&fixture, "protected-path", &["touch checks/a"]);
    let held = stopped(&fixture, "outside-workspace", &["touch ../neighbour/b"]);
    assert!(rules(&held).contains(&"untrusted-policy"));

    assert_eq!(fixture.workspace().trust().unwrap(), ["roots"]);
    fixture.commit("touch ../neighbour/b");

    fixture.sh("echo 'disposable: [data]' >> .verisim/policy.yaml");
    stopped(&fixture, "outside-workspace", &["touch ../neighbour/c"]);
}

#[test]
fn a_repository_inside_the_workspace_does_not_escape_its_policy() {
    let fixture =
        Fixture::new("mkdir .verisim; echo 'protected: [lib/sort.c]' > .verisim/policy.yaml");
    fixture.commit("git init -q lib");
    let inner = Workspace::builder(fixture.path("lib"))
        .state_directory(&fixture.state)
        .environment(fixture.variables.clone());
    assert_eq!(
        rules(
            &inner
                .open()
                .unwrap()
                .run(Action::shell("echo >> sort.c"))
                .unwrap()
        ),
        ["protected-path"]
    );
}

#[test]
fn disposable_reveal_and_pass_loosen_what_they_name_and_no_more() {
    let mut fixture = Fixture::new("echo settings > ../home/.ssh/config")
        .with_policy("disposable: [./data/]\nreveal: [~/.ssh/config]\nenv: {pass: [A_TOKEN]}");
    fixture.variables.extend([
        ("A_TOKEN".into(), "a".into()),
        ("B_TOKEN".into(), "b".into()),
    ]);
    assert_eq!(
        fixture.output("rm -r data; cat ~/.ssh/* 2>/dev/null; echo $A_TOKEN$B_TOKEN"),
        "settings\na\n"
    );
}

#[test]
fn a_named_policy_file_is_protected() {
    stopped(
        &Fixture::bare().with_policy("roots: [..]"),
        "protected-path",
        &["echo 'roots: [/]' > ../policy.yaml"],
    );
}

#[test]
fn bytecode_under_a_protected_path_is_dropped_and_the_rest_commits() {
    let fixture = Fixture::new("").with_policy("protected: [checks]");
    fixture.commit("mkdir checks/__pycache__; echo x > checks/__pycache__/a.pyc; touch report");
    assert_eq!(
        fixture.sh("ls checks report"),
        "report\n\nchecks:\nrun.sh\n"
    );
}

#[test]
fn a_broken_or_misnamed_policy_opens_nothing() {
    let error = Fixture::bare()
        .with_policy("\nhiden: [a]")
        .builder()
        .open()
        .unwrap_err();
    assert!(
        error.kind() == ErrorKind::Policy && error.to_string().contains("policy.yaml, line 2"),
        "{error}"
    );
    let slashed = Fixture::new("")
        .with_policy("protected: [/checks]")
        .builder()
        .open()
        .unwrap_err();
    assert!(
        slashed.to_string().contains("leave the first `/` out"),
        "{slashed}"
    );
    let fixture = Fixture::bare();
    fixture.sh("mkdir .verisim; touch .verisim/policy.yml");
    assert!(
        fixture
            .builder()
            .open()
            .unwrap_err()
            .to_string()
            .contains("rename it")
    );
}

#[test]
fn home_is_no_workspace_unless_a_policy_names_it() {
    let fixture = Fixture::new("").with_policy("roots: ['~']");
    let home = Workspace::builder(fixture.path("../home"))
        .state_directory(&fixture.state)
        .environment(fixture.variables.clone());
    let refusal = home
        .clone()
        .open()
        .unwrap()
        .run(Action::shell("touch a"))
        .unwrap_err();
    assert!(refusal.to_string().contains("too wide"), "{refusal}");

    let named = home
        .policy_file(fixture.path("../policy.yaml"))
        .open()
        .unwrap();
    assert!(named.run(Action::shell("touch a")).unwrap().committed());
    assert!(
        !named
            .run(Action::shell("rm -r letters"))
            .unwrap()
            .committed()
    );
}
