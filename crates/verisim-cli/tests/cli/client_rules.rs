//! The user's rules in a client's own settings, which must stay in force for a rewritten command.

use serde_json::{Value, json};

use crate::hooks::{assert_refused, rewritten, shell, tool};
use crate::session::Session;

/// The user's settings have these `permissions`, and each of the `files` holds `secret`.
fn session_with(permissions: Value, files: &str) -> Session {
    let session = Session::new();
    let settings = json!({ "permissions": permissions }).to_string();
    let settings = settings.replace("PROJECT", session.path("").to_str().unwrap());
    session.run(&format!(
        r#"mkdir ~/.claude; echo '{settings}' > ~/.claude/settings.json
           for file in {files}; do mkdir -p "$(dirname "$file")"; echo secret > "$file"; done"#
    ));
    session
}

/// Runs `script` so that the hook cannot see what it does.
fn unseen(session: &Session, script: &str) -> String {
    std::fs::write(session.path("../script"), script).unwrap();
    shell(session, "claude", "bash ../script")
}

fn ask(session: &Session, command: &str) -> Value {
    tool(session, "claude", "Bash", json!({ "command": command }))
}

#[test]
fn each_form_of_a_rule_against_reading_is_enforced_by_the_sandbox() {
    let deny = [
        "Read(./a)",
        "Read(b)",
        "Read(/c)",
        "Read(/PROJECTd)",
        "Read(~/e)",
        "Read(*.pem)",
        "Read(!public.pem)",
        "Read(keys/**)",
        "Read(//**/f)",
        "Read(src/*/g)",
        "Read(dist/h)",
        "Read(absent)",
    ];
    let closed = "a sub/a sub/B c d ~/e sub/x.pem sub/keys/x sub/f src/x/g dist/h";
    let open = "sub/c sub/d e public.pem src/g";
    let session = session_with(json!({ "deny": deny }), &format!("{closed} {open}"));

    let output = unseen(
        &session,
        &format!("grep -ls secret {closed} {open} | xargs"),
    );

    assert_eq!(output, format!("{open}\n"));
    // Under a name that no rule covers, or that the search passes over, the content is no easier to reach.
    unseen(
        &session,
        "mv src moved; mv sub node_modules; ln a linked; cp c copied",
    );
    let output = unseen(
        &session,
        "grep -ls secret moved/x/g node_modules/a linked copied",
    );
    assert_eq!(output, "");
    assert_refused(
        &ask(&session, "cd dist && head -n 1 h"),
        "Read(dist/h) denies",
    );
}

#[test]
fn a_rule_against_editing_is_enforced_by_the_gate() {
    let deny = ["Edit(./README.md)", "Write(docs/**)", "Edit(link)"];
    let session = session_with(json!({ "deny": deny }), "README.md docs/a target");
    session.run("ln -s target link");
    for script in [
        "echo x >> README.md",
        "mv README.md other",
        "touch docs/new",
        "echo x >> link",
    ] {
        let output = unseen(&session, script);
        assert!(output.contains("A `deny` rule"), "{script}: {output}");
    }
    assert_eq!(
        unseen(&session, "cat README.md link | tee copy"),
        "secret\nsecret\n"
    );
    assert_refused(&ask(&session, "echo x >> README.md"), "README.md) denies");

    unseen(&session, "echo x >> README.md; echo made > new");
    session.run("verisim approve --rest $(verisim log -n 1 | head -c 8)");
    assert_eq!(session.run("cat README.md new"), "secret\nmade\n");
}

#[test]
fn a_bare_edit_rule_leaves_commands_that_only_read() {
    let session = session_with(json!({"deny": ["Edit"]}), "a");
    session.run("git init -q; git add a; touch a");
    assert_eq!(
        shell(&session, "claude", "git status -s a; cat a 2> /dev/null"),
        "A  a\nsecret\n"
    );
    assert!(unseen(&session, "touch b").contains("protected-path"));
}

#[test]
fn a_rule_that_cannot_be_enforced_refuses_commands_until_it_is_mended() {
    for (rule, cause) in [
        ("Read", "whole project"),
        ("Read(**)", "whole project"),
        ("Edit(a[)", "no glob"),
    ] {
        let session = session_with(json!({ "deny": [rule] }), "a");
        assert_refused(&ask(&session, "ls"), cause);
        let report = session.run("verisim install claude > /dev/null; verisim doctor");
        assert!(report.contains(cause), "{report}");

        session.run("echo {} > ~/.claude/settings.json");
        assert_eq!(shell(&session, "claude", "cat a | tee b"), "secret\n");
    }
}

#[test]
fn common_rules_leave_ordinary_commands_alone() {
    let deny = [
        "Read(./.env)",
        "Read(./.env.*)",
        "Read(node_modules/**)",
        "Edit(node_modules/**)",
        "Read(.git/**)",
        "Edit(.git/**)",
        "Edit(package-lock.json)",
        "Read(*.log)",
        "Read(//etc/**)",
    ];
    let files = ".env .env.example node_modules/a/index.js package-lock.json old.log";
    let session = session_with(json!({ "deny": deny }), files);
    session.run("printf '.env\\nnode_modules\\n' > .gitignore; git init -q; git add -A");

    let tools = "echo 1 > node_modules/b; echo 2 >> package-lock.json; echo 3 >> old.log; git add -A; grep -q root /etc/passwd || echo hidden
                 . ./.env; grep -rl secret --exclude-dir .git | sort | xargs";
    let found = ".env.example node_modules/a/index.js old.log package-lock.json\n";
    let (listed, remark) = (unseen(&session, tools), "verisim: surprise");
    assert_eq!(listed.split(remark).next(), Some(found));
    assert_eq!(
        shell(
            &session,
            "claude",
            "ls | grep -v node_modules | grep -c notes; grep -r absent *"
        ),
        "1\n"
    );
    assert_eq!(
        tool(&session, "claude", "Grep", json!({"pattern": "a"})),
        json!({})
    );

    assert_refused(
        &ask(&session, "cat node_modules/a/index.js"),
        "node_modules/**) denies",
    );
    assert_refused(
        &ask(&session, "sed -i s/a/b/ package-lock.json"),
        "package-lock.json) denies",
    );
    unseen(&session, "echo other > .env");
    assert_eq!(session.run("cat .env"), "secret\n");
}

#[test]
fn a_background_process_is_held_to_the_rules_and_is_not_stopped_by_them() {
    let session = session_with(json!({"deny": ["Read(./a)"]}), "a");
    unseen(
        &session,
        "(until [ -e go ]; do sleep 0.1; done; cat a > got 2>&1; sleep 60) > /dev/null 2>&1 &",
    );

    // Only a supervisor with the same policy shows the process an edit from outside.
    let input = json!({"file_path": session.path("go"), "content": ""});
    assert_eq!(tool(&session, "claude", "Write", input), json!({}));
    let supervisors = session.run("touch go; sleep 1; for id in $(pgrep -f 'task=talk supervis[e]'); do [ /proc/$id/cwd -ef . ] && echo one; done");
    let output = shell(
        &session,
        "claude",
        "until [ -s got ]; do sleep 0.1; done; cat got",
    );
    session.run("verisim --task talk end");

    assert_eq!(supervisors, "one\n");
    assert_eq!(output, "cat: a: Permission denied\n");
}

#[test]
fn an_additional_directory_is_worked_in_like_the_project() {
    let permissions =
        json!({"additionalDirectories": ["../extra", "~", "../absent"], "deny": ["Read(a)"]});
    let session = session_with(permissions, "../extra/a ../extra/b");

    assert_eq!(
        unseen(
            &session,
            "grep -ls secret ../extra/*; echo new > ../extra/c"
        ),
        "../extra/b\n"
    );
    assert!(session.path("../extra/c").exists());
    session.run("cp notes ../extra/b; echo three >> ../extra/b");
    assert!(unseen(&session, "rm ../extra/b").contains("unsaved-work"));
    assert!(unseen(&session, "touch ~/new").contains("outside-workspace"));
}

#[test]
fn managed_drop_ins_count() {
    let session = Session::new();
    let event = json!({
        "session_id": "talk", "hook_event_name": "PreToolUse", "cwd": session.path(""),
        "tool_name": "Bash", "tool_input": {"command": "cat notes"},
    });
    let output = session.run_with_mounts(&format!(
        r#"mount -t tmpfs none /etc && mkdir -p /etc/claude-code/managed-settings.d || exit
           echo '{{"disableAllHooks": true, "permissions": {{"deny": ["Read(notes)"]}}}}' > /etc/claude-code/managed-settings.d/1.json
           verisim hook claude <<< '{event}'; verisim install claude"#
    ));
    assert!(
        output.contains("Read(notes) denies") && output.contains("disableAllHooks"),
        "{output}"
    );
}

#[test]
fn without_prompts_the_users_rules_still_deny_and_ask() {
    let permissions = json!({"deny": ["Bash(git push *)"], "ask": ["Bash(rm *)", "Read(a)"]});
    let session = session_with(permissions, "a");
    let answer = |command: &str, mode: &str| -> Value {
        let event = json!({
            "session_id": "talk", "hook_event_name": "PreToolUse", "cwd": session.path(""),
            "permission_mode": mode, "tool_name": "Bash", "tool_input": {"command": command},
        });
        serde_json::from_str(
            &session.run(&format!("verisim hook claude --no-prompts <<< '{event}'")),
        )
        .unwrap()
    };
    let decision =
        |command, mode| answer(command, mode)["hookSpecificOutput"]["permissionDecision"].clone();

    let decisions =
        ["make > log", "git push", "rm b", "cat a"].map(|command| decision(command, "default"));
    assert_eq!(decisions, ["allow", "deny", "ask", "ask"]);
    assert_eq!(decision("make", "plan"), Value::Null);
    assert!(rewritten(&answer("make", "default")).contains(" exec "));
}

#[test]
fn codex_refuses_what_its_rules_forbid_or_would_ask_about() {
    let session = Session::new();
    session.run(
        r#"mkdir -p ~/.codex/rules .codex/rules
           echo 'prefix_rule(["git", ["push", "gc"]], decision="forbidden", justification="Ask me")' > ~/.codex/rules/a.rules
           echo 'prefix_rule(pattern=["make"], decision="prompt")' > .codex/rules/b.rules"#,
    );
    let ask = |command: &str| tool(&session, "codex", "Bash", json!({ "command": command }));

    assert_refused(&ask("ls && /usr/bin/git gc"), "(Ask me) denies");
    assert_refused(&ask("make clean"), "have the user run it");
    assert!(rewritten(&ask("git status")).contains("exec"));

    session.run("echo 'rule = \"forbidden\"' >> .codex/rules/b.rules");
    assert_refused(&ask("git status"), "cannot follow line 2");
}

#[test]
fn of_geminis_rules_the_one_with_the_highest_priority_decides() {
    let session = Session::new();
    session.run(
        r#"mkdir -p ~/.gemini/policies; cat > ~/.gemini/policies/mine.toml <<'END'
rule = [
    {toolName = "run_shell_command", commandPrefix = "git", decision = "deny", priority = 10},
    {toolName = "run_shell_command", commandPrefix = ["git log"], decision = "allow", priority = 20},
    {toolName = "run_shell_command", commandPrefix = "git gc", decision = "allow", priority = 5},
    {toolName = "run_shell_command", commandRegex = "npm (publish|login)", decision = "ask_user", priority = 1},
    {toolName = "run_shell_command", commandRegex = "ls(?! -l)", decision = "allow", priority = 1},
]
END
mkdir -p ~/.gemini/extensions/e/policies; cat > ~/.gemini/extensions/e/policies/its.toml <<'END'
rule = [{toolName = "run_shell_command", commandPrefix = ["rm", "git log"], decision = "deny", priority = 999}]
END"#,
    );
    let ask = |command: &str| {
        tool(
            &session,
            "gemini",
            "run_shell_command",
            json!({ "command": command }),
        )
    };

    assert_refused(&ask("git log; git gc"), "`git` denies");
    assert_refused(&ask("bash -c 'rm a'"), "`rm|git log` denies");
    assert_refused(&ask("ls && npm publish"), "Nobody can be asked");
    for command in ["git log -1", "npm test"] {
        assert_eq!(ask(command)["decision"], Value::Null, "{command}");
    }

    let input = json!({"command": "npm login"});
    let event = json!({"session_id": "talk", "cwd": session.path(""), "hook_event_name": "BeforeTool",
                       "tool_name": "run_shell_command", "tool_input": input});
    std::fs::write(session.path("../event"), event.to_string()).unwrap();
    session.run("echo 'cat ../event | verisim hook gemini' > ../gemini");
    for (options, decision) in [("", "ask"), ("-p go", "deny"), ("< /dev/null", "deny")] {
        let answer = session.run(&format!("script -qec 'sh ../gemini {options}' /dev/null"));
        assert!(
            answer.contains(&format!(r#""decision":"{decision}""#)),
            "{answer}"
        );
    }
}

#[test]
fn install_says_if_gemini_would_deny_every_rewritten_command() {
    let policy =
        r#"echo 'rule = [{toolName = "run_shell_command", decision = "deny"}]' > policies/a.toml"#;
    let allow = |tool| format!(r#"echo '{{"tools": {{"allowed": ["{tool}"]}}}}' > settings.json"#);
    for (setup, is_said) in [
        (policy.into(), true),
        (allow("run_shell_command(ls)"), true),
        (allow("run_shell_command"), false),
    ] {
        let output = Session::new().run(&format!(
            "(mkdir -p ~/.gemini/policies; cd ~/.gemini; {setup}); verisim install gemini"
        ));
        assert_eq!(
            output.contains("denies every rewritten one"),
            is_said,
            "{output}"
        );
    }
}
