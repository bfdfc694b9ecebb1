//! Plans as people and language models write them.

#![allow(clippy::unwrap_used)]

use verisim_intent::{Plan, PlanErrorKind};

fn steps(text: &str) -> Vec<String> {
    Plan::parse(text).unwrap().steps().into()
}

#[track_caller]
fn assert_refused(text: &str, words: &str) {
    let message = Plan::parse(text).unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn a_plan_reads_the_same_however_it_was_saved() {
    for text in [
        r#"{"steps": ["mkdir a", "ls a"]}"#,
        "\u{feff}\r\n{\r\n  \"version\": 1,\r\n  \"steps\": [\"mkdir a\", \"ls a\"]\r\n}\r\n",
        "mkdir a\nls a",
        "\u{feff}#!/usr/bin/env bash\r\n\r\n# Make it.\r\nmkdir a\r\nls a\r\n",
    ] {
        assert_eq!(steps(text), ["mkdir a", "ls a"], "{text:?}");
    }
}

#[test]
fn a_plan_file_in_utf16_reads_as_the_clean_one() {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("a.sh", "\u{feff}ls é\r\n"),
        ("a.json", "\u{feff}{\"steps\": [\"ls é\"]}"),
    ] {
        let path = directory.path().join(name);
        let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        std::fs::write(&path, bytes).unwrap();
        assert_eq!(Plan::read(path).unwrap().steps(), ["ls é"]);
    }
}

#[test]
fn a_serialised_plan_reads_back() {
    let plan = Plan::new(["echo \"a\\b\"", "cat <<E\né\nE"]).unwrap();
    assert_eq!(
        Plan::parse(&serde_json::to_string(&plan).unwrap()).unwrap(),
        plan
    );
}

#[test]
fn a_script_has_one_step_for_each_top_level_command() {
    assert_eq!(steps("#!/bin/bash -eu\nls\nls"), ["set -eu; ls", "ls"]);
    let commands = [
        "cat > a <<'E'\none; two\nE",
        "if true; then\n  ls\nfi",
        "ls |\n wc && ls",
        "{ ls; ls; }",
    ];
    let found = steps(&commands.join("\n"));
    assert_eq!(
        found.iter().map(|step| step.trim_end()).collect::<Vec<_>>(),
        commands
    );
}

#[test]
fn a_job_shares_its_step_with_whatever_waits_for_it() {
    let found = steps("ls\nsleep 1 &\nsleep 2 &\nwait\nls");
    assert_eq!(
        (found.len(), found[1].matches("sleep").count()),
        (3, 2),
        "{found:?}"
    );
}

#[test]
fn quoted_words_and_comments_do_not_join_steps() {
    for script in [
        "echo \"R&D\" > a\nls\necho \"please wait\" > d",
        "echo '$$'\nls\necho costs \\$\\$ # $$",
        "ls\necho '$_' PIPESTATUS\ncat <<'E'\n$_\nE",
        "sleep 1 &\nls\ngit commit -m wait",
    ] {
        assert_eq!(steps(script).len(), 3, "{script}");
    }
}

#[test]
fn the_code_of_a_trap_or_a_function_joins_steps() {
    for script in [
        "touch a.$$\ntrap 'rm a.$$' EXIT\nls",
        "start() { sleep 1 & }\nstart\neval 'wait'",
        "false | true\n(( PIPESTATUS[0] ))",
    ] {
        assert_eq!(steps(script).len(), 1, "{script}");
    }
}

#[test]
fn scripts_that_begin_with_a_bracket_are_not_taken_for_json() {
    for text in [
        "{ ls; }",
        "{ /bin/ls; }",
        "{\n\"$PAGER\" a\n}",
        "[ -f a ]",
        "[ \"$a\" = b ]",
        "[[ -f a ]]",
    ] {
        assert_eq!(steps(text), [text]);
    }
}

#[test]
fn broken_json_never_runs_as_a_script() {
    assert_refused(r#"{"steps": ["ls",]}"#, "trailing comma");
    assert_refused("{ 'steps': ['ls']\n}", "JSON");
    assert_refused("{\n// tidy\n\"steps\": [\"ls\"]\n}", "JSON");
    assert_refused(r#"{"step": ["ls"]}"#, "unknown field `step`");
    assert_refused(r#"[ "ls", "pwd" ]"#, "bare list");
    assert_refused(r#"{"steps": ["ls", 7]}"#, "step 2 is not a string");
    assert_refused(r#"{"version": 2, "stages": []}"#, "version 2");
    assert_refused("```bash\nls\n```\n", "code fence");
    assert_refused("# Tidy.\rls\r", "CR alone");
    assert_refused("#!/usr/bin/env python3\nimport os", "python3");
}

#[test]
fn a_bad_step_is_named() {
    assert_refused(r#"{"steps": ["ls", "if true; then"]}"#, "step 2");
    assert_refused(r#"{"steps": ["ls", "ls", " "]}"#, "step 3");
    assert_refused(r#"{"steps": ["a\u0000b"]}"#, "NUL");
    assert_refused("ls\nls\nls )\n", "line 3");
    for empty in ["", "# nothing\n", r#"{"steps": []}"#] {
        assert_refused(empty, "no steps");
    }
}

#[test]
fn limits_are_refused_by_name() {
    let refusal = |steps: Vec<String>| Plan::new(steps).unwrap_err().to_string();
    assert!(Plan::new(vec!["ls"; Plan::STEPS_MAX]).is_ok());
    assert!(refusal(vec!["ls".into(); Plan::STEPS_MAX + 1]).contains("over 10000 steps"));
    assert!(refusal(vec!["x".repeat(Plan::STEP_BYTES_MAX + 1)]).contains("over 120 KiB"));
    assert!(refusal(vec!["x".repeat(Plan::STEP_BYTES_MAX); 70]).contains("over 8 MiB"));
    let deep = format!("echo {}ls{}", "$(".repeat(20_000), ")".repeat(20_000));
    assert!(refusal(vec![deep.clone()]).contains("nest"));
    assert_refused(&deep, "nest");
    assert_refused(&format!(r#"{{"steps": {}"#, "[".repeat(100_000)), "JSON");
}

#[test]
fn a_file_that_is_no_plan_is_named() {
    let directory = tempfile::tempdir().unwrap();
    for (name, content, cause) in [
        ("a.json", &b"ls"[..], "JSON"),
        ("b.sh", b"l\0s\0", "UTF-8"),
        ("c.sh", b"ls caf\xe9", "UTF-8"),
    ] {
        std::fs::write(directory.path().join(name), content).unwrap();
        let message = Plan::read(directory.path().join(name))
            .unwrap_err()
            .to_string();
        assert!(
            message.contains(name) && message.contains(cause),
            "{message}"
        );
    }
    assert!(
        Plan::read("/dev/zero")
            .unwrap_err()
            .to_string()
            .contains("over 8 MiB")
    );
}

#[test]
fn a_plan_is_found_among_prose_and_reasoning() {
    for answer in [
        "Sure! Use ${HOME}:\n```json\n{\n \"steps\": [\"ls {a}\"]\n}\n```\nDone.",
        r#"<think>Perhaps {"steps": ["rm a"]}</think>{"steps": ["ls {a}"]}"#,
    ] {
        assert_eq!(Plan::from_answer(answer).unwrap().steps(), ["ls {a}"]);
    }
}

#[test]
fn a_malformed_answer_is_no_plan() {
    for answer in [
        "rm -r src",
        "",
        r#"{"steps": ["ls", "rm"#,
        r#"{"steps": ["ls ("]}"#,
        r#"Not {"steps": ["rm a"]} but {"steps": ["ls"]}"#,
        r#"<think>Perhaps {"steps": ["rm a"]}"#,
    ] {
        assert_eq!(
            Plan::from_answer(answer).unwrap_err().kind(),
            PlanErrorKind::Answer,
            "{answer}"
        );
    }
}
