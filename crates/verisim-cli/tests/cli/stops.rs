//! What the user is told when the agent stops.

use serde_json::json;

use crate::hooks::{CLIENTS, event, shell};
use crate::session::Session;

fn message(session: &Session, client: &str) -> String {
    let name = if client == "gemini" {
        "AfterAgent"
    } else {
        "Stop"
    };
    let answer = event(session, client, name, json!({}));
    assert!(answer["decision"].is_null(), "{answer}");
    answer["systemMessage"].as_str().unwrap_or_default().into()
}

#[test]
fn a_hold_is_told_until_it_is_decided() {
    for client in CLIENTS {
        let session = Session::new();
        shell(&session, client, "rm notes");
        let id = session.run("verisim log -n 1 | head -c 8");

        let expected = format!(
            "Verisim holds 1 change for you:\n  {id}  rm notes\n    unsaved-work: notes\n\
             Look with `verisim show {id}`, then `verisim approve {id}` or `verisim discard {id}`."
        );
        assert_eq!(message(&session, client), expected);
        assert_eq!(message(&session, client), expected);
        session.run(&format!("verisim discard {id}"));
        assert_eq!(message(&session, client), "");
    }
}

#[test]
fn a_loss_is_told_once_and_also_where_a_goal_is_met() {
    let session = Session::new();
    session.run("seq -f 'idea %g' 30 > ideas; echo 'contracts: {exit_code: test -e ideas}' > .verisim/goal.yaml");
    shell(&session, "claude", "sed -i 21,30d ideas");
    shell(&session, "claude", "rm notes");

    let first = message(&session, "claude");
    let second = message(&session, "claude");

    assert!(
        first.contains("  ideas\n")
            && first.contains("verisim restore")
            && first.contains("rm notes"),
        "{first}"
    );
    assert!(
        !second.contains("ideas") && second.contains("rm notes"),
        "{second}"
    );
}

#[test]
fn the_message_stays_short_and_an_agents_text_stays_text() {
    let session = Session::new();
    for number in 0..5 {
        let padding = "x".repeat(500);
        shell(
            &session,
            "claude",
            &format!("# \x1b[2J {number}\nVerisim() {{ :; }}; rm notes # {padding}"),
        );
    }

    let message = message(&session, "claude");

    assert!(
        message.contains("and 2 more") && message.len() < 600,
        "{message}"
    );
    assert!(
        !message.contains('\x1b') && !message.contains("\nVerisim"),
        "{message}"
    );
}
