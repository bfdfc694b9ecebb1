//! A policy file reads as its author meant it, or the error names the line and the fix.

#![allow(clippy::unwrap_used)]

use std::path::Path;

use proptest::prelude::*;
use verisim_gate::{Access, HostRule, Places, Policy, PolicyFile, Target};

fn places() -> Places {
    Places::new(
        "/w[s]".into(),
        Some("/home/u".into()),
        vec!["/tmp".into()],
        vec![("DATA".into(), "/data".into())],
    )
}

fn trusted(bytes: &[u8]) -> Policy {
    let mut policy = Policy::new(places());
    policy.trust(&PolicyFile::parse(bytes, &places()).unwrap());
    policy
}

fn error(text: &str) -> String {
    PolicyFile::parse(text.as_bytes(), &places())
        .unwrap_err()
        .to_string()
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "# mine\nprotected:\n  - tests\n";
    let wide: Vec<u8> = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let spellings = [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        format!("---\n{clean}hidden:\nlimits:\n"),
    ];
    for bytes in spellings.map(String::into_bytes).into_iter().chain([wide]) {
        assert!(
            trusted(&bytes).is_protected(Path::new("/w[s]/tests/a.py")),
            "{bytes:?}"
        );
    }
    for empty in ["", "\n\n", "# nothing yet\n", "---\n", "{}"] {
        assert!(!trusted(empty.as_bytes()).is_protected(Path::new("/w[s]/tests")));
    }
}

#[test]
fn patterns_cover_what_people_expect() {
    for (pattern, covered, spared) in [
        ("./tests/", "/w[s]/tests/deep/a", "/w[s]/tests2"),
        ("tests/**", "/w[s]/tests", "/w[s]/src/tests"),
        ("*.pem", "/w[s]/a/b/key.pem", "/w[s]/key.pem.txt"),
        ("conf/*.yaml", "/w[s]/conf/a.yaml", "/w[s]/conf/sub/a.yaml"),
        ("**/migrations", "/w[s]/a/migrations/1.sql", "/w[s]/a/b"),
        (
            "app/[id]/page.tsx",
            "/w[s]/app/[id]/page.tsx",
            "/w[s]/app/[id]/other.tsx",
        ),
        ("../common", "/common/a", "/w[s]/common"),
        ("~/notes", "/home/u/notes", "/w[s]/notes"),
        ("$DATA/x", "/data/x", "/data/y"),
    ] {
        let policy = trusted(format!("protected: ['{pattern}']").as_bytes());
        assert!(
            policy.is_protected(Path::new(covered)),
            "{pattern} misses {covered}"
        );
        assert!(
            !policy.is_protected(Path::new(spared)),
            "{pattern} covers {spared}"
        );
    }
}

#[test]
fn a_mistake_is_named_with_its_line_and_a_fix() {
    for (text, expected) in [
        (
            "hidden: []\nprotectd: [a]",
            "line 2: unknown key \"protectd\"; did you mean `protected`?",
        ),
        (
            "limits:\n  memory: 1",
            "line 2: unknown key \"memory\"; did you mean `memory_mib`?",
        ),
        (
            "\nprotected:\n  - a\n  - 'b['",
            "line 4: bad pattern \"b[\"",
        ),
        ("protected: [*.pem]", "in quotes"),
        ("protected: tests", "lists look like"),
        (
            "protected: ['config\\prod.yaml']",
            "separate directories with `/`",
        ),
        ("protected: ['!a']", "cannot be negated"),
        ("roots: [~]", "in quotes for the home directory"),
        ("roots: [$NOWHERE/x]", "NOWHERE is not set"),
        ("protected: [a]\nprotected: [b]", "line 2"),
        ("limits: {seconds: 0}", "line 1"),
        ("limits: {seconds: '5'}", "without quotes"),
        (
            "network:\n  allow:\n    - https://example.com/",
            "line 3: bad host \"https://example.com/\": it looks like a URL",
        ),
        (
            "network: {allow: ['example.com:443/v1']}",
            "looks like a URL",
        ),
        ("network: {allow: [example.com/v1]}", "has no path"),
        ("network: {allow: ['example.com:70000']}", "from 1 to 65535"),
        ("network: {allow: [8080]}", "localhost:PORT"),
        ("network: {allow: ['::1:8080']}", "in brackets"),
        ("network: {allow: [[::1]:8080]}", "IPv6 address in quotes"),
        ("network: {allow: [*.example.com]}", "in quotes"),
        ("network: {allow: ['api.*.com']}", "wildcard stands first"),
        ("network: {allow: ['localhost:*']}", "name each"),
        ("network: {allow: ['10.0.0.0/33']}", "a range looks like"),
        ("network: {allow: [10.0.0.256]}", "from 0 to 255"),
        ("network: {trusted: [bücher.example]}", "xn--"),
        ("network: {publish: [0]}", "from 1 to 65535"),
        ("network: {publish: ['3000:80']}", "one number"),
        ("sockets: ['/run/*.sock']", "name each"),
        ("version: 2", "upgrade"),
    ] {
        assert!(
            error(text).contains(expected),
            "{text:?} gave: {}",
            error(text)
        );
    }
}

#[test]
fn oversized_and_deeply_nested_files_are_refused() {
    assert!(error(&"# padding\n".repeat(200_000)).contains("over 1 MiB"));
    assert!(error(&format!("protected: {}", "[".repeat(100_000))).starts_with("line 1"));
    assert!(
        error(&format!(
            "protected: ['{}a{}']",
            "{".repeat(999),
            "}".repeat(999)
        ))
        .contains("wildcards")
    );
}

#[test]
fn an_untrusted_file_tightens_and_cannot_loosen() {
    let text = "protected: [a]\nroots: [/srv]\nenv: {pass: [A_TOKEN]}\nlimits: {seconds: 5, staged_mib: 999999}";
    let file = PolicyFile::parse(text.as_bytes(), &places()).unwrap();
    let mut policy = Policy::new(places());
    policy.tighten(&file);

    assert!(policy.is_protected(Path::new("/w[s]/a")) && policy.limits().time().is_some());
    assert!(policy.roots().is_empty() && policy.withholds("A_TOKEN".as_ref(), "x".as_ref()));
    assert_eq!(
        policy.limits().staged_bytes(),
        Policy::new(places()).limits().staged_bytes()
    );
    assert_eq!(
        file.loosening_keys(),
        ["roots", "env.pass", "limits.staged_mib"]
    );
    assert!(!trusted(text.as_bytes()).withholds("A_TOKEN".as_ref(), "x".as_ref()));
}

#[test]
fn a_tool_must_be_on_every_list() {
    let allowed = |policy: &Policy| ["read", "write", "mail"].map(|tool| policy.allows_tool(tool));
    assert_eq!(allowed(&trusted(b"tools:")), [true; 3]);
    assert_eq!(allowed(&trusted(b"tools: []")), [false; 3]);
    let mut policy = Policy::new(places());
    policy.tighten(&PolicyFile::parse(b"tools: [read, write]", &places()).unwrap());
    assert_eq!(allowed(&policy), [true, true, false]);
    policy.trust(&PolicyFile::parse(b"tools: [read, mail]", &places()).unwrap());
    assert_eq!(allowed(&policy), [true, false, false]);
    assert!(error("tools:\n  - read, write").starts_with("line 2: bad tool"));
}

fn access(policy: &Policy, target: &str, has_read_secret: bool) -> Access {
    policy
        .network()
        .access(&target.parse().unwrap(), has_read_secret)
}

#[test]
fn a_host_rule_covers_what_it_names_in_any_spelling() {
    for (rule, covered, spared) in [
        (
            "API.Example.com.:443",
            "api.example.COM.:443",
            "api.example.com:80",
        ),
        ("example.com", "example.com:80", "example.com:22"),
        ("example.com:*", "example.com:22", "www.example.com:22"),
        ("*.example.com", "a.b.example.com:443", "example.com:443"),
        ("*.example.com", "a.example.com:443", "badexample.com:443"),
        ("*:443", "anything.example:443", "anything.example:80"),
        ("127.0.0.1:8080", "2130706433:8080", "127.0.0.2:8080"),
        ("0177.1:8080", "[::ffff:127.0.0.1]:8080", "177.0.0.1:8080"),
        ("localhost:8080", "[::1]:8080", "localhost:8081"),
        (
            "10.1.2.3/16:5432",
            "[64:ff9b::a01:909]:5432",
            "10.2.0.1:5432",
        ),
        ("[fd00::/8]:443", "[FD12::1]:443", "[fc00::1]:443"),
        ("0.0.0.0/0", "0xcb.0.113.7:443", "192.168.0.1:443"),
    ] {
        let policy = trusted(format!("network: {{allow: ['{rule}']}}").as_bytes());
        assert_eq!(
            access(&policy, covered, false),
            Access::Allowed,
            "{rule} misses {covered}"
        );
        assert_eq!(
            access(&policy, spared, false),
            Access::NotGranted,
            "{rule} covers {spared}"
        );
    }
}

#[test]
fn a_secret_closes_all_but_trusted_hosts() {
    let mut policy = trusted(b"network: {allow: [a.example, b.example], trusted: [b.example]}");
    let after = |policy: &Policy| {
        ["a", "b", "c"].map(|host| access(policy, &format!("{host}.example:443"), true))
    };
    assert_eq!(
        after(&policy),
        [Access::Closed, Access::Allowed, Access::NotGranted]
    );
    policy.trust_host("a.example:443".parse().unwrap());
    policy.allow_host("c.example:443".parse().unwrap());
    assert_eq!(
        after(&policy),
        [Access::Allowed, Access::Allowed, Access::Closed]
    );
}

#[test]
fn an_address_that_is_not_public_needs_a_rule_of_its_own() {
    let policy = trusted(
        b"network: {allow: ['*:*', '0.0.0.0/0', '[::/0]', '10.1.0.0/16:443', 'localhost:81']}",
    );
    for (address, kind) in [
        ("203.0.113.7:443", None),
        ("[2001:db8::1]:443", None),
        ("[64:ff9b::cb00:7107]:443", None),
        ("10.1.2.3:443", None),
        ("[::1]:81", None),
        ("10.1.2.3:80", Some("private")),
        ("172.31.0.1:443", Some("private")),
        ("[fd00::1]:443", Some("private")),
        ("[64:ff9b::c0a8:1]:443", Some("private")),
        ("[::ffff:127.0.0.1]:443", Some("loopback")),
        ("169.254.1.1:80", Some("link-local")),
        ("[fe80::1]:80", Some("link-local")),
        ("100.64.0.1:443", Some("carrier-grade NAT")),
        ("0.0.0.0:81", Some("unspecified")),
        ("[::]:81", Some("unspecified")),
        ("224.0.0.1:443", Some("multicast")),
    ] {
        assert_eq!(
            policy.network().refuses_address(address.parse().unwrap()),
            kind,
            "{address}"
        );
    }
}

#[test]
fn each_granted_loopback_address_is_forwarded_once() {
    let policy = trusted(
        b"network: {allow: [127.0.0.1:81, localhost:82, a.example], trusted: [127.0.0.1:81]}",
    );
    let forwards: Vec<_> = policy
        .network()
        .forwards()
        .iter()
        .map(|(at, to)| format!("{at} {to}"))
        .collect();
    assert_eq!(
        forwards,
        [
            "127.0.0.1:81 127.0.0.1:81",
            "127.0.0.1:82 localhost:82",
            "[::1]:82 localhost:82"
        ]
    );
}

#[test]
fn grants_need_trust_and_sensitive_files_do_not() {
    let text = "network: {allow: [a.example], trusted: [b.example], publish: [3000]}\n\
                sockets: [$DATA/agent, $UNSET]\nsensitive: [customers/**]\nbudgets: {sensitive_reads: 2}";
    let file = PolicyFile::parse(text.as_bytes(), &places()).unwrap();
    let mut policy = Policy::new(places());
    policy.tighten(&file);
    assert_eq!(
        file.loosening_keys(),
        [
            "sockets",
            "network.allow",
            "network.trusted",
            "network.publish"
        ]
    );
    assert!(policy.network().grants_nothing() && policy.network().published().is_empty());
    assert!(policy.sockets().is_empty() && policy.is_sensitive(Path::new("/w[s]/customers/1")));
    assert_eq!(policy.limits().sensitive_reads(), Some(2));
    policy.trust(&file);
    assert_eq!(policy.sockets(), [Path::new("/data/agent")]);
    assert!(policy.is_protected(Path::new("/data/agent")));
    assert_eq!(policy.network().published(), [3000]);
}

#[test]
fn credentials_are_sensitive_by_default_and_their_lookalikes_are_not() {
    let policy = Policy::new(places());
    let is_sensitive = |path: &str| policy.is_sensitive(&Path::new("/w[s]").join(path));
    for secret in [
        ".env",
        "api/.env.local",
        "prod.env",
        "id_ed25519",
        "tls/server.KEY",
        "ca-key.pem",
        "aws.pem",
    ] {
        assert!(is_sensitive(secret), "{secret}");
    }
    let plain = ".env.example .env.local.sample id_rsa.pub ca.pem src/env.rs .env/bin/python \
                 node_modules/a/test.key /home/u/.env";
    assert_eq!(plain.split(' ').find(|path| is_sensitive(path)), None);
}

#[test]
fn a_search_for_sensitive_files_enters_only_where_one_can_be() {
    let policy = trusted(b"sensitive: [node_modules/ours, '/data/*/keys']");
    let enters = |path: &&str| policy.may_hold_sensitive(&Path::new("/w[s]").join(path));
    assert!(
        [
            "src",
            "node_modules",
            "node_modules/ours/a",
            "/data/a",
            "/data/a/keys/b"
        ]
        .iter()
        .all(enters)
    );
    assert!(
        !["node_modules/theirs", "/data/a/b", "/srv"]
            .iter()
            .any(enters)
    );
}

#[test]
fn secret_looking_variables_are_withheld_and_ordinary_ones_are_not() {
    let withheld = |entry: &str| {
        let (name, value) = entry.split_once('=').unwrap();
        Policy::new(places()).withholds(name.as_ref(), value.as_ref())
    };
    for secret in [
        "GH_TOKEN=x",
        "PGPASSWORD=x",
        "aws_secret_access_key=x",
        "MYSQL_PWD=x",
        "DB=pg://u:p@h/d",
    ] {
        assert!(withheld(secret), "{secret}");
    }
    for plain in [
        "PWD=/",
        "GIT_AUTHOR_NAME=a",
        "MAX_TOKENS=5",
        "GIT_CONFIG_KEY_0=a.b",
        "URL=http://h:80/a@b",
    ] {
        assert!(!withheld(plain), "{plain}");
    }
}

proptest! {
    #[test]
    fn a_rule_or_target_prints_as_it_parses(text in r"(\[::|\*\.|10\.0\.0\.)?[a10xf.:/*\]-]{0,8}(:8)?") {
        if let Ok(rule) = text.parse::<HostRule>() {
            prop_assert_eq!(rule.to_string().parse(), Ok(rule));
        }
        if let Ok(target) = text.parse::<Target>() {
            let policy = trusted(format!("network: {{allow: ['{target}']}}").as_bytes());
            prop_assert_eq!(policy.network().access(&target, false), Access::Allowed);
        }
    }

    #[test]
    fn any_pattern_parses_or_is_refused_with_its_line(pattern in r"[a/.*?\[\]{},!^\\~$ -]{0,12}") {
        match PolicyFile::parse(format!("\nhidden: ['{pattern}']").as_bytes(), &places()) {
            Ok(file) => prop_assert!(file.loosening_keys().is_empty()),
            Err(error) => prop_assert!(error.to_string().starts_with("line 2: ")),
        }
    }
}

#[test]
fn finer_grants_need_trust_and_add_up() {
    let text = "network: {read_only: ['*.a.test'], allow: [up.a.test], any_push: [b.test], credentials: {KEY: b.test}}";
    let file = PolicyFile::parse(text.as_bytes(), &places()).unwrap();
    let keys =
        ["allow", "read_only", "any_push", "credentials"].map(|key| format!("network.{key}"));
    assert_eq!(file.loosening_keys(), keys);

    let policy = trusted(text.as_bytes());
    let is_read_only = |target: &str| policy.network().is_read_only(&target.parse().unwrap());
    assert!(is_read_only("down.a.test:443") && !is_read_only("up.a.test:443"));
    assert_eq!(access(&policy, "down.a.test:443", true), Access::Closed);
    assert_eq!(access(&policy, "b.test:443", false), Access::NotGranted);
}

#[test]
fn a_credential_names_a_variable_and_its_host() {
    assert!(error("network: {credentials: {KEY: '*'}}").contains("name the host"));
    assert!(error("network: {credentials: {$KEY: a.test}}").contains("bare name"));
    for (host, is_accepted) in [
        ("a.test", false),
        ("a.test:443", false),
        ("a.test:*", false),
        ("a.test:80", true),
        ("localhost", true),
    ] {
        let policy = trusted(format!("network: {{credentials: {{KEY: '{host}'}}}}").as_bytes());
        assert_eq!(
            policy.network().credentials()[0].1.accepts_cleartext(),
            is_accepted,
            "{host}"
        );
    }
}
