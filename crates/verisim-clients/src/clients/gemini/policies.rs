//! Reads what Gemini CLI's policy files say of shell commands. The rule with the highest priority decides.
//!
//! No event tells the client's mode or its subagent. So a rule with such a condition always objects, and never excuses.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;
use serde_json::Value;

use super::SHELL_TOOL;
use crate::client::ReadSettings;
use crate::error::Result;
use crate::rules::{Pattern, Rule, Rules};
use crate::{command_line, paths};

const SYSTEM_POLICIES: &str = "/etc/gemini-cli/policies";
/// A file gives priorities from 0 to 999. An administrator's outrank all of the user's, and those all of an extension's.
const TIER_PRIORITY: i64 = 1000;
const CONDITIONS: [&str; 4] = ["modes", "interactive", "subagent", "toolAnnotations"];

/// The rules of a client that has these `settings`, and was started in `start`.
pub(super) fn read(settings: &[Value], start: &Path, read: ReadSettings) -> Result<Rules> {
    let mut users = named_places(settings, "policyPaths", "--policy", start);
    if users.is_empty() {
        users.extend(super::home().map(|home| home.join("policies")));
    }
    let mut administrators = named_places(settings, "adminPolicyPaths", "--admin-policy", start);
    administrators.push(SYSTEM_POLICIES.into());

    let mut rules = Rules::default();
    for (places, base_priority) in [
        (of_extensions(), -TIER_PRIORITY),
        (users, 0),
        (administrators, TIER_PRIORITY),
    ] {
        for file in files_at(&places)? {
            let policy = read(&file)?;
            for rule in policy["rule"].as_array().into_iter().flatten() {
                // To do without a rule that allows is safe.
                if let Err(error) = add(&mut rules, rule, base_priority)
                    && rule["decision"] != "allow"
                {
                    rules.unusable.push(format!(
                        "Verisim cannot follow a pattern in {file:?}: {error}; write it another way"
                    ));
                }
            }
        }
    }
    Ok(rules)
}

fn of_extensions() -> Vec<PathBuf> {
    let listing = super::home().and_then(|home| fs::read_dir(home.join("extensions")).ok());
    let extensions = listing.into_iter().flatten().flatten();
    extensions
        .map(|entry| entry.path().join("policies"))
        .collect()
}

/// The files and directories that a setting or an option names.
fn named_places(settings: &[Value], key: &str, option: &str, start: &Path) -> Vec<PathBuf> {
    let lists = command_line::values_above(option);
    let mut names: Vec<&str> = lists.iter().flat_map(|list| list.split(',')).collect();
    for settings in settings {
        names.extend(texts(&settings[key]));
    }
    let places = names
        .iter()
        .filter_map(|name| paths::resolve_with_home(name.trim(), start).ok());
    // Other programs above the hook may have an option of the same name.
    places
        .filter(|place| place.is_dir() || is_toml(place))
        .collect()
}

fn is_toml(path: &Path) -> bool {
    path.extension() == Some("toml".as_ref())
}

fn files_at(places: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for place in places {
        if is_toml(place) {
            files.push(place.clone());
        } else {
            files.extend(paths::files_in(place, "toml")?);
        }
    }
    Ok(files)
}

fn add(
    rules: &mut Rules,
    written: &Value,
    base_priority: i64,
) -> std::result::Result<(), regex_lite::Error> {
    let tools = texts(&written["toolName"]);
    let is_about_shell = tools.contains(&SHELL_TOOL) || tools.contains(&"*");
    let is_for_planning = texts(&written["modes"]) == ["plan"];
    if !is_about_shell || is_for_planning || !written["mcpName"].is_null() {
        return Ok(());
    }
    let has_condition = CONDITIONS.iter().any(|key| !written[key].is_null());
    let mut rule = match by_command(written)? {
        Some(rule) => rule,
        // The client itself holds the rewritten command to such a rule, and knows the condition.
        None if has_condition => return Ok(()),
        None => Rule::new("for every command", vec![Pattern::words("")]),
    };
    let priority = written["priority"].as_i64().unwrap_or_default();
    rule.priority = base_priority + priority.clamp(0, TIER_PRIORITY - 1);
    if let Some(why) = written["denyMessage"].as_str() {
        rule.text += &format!(" ({why})");
    }

    let decision = written["decision"].as_str();
    if !has_condition && matches!(decision, Some("allow" | "ask_user")) {
        rules.exceptions.push(rule.clone());
    }
    match decision {
        Some("deny") => rules.deny.push(rule),
        Some("ask_user") => rules.ask.push(rule),
        _ => {}
    }
    Ok(())
}

/// The rule, if it depends on the command.
fn by_command(written: &Value) -> std::result::Result<Option<Rule>, regex_lite::Error> {
    let prefixes = texts(&written["commandPrefix"]);
    if !prefixes.is_empty() {
        let patterns = prefixes.iter().copied().map(Pattern::words).collect();
        return Ok(Some(Rule::new(
            format!("`{}`", prefixes.join("|")),
            patterns,
        )));
    }
    let (text, regex) = if let Some(text) = written["commandRegex"].as_str() {
        (text, Regex::new(&format!("\0\"command\":\"(?:{text})"))?)
    } else if let Some(text) = written["argsPattern"].as_str() {
        (text, Regex::new(text)?)
    } else {
        return Ok(None);
    };
    Ok(Some(Rule::new(
        format!("`{text}`"),
        vec![Pattern::Input(regex)],
    )))
}

/// A text, or a list of them.
pub(super) fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(list) => list.iter().filter_map(Value::as_str).collect(),
        _ => Vec::from_iter(value.as_str()),
    }
}
