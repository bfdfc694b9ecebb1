//! The rules and directories that Claude Code was given as options. No event has them, but it tells hooks its process.

use std::path::Path;
use std::{env, fs};

use serde_json::{Value, json};

use crate::client::ReadSettings;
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
    let bytes = fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let words: Vec<&str> = text.split_terminator('\0').collect();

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

/// The words after each use of `option`, up to the next option.
fn values<'a>(words: &[&'a str], option: &str) -> Vec<&'a str> {
    let mut values = Vec::new();
    let mut is_after_option = false;
    for word in words.iter().take_while(|word| **word != "--") {
        match word.split_once('=') {
            Some((name, value)) if name == option => {
                values.push(value);
                is_after_option = false;
            }
            _ if word.starts_with('-') => is_after_option = *word == option,
            _ if is_after_option => values.push(word),
            _ => {}
        }
    }
    values
}

/// One word may hold several rules, with commas or spaces outside their brackets.
fn split_rules(list: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let is_separator = |letter: char| {
        match letter {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && matches!(letter, ',' | ' ')
    };
    list.split(is_separator)
        .filter(|rule| !rule.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::{split_rules, values};

    #[test]
    fn an_option_takes_the_words_up_to_the_next() {
        let words = [
            "claude",
            "--add-dir",
            "a",
            "b",
            "-p",
            "c",
            "--add-dir=d",
            "e",
            "--",
            "--add-dir",
            "f",
        ];
        assert_eq!(values(&words, "--add-dir"), ["a", "b", "d"]);
        assert_eq!(
            split_rules("Bash(git push *), Edit Read(a,b)"),
            ["Bash(git push *)", "Edit", "Read(a,b)"]
        );
    }
}
