//! The rules and directories that Claude Code was given as options. No event has them, but it tells hooks its process.

use std::env;
use std::path::Path;

use serde_json::{Value, json};

use crate::client::ReadSettings;
use crate::command_line::{self, split_rules, values};
use crate::error::{Error, Result};
use crate::installed::Settings;

/// The options as settings, for a client that was started in `start`.
pub(super) fn settings(start: &Path, read: ReadSettings) -> Result<Vec<Settings>> {
    let Some(process) = env::var("CLAUDE_PID")
        .ok()
        .and_then(|id| id.parse::<u32>().ok())
    else {
        return Ok(Vec::new());
    };
    let words = command_line::of(process);

    let mut denied = Vec::new();
    for option in ["--disallowedTools", "--disallowed-tools"] {
        denied.extend(values(&words, option).into_iter().flat_map(split_rules));
    }
    let inline = |value: Value| Settings {
        file: start.join("the command line"),
        value,
    };
    let permissions = json!({"deny": denied, "additionalDirectories": values(&words, "--add-dir")});
    let mut settings = vec![inline(json!({ "permissions": permissions }))];

    match values(&words, "--settings").first() {
        Some(text) if text.trim_start().starts_with('{') => {
            let value = serde_json::from_str(text).map_err(|error| {
                Error::new(format!(
                    "the client's `--settings` is not JSON: {error}; mend it"
                ))
                .caused_by(error)
            })?;
            settings.push(inline(value));
        }
        // A pipe has been read by the client already.
        Some(name) if !name.starts_with("/dev/") && !name.starts_with("/proc/") => {
            let file = start.join(name);
            let mut value = read(&file)?;
            // Unlike the usual settings, this file is not protected, so an agent may have written it.
            if let Some(Value::Object(permissions)) = value.get_mut("permissions") {
                permissions.retain(|key, _| key == "deny" || key == "ask");
            }
            settings.push(Settings { file, value });
        }
        _ => {}
    }
    Ok(settings)
}
