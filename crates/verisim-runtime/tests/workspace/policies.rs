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

const NAMES: &str = "mkdir -p conf/live caf\u{e9}; touch conf/live/prod.yaml caf\u{e9}/menu";

#[test]
fn a_pattern_that_misses_by_letter_case_or_unicode_form_is_refused_with_the_near_miss() {
    for (key, pattern, near_miss) in [
        ("protected", "Conf", "`conf`"),
        ("protected", "conf/LIVE/prod.yaml", "`conf/live/prod.yaml`"),
        ("protected", "CONF/live/*.yaml", "`conf/live/prod.yaml`"),
        ("protected", "*.YAML", "`conf/live/prod.yaml`"),
        ("protected", "cafe\u{301}/menu", "`caf\u{e9}/menu`"),
        ("hidden", "~/Letters", "/home/letters`"),
        ("sensitive", "Plan.txt", "`plan.txt`"),
    ] {
        let fixture = Fixture::new(NAMES);
        let by_builder = fixture.builder().protect(pattern).open().unwrap_err();
        let fixture = fixture.with_policy(&format!("{key}: ['{pattern}']"));
        let by_file = fixture.builder().open().unwrap_err();

        for error in [by_builder, by_file] {
            assert_eq!(error.kind(), ErrorKind::Policy);
            assert!(error.to_string().contains(near_miss), "{error}");
        }
    }
}

#[test]
fn a_pattern_that_matches_or_is_far_from_everything_is_accepted() {
    let fixture = Fixture::new(&format!(
        "{NAMES}; touch lib/A.YAML; mkdir node_modules; touch node_modules/a.pem"
    ))
    .with_policy("protected: [conf, '*.YAML', not/yet/there, '*.PEM']");

    assert_eq!(fixture.output("echo ran"), "ran\n");
}

#[test]
fn a_near_miss_that_the_agent_makes_locks_nobody_out() {
    let fixture = Fixture::new("").with_policy("protected: [secrets]\nsensitive: ['*.pem']");

    fixture.output("mkdir Secrets; echo a > lib/CA.PEM");

    assert_eq!(fixture.output("echo ran"), "ran\n");
}

#[test]
fn a_hidden_pattern_follows_links_to_files_that_are_yet_to_be_made() {
    let fixture = Fixture::new("mkdir real; ln -s real keys; ln -s absent token")
        .with_policy("hidden: ['keys/*.key', token]");

    for script in ["echo a > real/new.key", "echo a > absent"] {
        let outcome = fixture.workspace().run(Action::shell(script)).unwrap();
        assert!(!outcome.committed(), "{script}");
    }
}

#[test]
fn the_builder_protects_by_the_policys_patterns() {
    let fixture = Fixture::new("");
    let builder = fixture
        .builder()
        .protect("*.c")
        .protect("./checks/")
        .protect("~/.cache/pinned");
    let workspace = builder.open().unwrap();

    for script in [
        "echo >> lib/sort.c",
        "touch checks/new",
        "mkdir -p ~/.cache/pinned",
    ] {
        let outcome = workspace.run(Action::shell(script)).unwrap();
        assert_eq!(rules(&outcome), ["protected-path"], "{script}");
    }
    let error = fixture.builder().protect("!lib").open().unwrap_err();
    assert!(error.to_string().contains("cannot be negated"), "{error}");
}

#[test]
fn a_second_policy_file_adds_to_the_first() {
    let fixture = Fixture::new("echo 'protected: [README]' > ../second.yaml")
        .with_policy("protected: [checks]");
    let workspace = fixture
        .builder()
        .policy_file(fixture.path("../second.yaml"))
        .open()
        .unwrap();

    let outcome = workspace
        .run(Action::shell("echo | tee -a README checks/run.sh"))
        .unwrap();

    assert_eq!(outcome.findings()[0].paths(), ["README", "checks/run.sh"]);
}
