//! Reads the rules by which Codex forbids a command or asks first. It never asks otherwise, so `allow` adds nothing.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::starlark;
use crate::error::{Error, Result};
use crate::paths;
use crate::rules::{Pattern, Rule, Rules};

/// The rules in each folder's `rules/`, and those in an administrator's `requirements`.
pub(super) fn read(folders: &[PathBuf], requirements: &Value) -> Result<Rules> {
    let mut rules = Rules::default();
    for folder in folders {
        for file in paths::files_in(&folder.join("rules"), "rules")? {
            add_file(&mut rules, &file)?;
        }
    }
    if let Value::Array(required) = &requirements["rules"]["prefix_rules"] {
        for rule in required {
            add(&mut rules, rule);
        }
    }
    Ok(rules)
}

fn add_file(rules: &mut Rules, file: &Path) -> Result<()> {
    let text = fs::read_to_string(file).map_err(|error| {
        Error::new(format!("{file:?} cannot be read: {error}; mend it")).caused_by(error)
    })?;
    // Whatever else such a file does, it can only allow.
    let objections = ["\"forbidden\"", "'forbidden'", "\"prompt\"", "'prompt'"];
    if !objections.iter().any(|word| text.contains(word)) {
        return Ok(());
    }
    match starlark::calls(&text) {
        Ok(calls) => {
            for call in calls.iter().filter(|call| call.name == "prefix_rule") {
                add(rules, &call.arguments);
            }
        }
        Err(line) => rules.unusable.push(format!(
            "Verisim cannot follow line {line} of {file:?}; \
             write each rule as `prefix_rule(pattern = [...], decision = \"...\")`, with no variables"
        )),
    }
    Ok(())
}

fn add(rules: &mut Rules, rule: &Value) {
    let list = match rule["decision"].as_str() {
        Some("forbidden") => &mut rules.deny,
        Some("prompt") => &mut rules.ask,
        _ => return,
    };
    let words = rule["pattern"].as_array().into_iter().flatten();
    let choices: Vec<Vec<String>> = words.map(choices_of).collect();
    let shown: Vec<String> = choices.iter().map(|word| word.join("|")).collect();
    let mut text = format!("`{}`", shown.join(" "));
    if let Some(why) = rule["justification"].as_str() {
        text += &format!(" ({why})");
    }
    list.push(Rule::new(text, vec![Pattern::Prefix(choices)]));
}

/// A word of a pattern is a text or a list of them. In `requirements.toml`, either stands in a table.
fn choices_of(word: &Value) -> Vec<String> {
    match word {
        Value::String(text) => vec![text.clone()],
        Value::Array(list) => list.iter().flat_map(choices_of).collect(),
        Value::Object(table) => table.values().flat_map(choices_of).collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn an_administrators_rule_covers_each_choice_of_words() {
        let pattern = json!([{"token": "git"}, {"any_of": ["push", "commit"]}]);
        let rule = json!({"pattern": pattern, "decision": "forbidden"});

        let rules = super::read(&[], &json!({"rules": {"prefix_rules": [rule]}})).unwrap();

        let commands = [
            "git push",
            "/bin/git commit -a",
            "git pushed",
            "git",
            "agit push",
        ];
        let covered = commands.map(|command| rules.deny[0].covers(command));
        assert_eq!(covered, [true, true, false, false, false]);
    }
}
