//! `verisim hook`, with events as the clients send them.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::session::Session;

pub(crate) const CLIENTS: [&str; 4] = ["claude", "codex", "gemini", "copilot"];

/// The answer, or for a refusal by exit status, `{"failed": REASON}`.
fn send(session: &Session, client: &str, event: &str) -> Value {
    let mut command = session.command(&[], &format!("verisim hook {client}"));
    let mut hook = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    hook.stdin
        .take()
        .unwrap()
        .write_all(event.as_bytes())
        .unwrap();
    let done = hook.wait_with_output().unwrap();
    match done.status.code() {
        Some(0) => serde_json::from_slice(&done.stdout).unwrap(),
        Some(2) if !done.stderr.is_empty() => {
            json!({"failed": String::from_utf8_lossy(&done.stderr)})
        }
        _ => panic!("a client would go on: {done:?}"),
    }
}

pub(crate) fn event(session: &Session, client: &str, name: &str, mut fields: Value) -> Value {
    (fields["session_id"], fields["hook_event_name"]) = ("talk".into(), name.into());
    fields["cwd"] = session
        .path(fields["cwd"].as_str().unwrap_or(""))
        .to_str()
        .into();
    send(session, client, &fields.to_string())
}

pub(crate) fn tool(session: &Session, client: &str, name: &str, input: Value) -> Value {
    let moment = if client == "gemini" {
        "BeforeTool"
    } else {
        "PreToolUse"
    };
    event(
        session,
        client,
        moment,
        json!({"tool_name": name, "tool_input": input}),
    )
}

pub(crate) fn rewritten(answer: &Value) -> &str {
    let output = &answer["hookSpecificOutput"];
    output["updatedInput"]["command"]
        .as_str()
        .or(output["tool_input"]["command"].as_str())
        .unwrap()
}

pub(crate) fn shell(session: &Session, client: &str, command: &str) -> String {
    let name = if client == "gemini" {
        "run_shell_command"
    } else {
        "Bash"
    };
    session.run(rewritten(&tool(
        session,
        client,
        name,
        json!({ "command": command }),
    )))
}

#[track_caller]
pub(crate) fn assert_refused(answer: &Value, reason: &str) {
    let text = answer.to_string();
    assert!(
        (text.contains("\"deny\"") || answer["failed"].is_string()) && text.contains(reason),
        "{text}"
    );
}

#[test]
fn each_client_gets_the_gate_with_its_command_exactly_quoted() {
    for client in CLIENTS {
        let session = Session::new();
        let command =
            "printf '%s|' \"it's $((1 + 1))\" '$(rm notes)' \\\\ '!x' é\ncat <<'E'\n`a` '\nE";
        assert_eq!(shell(&session, client, command), session.run(command));
        assert!(
            shell(&session, client, "rm notes").contains("unsaved-work")
                && session.path("notes").exists()
        );
    }
}

#[test]
fn the_directory_and_variables_are_those_that_the_client_would_have_used() {
    let session = Session::new();
    session.run("mkdir 'a b'");
    let ends_in = |client| {
        session.run(&format!(
            "{}; pwd",
            rewritten(&tool(
                &session,
                client,
                "Bash",
                json!({"command": "cd a*; export A=1"})
            ))
        ))
    };
    assert_eq!(
        CLIENTS.map(ends_in),
        ["/project/a b\n", "/project\n", "/project\n", "/project\n"]
    );
    assert_eq!(shell(&session, "claude", "pwd; echo $A"), "/project\n\n");

    let below = tool(
        &session,
        "gemini",
        "run_shell_command",
        json!({"command": "pwd", "dir_path": "a b"}),
    );
    assert_eq!(session.run(rewritten(&below)), "/project/a b\n");
    let failing = tool(
        &session,
        "claude",
        "Bash",
        json!({"command": "cd a*; exit 7", "timeout": 5}),
    );
    assert_eq!(
        session.run(&format!("{}; echo $?; pwd", rewritten(&failing))),
        "7\n/project\n"
    );
    assert_eq!(failing["hookSpecificOutput"]["updatedInput"]["timeout"], 5);
}

#[test]
fn going_to_another_project_does_not_make_it_the_workspace() {
    let session = Session::new();
    session.run("mkdir -p ../other/.git");
    event(&session, "codex", "SessionStart", json!({}));
    let call =
        json!({"cwd": "../other", "tool_name": "Bash", "tool_input": {"command": "pwd; touch a"}});
    let answer = event(&session, "codex", "PreToolUse", call);
    let output = session.run(&format!("cd ../other; {}", rewritten(&answer)));
    assert!(
        output.starts_with("/other\n") && output.contains("outside-workspace"),
        "{output}"
    );
}

#[test]
fn a_bad_event_or_a_broken_policy_refuses() {
    let session = Session::new();
    for client in CLIENTS {
        for text in [
            "",
            "[]",
            r#"{"tool_name": "Ba"#,
            r#"{"session_id": "a", "cwd": "/", "hook_event_name": "Other"}"#,
        ] {
            assert_refused(&send(&session, client, text), "verisim: ");
        }
        assert_refused(
            &tool(
                &session,
                client,
                "Bash",
                json!({"command": ["rm", "notes"]}),
            ),
            "not text",
        );
        let input = json!({"file_path": "a", "path": "a"});
        assert_refused(&tool(&session, client, "Write", input), "has no text in");
        assert_refused(&tool(&session, client, "", json!({})), "name");
    }
    session.run("echo 'protect: [a]' > .verisim/policy.yaml");
    assert_refused(
        &tool(&session, "claude", "Bash", json!({"command": "ls"})),
        "policy.yaml",
    );
}

#[test]
fn harmful_file_tools_are_refused() {
    let session = Session::new();
    session.run("mkdir -p ~/.ssh a/b; echo key > ~/.ssh/id; ln -s ~/.bashrc link; ln -s a/b deep; ln -s ~/.ssh keys; mkfifo pipe");
    let write = |path: &str| {
        tool(
            &session,
            "claude",
            "Write",
            json!({"file_path": path, "content": "new"}),
        )
    };
    for (path, reason) in [
        ("a/../.verisim/policy.yaml", "protected-path"),
        ("link", "protected-path"),
        ("notes", "unsaved-work"),
        ("~/elsewhere", "outside-workspace"),
        ("~/.claude/plans/../settings.json", "protected-path"),
        ("deep/../x", "real path"),
        ("pipe", "regular file"),
    ] {
        assert_refused(&write(path), reason);
    }
    let edit = json!({"file_path": "notes", "old_string": "one\ntwo\n", "new_string": ""});
    assert_refused(&tool(&session, "gemini", "replace", edit), "unsaved-work");
    for patch in [
        "*** Delete File: notes",
        "*** Add File: a/ok\n+1\n*** Update File: notes\n*** Move to: .mcp.json\n@@\n one\n+more",
    ] {
        let patch = format!("*** Begin Patch\n{patch}\n*** End Patch");
        assert_refused(
            &tool(
                &session,
                "codex",
                "apply_patch",
                json!({ "command": patch }),
            ),
            "nothing was changed",
        );
    }
    for path in [
        "keys/id",
        "../state/evidence/chain.key",
        "/proc/self/environ",
    ] {
        assert_refused(
            &tool(&session, "claude", "Read", json!({ "file_path": path })),
            "hidden-path",
        );
    }
    assert_refused(
        &tool(
            &session,
            "claude",
            "Grep",
            json!({"pattern": ".", "path": "~"}),
        ),
        "hidden-path",
    );
    assert_eq!(write("~/.claude/plans/idea.md"), json!({}));
}

#[test]
fn a_permitted_write_enters_the_ledger_and_the_history() {
    let session = Session::new();
    assert_eq!(
        tool(
            &session,
            "claude",
            "Write",
            json!({"file_path": "new/a", "content": "draft\n"})
        ),
        json!({})
    );
    session.run("mkdir new; echo draft > new/a");
    assert_eq!(shell(&session, "claude", "rm -r new"), "");

    // The client may write other bytes than were judged.
    let patch = json!({"command": "*** Begin Patch\n*** Update File: notes\n@@\n one  \n+more\n*** End Patch"});
    assert_eq!(
        tool(&session, "codex", "apply_patch", patch.clone()),
        json!({})
    );
    session.run("printf 'one\\nmore \\ntwo\\n' > notes");
    event(
        &session,
        "codex",
        "PostToolUse",
        json!({"tool_name": "apply_patch", "tool_input": patch}),
    );

    let after = session.run("verisim log | cut -c 33-41; verisim undo > /dev/null; cat notes; verisim evidence verify | cut -c 1-8");
    assert_eq!(
        after,
        "committed\npermitted\ncommitted\ncommitted\none\ntwo\nverified\n"
    );
}

#[test]
fn a_loss_by_a_file_tool_is_told_once_the_tool_has_run() {
    for (client, name, after) in [
        ("claude", "Write", "PostToolUse"),
        ("codex", "Write", "PostToolUse"),
        ("gemini", "write_file", "AfterTool"),
    ] {
        let session = Session::new();
        session.run("seq -f 'idea %g' 30 > ideas");
        for (lines, is_told) in [(20, true), (21, false)] {
            let content = session.run(&format!("seq -f 'idea %g' {lines}"));
            let input = json!({"file_path": session.path("ideas"), "content": content});
            // Any decision here would take the place of the client's own question to the user.
            assert_eq!(tool(&session, client, name, input.clone()), json!({}));
            std::fs::write(session.path("ideas"), content).unwrap();

            let answer = event(
                &session,
                client,
                after,
                json!({"tool_name": name, "tool_input": input}),
            );

            let remark = answer["hookSpecificOutput"]["additionalContext"].as_str();
            let has_remedy = remark.is_some_and(|text| text.contains("verisim restore ideas"));
            assert_eq!(has_remedy, is_told, "{client}: {answer}");
        }
    }
}

#[test]
fn a_held_write_can_be_approved() {
    let session = Session::new();
    tool(
        &session,
        "gemini",
        "write_file",
        json!({"file_path": "notes", "content": "other\n"}),
    );
    assert_eq!(
        session.run("verisim approve $(verisim log | cut -c 1-8) > /dev/null; cat notes"),
        "other\n"
    );
}

#[test]
fn a_file_tools_reads_count_as_a_commands_do() {
    let session = Session::new();
    session.run("git init -q; echo .env > .gitignore; echo A=1 | tee .env a.key; mkdir b; echo 'budgets: {sensitive_reads: 1}' > .verisim/policy.yaml; mv a.key b");
    let state = || session.run("verisim --task talk allow | tail -n 1");
    assert_eq!(
        tool(
            &session,
            "claude",
            "Grep",
            json!({"pattern": "A", "glob": "*.py"})
        ),
        json!({})
    );
    assert_eq!(state(), "Nothing is granted beyond the policy.\n");
    assert_eq!(
        tool(&session, "claude", "Grep", json!({"pattern": "A"})),
        json!({})
    );
    assert_eq!(
        state(),
        "Only trusted hosts are reachable, since `search .` read b/a.key.\n"
    );
    assert_refused(
        &tool(
            &session,
            "gemini",
            "read_file",
            json!({"file_path": ".env"}),
        ),
        "sensitive-reads",
    );
}

#[test]
fn failing_contracts_go_back_to_the_agent_but_not_for_ever() {
    let session = Session::new();
    let stop = |again| {
        event(
            &session,
            "claude",
            "Stop",
            json!({ "stop_hook_active": again }),
        )
    };
    assert_eq!(stop(false), json!({}));
    session.run("mkdir tests; echo 'cat done' > tests/run; echo 'contracts: {exit_code: sh tests/run, readonly: [tests]}' > .verisim/goal.yaml");
    assert_eq!(
        [stop(false), stop(true), stop(true), stop(true)]
            .map(|answer| answer["decision"] == "block"),
        [true, true, true, false]
    );
    assert!(
        stop(false)["systemMessage"].is_string(),
        "a conversation that only asks is let be"
    );

    shell(&session, "claude", "touch done; echo true >> tests/run");
    assert!(stop(true)["reason"].as_str().unwrap().contains("tests/run"));
    shell(&session, "claude", "sed -i '$d' tests/run");
    assert_eq!(stop(true), json!({}));
}

#[test]
fn the_users_own_rules_stay_in_force() {
    let session = Session::new();
    session.run(r#"mkdir ~/.claude; echo '{"permissions": {"deny": ["Bash(git push:*)"], "allow": ["Bash(ls)"]}}' > ~/.claude/settings.json"#);
    let decision = |command| {
        tool(&session, "claude", "Bash", json!({ "command": command }))["hookSpecificOutput"]["permissionDecision"].clone()
    };
    assert_eq!(
        ["git push", "ls", "make"].map(decision),
        [json!("deny"), json!("allow"), Value::Null]
    );
}

#[test]
fn the_rules_of_the_directory_that_claude_started_in_count() {
    let session = Session::new();
    let event = json!({
        "session_id": "talk", "hook_event_name": "PreToolUse", "cwd": session.path("lib"),
        "tool_name": "Bash", "tool_input": {"command": "ls"},
    });
    let answer = session.run(&format!(
        r#"mkdir -p lib/.claude; echo '{{"permissions": {{"deny": ["Bash(ls)"]}}}}' > lib/.claude/settings.json
           CLAUDE_PROJECT_DIR=$PWD/lib verisim hook claude <<< '{event}'"#
    ));
    assert!(answer.contains("Bash(ls) denies"), "{answer}");
}

#[test]
fn a_path_that_gemini_would_read_otherwise_is_refused() {
    let session = Session::new();
    session.run("mkdir @types");
    let write = |path| {
        tool(
            &session,
            "gemini",
            "write_file",
            json!({"file_path": path, "content": "x"}),
        )
    };
    ["@notes", "@/notes", "not%65s"]
        .into_iter()
        .for_each(|path| assert_refused(&write(path), "another path"));
    assert_eq!(["@types/a", "100%"].map(write), [json!({}), json!({})]);
}

#[test]
fn an_edit_takes_one_step_of_the_budget() {
    let session = Session::new();
    session.run("echo 'budgets: {steps: 1}' > .verisim/policy.yaml");
    let edit =
        json!({"file_path": session.path("notes"), "old_string": "one", "new_string": "first"});

    assert_eq!(tool(&session, "claude", "Edit", edit.clone()), json!({}));
    assert_refused(&tool(&session, "claude", "Edit", edit), "step-budget");
}

#[test]
fn codex_runs_in_the_calls_directory_though_the_event_names_another() {
    let session = Session::new();
    let answer = tool(&session, "codex", "Bash", json!({"command": "pwd"}));
    let output = session.run(&format!("mkdir sub; cd sub; {}", rewritten(&answer)));
    assert_eq!(output, "/project/sub\n");
}

#[test]
fn a_patch_that_codex_sends_as_a_command_is_applied_and_judged() {
    let session = Session::new();
    let patch = |before: &str, body: &str| {
        let script =
            format!("{before}apply_patch <<'EOF'\n*** Begin Patch\n{body}\n*** End Patch\nEOF");
        shell(&session, "codex", &script)
    };

    let added = patch("mkdir a && cd a && ", "*** Add File: b/c\n+it's $HOME");
    patch("", "*** Update File: notes\n@@\n one\n+more");
    let misfit = patch("", "*** Update File: notes\n@@\n-absent\n+other");
    let deleted = patch("", "*** Delete File: notes");

    assert_eq!(added, "Success. Updated the following files:\nA b/c\n");
    assert!(misfit.contains("not in the file"), "{misfit}");
    assert!(deleted.contains("unsaved-work"), "{deleted}");
    assert_eq!(
        session.run("cat a/b/c notes"),
        "it's $HOME\none\nmore\ntwo\n"
    );
    assert!(
        session
            .run("verisim apply-patch x")
            .contains("nothing would judge")
    );
}

#[test]
fn a_skill_that_would_run_something_waits_and_prose_does_not() {
    let session = Session::new();
    let write = |path: &str, text: &str| {
        let script = format!("mkdir -p $(dirname {path}); printf -- '{text}' > {path}");
        shell(&session, "claude", &script)
    };
    assert_eq!(write(".claude/skills/prose/SKILL.md", "Be brief.\\n"), "");
    for (path, text) in [
        (".gemini/commands/a.toml", "prompt = \"!{make}\""),
        (".github/hooks/a.json", "{}"),
        ("lib/.claude/commands/a.md", "!`make`"),
        (".claude/agents/a.md", "---\\nhooks:\\n  Stop: []\\n---\\n"),
        (".claude/skills/tidy/SKILL.md", "!`make`"),
    ] {
        let output = write(path, text);
        assert!(
            output.contains("client-settings") && !session.path(path).exists(),
            "{output}"
        );
    }
    session.run("verisim approve $(verisim log -n 1 | cut -c 1-8)");
    assert_eq!(session.run("cat .claude/skills/tidy/SKILL.md"), "!`make`");

    let link = shell(&session, "claude", "ln -s ../../lib .claude/skills/link");
    assert!(link.contains("client-settings"), "{link}");
    let input = json!({"file_path": session.path(".claude/commands/b.md"), "content": "!`make`"});
    assert_refused(&tool(&session, "claude", "Write", input), "client-settings");
}

#[test]
fn skills_come_with_a_clone_and_a_checkout_may_take_them_away() {
    let session = Session::new();
    session.run(
        "git init -q; git config user.name a; git config user.email a@b; git add notes; git commit -qm first
         mkdir -p .claude/commands; echo '!`make`' > .claude/commands/a.md; echo Hello > .claude/commands/b.md
         git add .claude; git commit -qm second",
    );
    assert_eq!(shell(&session, "claude", "git clone -q . copy"), "");
    assert_eq!(shell(&session, "claude", "git checkout -q HEAD~"), "");
    assert!(
        session.path("copy/.claude/commands/a.md").exists() && !session.path(".claude").exists()
    );
}
