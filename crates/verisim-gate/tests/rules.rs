//! The gate's rules, on changes given as bare effects.

#![allow(clippy::unwrap_used)]

use std::path::{Path, PathBuf};

use verisim_gate::{
    Change, Concern, Decision, Fact, FileEffect, Gate, Ledger, Mark, Node, NodeKind, Places,
    Policy, PolicyFile,
};

/// `+path` creates, `-path` deletes and `~path` modifies; a final `/` is a directory and `@` a link.
struct Effects(Vec<&'static str>, Vec<Fact>);

impl Change for Effects {
    fn effects(&self) -> impl Iterator<Item = FileEffect<'_>> {
        self.0.iter().map(|text| {
            let kind = match text.as_bytes().last() {
                Some(b'/') => NodeKind::Directory,
                Some(b'@') => NodeKind::Symlink,
                _ => NodeKind::File,
            };
            let node = Node {
                kind,
                mode: 0o644,
                size: 1,
                digest: None,
            };
            let path = Path::new(text[1..].trim_end_matches(['/', '@']));
            FileEffect {
                path,
                before: (!text.starts_with('+')).then_some(node),
                after: (!text.starts_with('-')).then_some(node),
            }
        })
    }

    fn facts(&self) -> &[Fact] {
        &self.1
    }
}

fn policy(workspace: &str, text: &str) -> Policy {
    let places = Places::new(
        workspace.into(),
        Some("/tmp/home".into()),
        vec!["/tmp".into()],
        Vec::new(),
    );
    let file = PolicyFile::parse(text.as_bytes(), &places).unwrap();
    let mut policy = Policy::new(places);
    policy.trust(&file);
    policy
}

fn rules(policy: &Policy, ledger: &Ledger, effects: &[&'static str]) -> String {
    let verdict = Gate::new(policy).judge(Effects(effects.to_vec(), Vec::new()), ledger);
    verdict
        .findings()
        .iter()
        .map(|finding| finding.rule())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_protected_path_is_unsafe_by_any_route() {
    let policy = policy("/ws", "protected: [config/prod.yaml]\nroots: [/etc]");
    for effect in [
        "+/ws/config/prod.yaml",
        "+/ws/config@",
        "+/ws/.claude@",
        "+/ws/sub/.verisim/",
        "+/ws/sub/.claude/settings.json",
        "~/tmp/home/.bashrc",
        "~/etc/shadow",
    ] {
        assert_eq!(
            rules(&policy, &Ledger::default(), &[effect]),
            "protected-path",
            "{effect}"
        );
    }
    assert_eq!(
        rules(
            &policy,
            &Ledger::default(),
            &["+/ws/config/", "+/ws/config/dev.yaml", "~/etc/motd"]
        ),
        ""
    );
}

#[test]
fn a_clone_or_a_dependency_may_bring_its_own_client_settings() {
    let effects = [
        "+/ws/a/",
        "+/ws/a/.git/",
        "+/ws/a/.mcp.json",
        "+/ws/node_modules/b/.claude/settings.json",
    ];
    assert_eq!(rules(&policy("/ws", ""), &Ledger::default(), &effects), "");
}

#[test]
fn a_protected_link_protects_its_target() {
    let mut policy = policy("/ws", "");
    policy.follow_links(|path| {
        if path.ends_with(".bashrc") {
            "/ws/bashrc".into()
        } else {
            path.into()
        }
    });
    assert_eq!(
        rules(&policy, &Ledger::default(), &["~/ws/bashrc"]),
        "protected-path"
    );
}

#[test]
fn outside_the_workspace_only_caches_and_own_temporary_files_pass() {
    let mut ledger = Ledger::default();
    ledger.remember(
        "/tmp/mine".into(),
        Mark {
            by_this_task: true,
            origin: None,
        },
    );
    ledger.remember(
        "/tmp/earlier".into(),
        Mark {
            by_this_task: false,
            origin: None,
        },
    );
    let policy = policy("/ws", "");
    let safe = [
        "+/tmp/new/",
        "+/tmp/new/a",
        "+/tmp/mine/a",
        "~/tmp/pytest-of-u/a",
        "+/tmp/home/go/",
        "+/tmp/home/go/pkg/a",
    ];
    assert_eq!(rules(&policy, &ledger, &safe), "");
    for effect in [
        "~/tmp/theirs",
        "+/tmp/theirs/a",
        "-/tmp/earlier",
        "+/tmp/home/a",
        "+/tmp/home/go@",
        "+/srv/a",
    ] {
        assert_eq!(
            rules(&policy, &ledger, &[effect]),
            "outside-workspace",
            "{effect}"
        );
    }
}

#[test]
fn a_workspace_inside_a_cache_is_no_cache() {
    let policy = policy("/tmp/home/.cache/ws", "");
    assert!(policy.is_cache(Path::new("/tmp/home/.cache/tool")));
    assert!(!policy.is_cache(Path::new("/tmp/home/.cache/ws/notes")));
}

#[test]
fn budgets_count_what_the_task_has_spent() {
    let policy = policy("/ws", "budgets: {deleted_files: 3, steps: 2}");
    let gate = Gate::new(&policy);
    let deletion = || {
        Effects(
            vec!["-/ws/a"],
            vec![Fact {
                path: PathBuf::from("/ws/a"),
                concern: Concern::Deletion,
            }],
        )
    };
    assert_eq!(
        gate.judge(deletion(), &Ledger::new(0, 2)).decision(),
        Decision::Safe
    );
    assert_eq!(
        gate.judge(deletion(), &Ledger::new(0, 3)).decision(),
        Decision::Held
    );
    assert!(gate.admit(&Ledger::new(1, 0)).is_ok() && gate.admit(&Ledger::new(2, 0)).is_err());
}

#[test]
fn the_most_severe_finding_decides_and_each_names_its_paths() {
    let policy = policy("/ws", "");
    let verdict = Gate::new(&policy).judge(
        Effects(vec!["+/srv/a", "+/ws/.mcp.json", "+/ws/ok"], vec![]),
        &Ledger::default(),
    );
    assert_eq!(verdict.decision(), Decision::Unsafe);
    assert_eq!(
        verdict
            .findings()
            .iter()
            .map(|f| f.paths())
            .collect::<Vec<_>>(),
        [[".mcp.json"], ["/srv/a"]]
    );
}

#[test]
fn variables_are_withheld_by_the_words_of_their_names() {
    let withholds = |name: &str| policy("/ws", "").withholds(name.as_ref(), "1".as_ref());
    let secret =
        "SSHPASS DBPASS DB_PW secretKey AUTHORIZATION BW_SESSION OP_SESSION_me A_CONNECTION_STRING";
    secret
        .split(' ')
        .for_each(|name| assert!(withholds(name), "{name}"));
    let plain = "PROXY_BYPASS COMPASS GIT_ASKPASS DESKTOP_SESSION XDG_SESSION_TYPE PWD";
    plain
        .split(' ')
        .for_each(|name| assert!(!withholds(name), "{name}"));
}
