//! `VERISIM_LOG`.

use crate::session::Session;

/// Sends a hook an event about a tool with this name, which is part of a JSON string.
fn hook(session: &Session, filter: &str, tool: &str) -> String {
    session.run(&format!(
        r#"VERISIM_LOG='{filter}' verisim hook claude <<< '{{"session_id": "a", "cwd": "/", "hook_event_name": "PreToolUse", "tool_name": "{tool}"}}'
           echo "[$?]""#
    ))
}

#[test]
fn a_span_is_written_with_its_times_if_the_filter_selects_it() {
    let session = Session::new();

    for filter in ["debug", "warn,verisim::commands=debug"] {
        let transcript = hook(&session, filter, "Other");
        assert!(
            transcript.contains("tool=Other}") && transcript.contains("close time.busy="),
            "{transcript}"
        );
    }
    for filter in ["", "warn", "verisim_task=debug"] {
        assert_eq!(hook(&session, filter, "Other"), "{}\n[0]\n");
    }
}

#[test]
fn an_agents_text_in_the_log_stays_text_on_one_line() {
    let transcript = hook(&Session::new(), "debug", r"a\u001b[2J\nb\r\u202e");

    assert_eq!(transcript.lines().count(), 3, "{transcript}");
    assert!(
        transcript.contains(r"a\u{1b}[2J\nb\r\u{202e}"),
        "{transcript}"
    );
}

#[test]
fn a_malformed_filter_runs_nothing_and_makes_a_hook_refuse() {
    let session = Session::new();
    for filter in ["verisim=loud", "verbose", "verisim_task[judge]=info"] {
        let transcript = session.run(&format!(
            "VERISIM_LOG='{filter}' verisim exec -c 'touch made'; echo $?"
        ));
        assert!(
            transcript.starts_with("verisim: VERISIM_LOG is") && transcript.ends_with("\n125\n"),
            "{transcript}"
        );
        assert!(!session.path("made").exists());
        assert!(hook(&session, filter, "Other").ends_with("\n[2]\n"));
    }
}

#[test]
fn the_requests_to_the_mcp_server_are_not_logged() {
    let transcript = Session::new().run(
        r#"VERISIM_LOG=trace verisim mcp <<< '{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "hunter2", "version": "1"}}}'"#,
    );

    assert!(transcript.contains("serverInfo"), "{transcript}");
    assert!(!transcript.contains("hunter2"), "{transcript}");
}

#[test]
fn each_of_the_four_steps_has_a_span_and_none_has_a_secret() {
    let transcript = Session::new().run(
        "API_TOKEN=hunter2 VERISIM_LOG=trace verisim exec -c 'echo hunter3 > hunter4; rm notes' 2>&1 | grep close",
    );

    let steps = ["admit{", "produce{", "judge{", "settle{"];
    let closed: Vec<_> = transcript
        .lines()
        .filter_map(|line| steps.iter().find(|step| line.contains(**step)))
        .collect();
    assert_eq!(closed, steps.each_ref(), "{transcript}");
    assert!(transcript.contains("status=held"), "{transcript}");
    assert!(!transcript.contains("hunter"), "{transcript}");
}
