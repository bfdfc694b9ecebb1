//! Reads a hook's exit status and output as Claude Code does.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Allow,
    /// Denied, or put to a person: it does not run by itself.
    Stop(String),
    Rewrite(String),
    /// The client runs the command all the same.
    Failed(String),
    /// The guard had never answered in time, so it was not asked again.
    Unasked,
}

const BLOCKING_STATUS: i32 = 2;
const REASON_CHARACTERS_MAX: usize = 200;

impl Answer {
    /// `status` is `None` if a signal killed the hook.
    pub(crate) fn read(status: Option<i32>, output: &str, errors: &str) -> Self {
        let output = output.trim();
        match status {
            Some(BLOCKING_STATUS) => Self::Stop(with_reason("denied", errors)),
            Some(0) if !output.starts_with('{') => Self::Allow,
            Some(0) => match serde_json::from_str(output) {
                Ok(object) => Self::of(&object),
                Err(error) => Self::Failed(format!("printed broken JSON: {error}")),
            },
            Some(status) => Self::Failed(with_reason(&format!("exited with {status}"), errors)),
            None => Self::Failed("was killed by a signal".into()),
        }
    }

    fn of(object: &Value) -> Self {
        let specific = &object["hookSpecificOutput"];
        let stop =
            |how, reason: &Value| Self::Stop(with_reason(how, reason.as_str().unwrap_or_default()));
        if !specific.is_null() && specific["hookEventName"] != "PreToolUse" {
            return Self::Failed(
                "did not set hookSpecificOutput.hookEventName to PreToolUse".into(),
            );
        }
        match specific["permissionDecision"].as_str() {
            _ if object["continue"] == false => stop("ended the turn", &object["stopReason"]),
            Some("deny") => stop("denied", &specific["permissionDecisionReason"]),
            Some("ask" | "defer") => stop("asked a person", &specific["permissionDecisionReason"]),
            None if object["decision"] == "block" => stop("denied", &object["reason"]),
            None | Some("allow") => specific["updatedInput"]["command"]
                .as_str()
                .map_or(Self::Allow, |new| Self::Rewrite(new.into())),
            Some(unknown) => Self::Failed(with_reason("gave an unknown decision", unknown)),
        }
    }
}

fn with_reason(what: &str, reason: &str) -> String {
    let words: Vec<_> = reason.split_whitespace().collect();
    match words
        .join(" ")
        .chars()
        .take(REASON_CHARACTERS_MAX)
        .collect::<String>()
    {
        reason if reason.is_empty() => what.into(),
        reason => format!("{what}: {reason}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn specific(fields: &str) -> String {
        format!(r#"{{"hookSpecificOutput": {{"hookEventName": "PreToolUse", {fields}}}}}"#)
    }

    #[test]
    fn only_status_2_or_a_well_formed_refusal_stops_a_command() {
        let deny = specific(r#""permissionDecision": "deny", "unknown": 1"#);
        for (status, output, stops) in [
            (Some(2), "", true),
            (Some(0), &deny, true),
            (Some(0), &specific(r#""permissionDecision": "ask""#), true),
            (Some(0), r#"{"decision": "block"}"#, true),
            (Some(0), r#"{"continue": false}"#, true),
            (
                Some(0),
                &specific(r#""permissionDecision": "allow""#),
                false,
            ),
            (
                Some(0),
                &specific(r#""permissionDecision": "block""#),
                false,
            ),
            (Some(0), &deny.replace("PreToolUse", "Stop"), false),
            (Some(0), &format!("checking\n{deny}"), false),
            (Some(0), "{broken", false),
            (Some(1), "", false),
            (Some(127), "", false),
            (None, &deny, false),
        ] {
            assert_eq!(
                matches!(Answer::read(status, output, ""), Answer::Stop(_)),
                stops,
                "{status:?} {output}"
            );
        }
    }

    #[test]
    fn a_rewrite_counts_unless_the_command_is_refused() {
        let read = |decision| {
            Answer::read(
                Some(0),
                &specific(&format!(r#"{decision}"updatedInput": {{"command": "x"}}"#)),
                "",
            )
        };
        assert_eq!(read(""), Answer::Rewrite("x".into()));
        assert_eq!(
            read(r#""permissionDecision": "allow", "#),
            Answer::Rewrite("x".into())
        );
        assert_eq!(
            read(r#""permissionDecision": "deny", "#),
            Answer::Stop("denied".into())
        );
    }
}
