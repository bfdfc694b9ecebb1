//! What an agent may read of the conversations that its client has stored.

use serde_json::json;

use crate::hooks::{assert_refused, event, rewritten};
use crate::session::Session;

fn in_home(session: &Session, name: &str) -> String {
    let home = session.path("../home").canonicalize().unwrap();
    home.join(name).display().to_string()
}

#[test]
fn an_agent_reads_the_transcripts_of_its_own_project_alone() {
    for (client, shell_tool, folder, own) in [
        ("claude", "Bash", ".claude/projects", "shop"),
        ("gemini", "run_shell_command", ".gemini/tmp", "shop"),
        ("copilot", "Bash", ".copilot/session-state", "talk"),
    ] {
        let session = Session::new();
        let folder = in_home(&session, folder);
        session.run(&format!(
            "mkdir -p {folder}/{{{own},bank}}; cd {folder}; echo ours > {own}/log; echo secret > bank/log"
        ));
        let script = format!("cat {folder}/{{{own},bank}}/log 2> /dev/null");
        let mut fields = json!({"tool_name": shell_tool, "tool_input": {"command": script}});
        if client != "copilot" {
            fields["transcript_path"] = format!("{folder}/{own}/log").into();
        }
        let moment = if client == "gemini" {
            "BeforeTool"
        } else {
            "PreToolUse"
        };

        let hooked = session.run(rewritten(&event(&session, client, moment, fields)));
        let plain = session.run(&format!("verisim exec -c '{script}'"));

        assert!(
            hooked.contains("ours\n") && !hooked.contains("secret"),
            "{hooked}"
        );
        assert!(
            !plain.contains("ours\n") && !plain.contains("secret"),
            "{plain}"
        );
    }
}

#[test]
fn a_file_tool_reads_any_projects_memory_and_no_other_transcripts() {
    let session = Session::new();
    let folder = in_home(&session, ".claude/projects");
    session.run(&format!(
        "mkdir -p {folder}/{{shop,bank/memory}}; cd {folder}; touch {{shop,bank,bank/memory}}/a"
    ));
    let read = |path: &str| {
        let input = json!({"file_path": format!("{folder}/{path}")});
        let fields = json!({"tool_name": "Read", "tool_input": input, "transcript_path": format!("{folder}/shop/a")});
        event(&session, "claude", "PreToolUse", fields)
    };

    assert_eq!(
        [read("shop/a"), read("bank/memory/a")],
        [json!({}), json!({})]
    );
    assert_refused(&read("bank/a"), "hidden-path");
}

#[test]
fn a_subagent_and_a_client_started_below_the_top_find_their_notes() {
    for (client, folder) in [
        ("copilot", "~/.copilot/session-state/main"),
        ("claude", "~/.claude/projects/${PWD//[^a-zA-Z0-9]/-}/memory"),
    ] {
        let session = Session::new();
        session.run(&format!("mkdir -p {folder}; echo noted > {folder}/a"));
        let input = json!({"command": format!("cat {folder}/a")});
        let fields = json!({"tool_name": "Bash", "tool_input": input, "parent_agent_id": "main"});

        let answer = event(&session, client, "PreToolUse", fields);

        assert_eq!(session.run(rewritten(&answer)), "noted\n");
    }
}
