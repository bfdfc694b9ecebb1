//! The goal file, as people and VERA write it.

use verisim_contracts::Goal;

use crate::folders::{Folders, failures};

const GOAL: &str = "goal: Fix it\ncontracts:\n  exit_code:\n    command: make check\n    expected: 0\n  \
    readonly:\n    paths:\n      - tests\n  yagni_diff:\n    allowed_paths: [src]\n";

fn meaning(bytes: impl AsRef<[u8]>) -> String {
    format!("{:?}", Goal::parse(bytes.as_ref()).unwrap())
}

#[test]
fn a_goal_means_the_same_however_it_is_saved_or_shortened() {
    let wide: Vec<u8> = format!("\u{feff}{GOAL}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(meaning(wide), meaning(GOAL));
    for text in [
        format!("\u{feff}{GOAL}"),
        format!("---\nversion: 1\n{GOAL}"),
        GOAL.replace('\n', "\r\n"),
        GOAL.replace("- tests", "- ./tests/").replace("[src]", "src/**").replace(": 0", ": '0'"),
        "goal: Fix it\ncontracts: {exit_code: make check, readonly: [tests], yagni_diff: src}".into(),
        "goal: Fix it\ncontracts: [exit_code: [{command: [make, check]}], readonly: tests, yagni_diff: [src]]".into(),
    ] {
        assert_eq!(meaning(&text), meaning(GOAL), "{text}");
    }
}

#[test]
fn a_command_as_a_list_may_start_with_an_assignment() {
    assert_eq!(
        meaning("contracts: {exit_code: {command: [CI=true, make, 'a b']}}"),
        meaning("contracts: {exit_code: {command: \"CI=true make 'a b'\"}}")
    );
}

#[test]
fn a_goal_for_vera_is_read_unchanged() {
    let goal = Goal::parse(
        br#"agent: "claude"
goal: "Fix the sum"
contracts:
  - type: "exit_code"
    args: ["grep", "-qx", "it's $right", "sum.js"]
  - type: "readonly"
    args: ["test/*", "test/*/*/*"]
  - type: "yagni_diff"
    args: ["2"]
"#,
    )
    .unwrap();
    let judge =
        |agent| failures(&goal.judge(&Folders::record("w sum.js; w test/unit/a.js", agent)));

    assert_eq!(judge(r#"w sum.js "it's \$right""#), [""; 0]);
    assert_eq!(
        judge("w sum.js '1\\n2'"),
        ["exit_code", "yagni_diff sum.js"]
    );
    assert_eq!(
        judge("w test/unit/a.js y"),
        ["exit_code", "readonly test/unit/a.js"]
    );
}

#[test]
fn a_mistake_is_named_with_its_line_and_remedy() {
    let deep = format!("goal: {}{}", "[".repeat(5000), "]".repeat(5000));
    let laughs: String = (1..30)
        .map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1))
        .collect();
    for (text, expected) in [
        ("", "line 1: the goal has no contracts"),
        (
            "goal: x\ncontracts: {}",
            "line 2: the goal has no contracts",
        ),
        ("goal: x\ncontracts:", "the goal has no contracts"),
        ("version: 2\nlater: key", "reads only `version: 1`"),
        ("version:\u{a0}1\ngoal: x", "no-break space"),
        (
            "contract: {}",
            "unknown key `contract`; did you mean `contracts`?",
        ),
        (
            "contracts:\n  read_only: [a]",
            "line 2: unknown contract `read_only`; did you mean `readonly`?",
        ),
        (
            "contracts:\n  exit_code:\n    command: a\n    expect: 1",
            "line 4: unknown key `expect`",
        ),
        (
            "contracts:\n  exit_code: a\n  exit_code: b",
            "make its value a list",
        ),
        (
            "contracts:\n  exit_code:\n  readonly: a",
            "`exit_code` is empty",
        ),
        (
            "contracts: {exit_code: {command: ' '}}",
            "would always pass",
        ),
        ("contracts: {exit_code: '# later'}", "would always pass"),
        (
            "contracts: {exit_code: {command: a, expected: 256}}",
            "from 0 to 255",
        ),
        (
            "contracts: {exit_code: {command: a, timeout_seconds: 0}}",
            "from 1 to",
        ),
        ("contracts: {tests: {command: a}}", "`report` is missing"),
        (
            "contracts: {tests: {command: a, report: r, held_out: ../t}}",
            "it has `..`",
        ),
        (
            "contracts: {readonly: {paths: []}}",
            "the list of paths is empty",
        ),
        ("contracts: {readonly: /etc}", "it is not relative"),
        ("contracts: {readonly: 1.10}", "put it in quotes"),
        (
            "contracts: {readonly: 'a\\b'}",
            "separate directories with `/`",
        ),
        ("contracts: {readonly: [*.py]}", "in quotes"),
        ("contracts: {yagni_diff: {}}", "`allowed_paths` is missing"),
        (
            "contracts: [{type: lint, args: [a]}]",
            "unknown type `lint`",
        ),
        ("\"\\e[2J\": 1", "unknown key `\\u{1b}[2J`"),
        (&deep, "16 levels"),
        (&format!("k0: &a0 x\n{laughs}"), "16 levels"),
        (&"#".repeat(Goal::BYTES_MAX + 1), "over 1 MiB"),
    ] {
        let error = Goal::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(expected), "{text:.80}: {error}");
    }
    assert!(
        Goal::parse(b"a: b\ngoal: caf\xe9")
            .unwrap_err()
            .to_string()
            .starts_with("line 2: the text is not")
    );
}
