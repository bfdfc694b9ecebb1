//! Reads `permissions` in Claude Code's settings. Where it is in doubt what a rule denies, it denies more.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;
use verisim_gate::{ClientRules, PathRule};

use crate::installed::Settings;
use crate::paths;
use crate::rules::{Pattern, Rule, Rules};

const READING_TOOLS: [&str; 1] = ["Read"];
const WRITING_TOOLS: [&str; 2] = ["Edit", "Write"];

/// The directories from which one file's patterns start.
struct Bases<'a> {
    /// For `name` and `./name`: where the client was started, and its additional directories.
    working: &'a [PathBuf],
    /// For `/name`.
    source: Vec<PathBuf>,
    file: &'a Path,
}

/// The rules of all these settings, for a client that was started in `start`.
pub(super) fn read(all_settings: &[Settings], start: &Path) -> Rules {
    let mut rules = Rules::default();
    for settings in all_settings {
        for text in texts(&settings.value["permissions"]["additionalDirectories"]) {
            // The client passes over one that is missing too.
            if let Ok(path) = paths::resolve_with_home(text, start) {
                rules.paths.directories.extend(path.canonicalize());
            }
        }
    }
    let mut working = vec![start.to_path_buf()];
    working.extend_from_slice(&rules.paths.directories);

    for settings in all_settings {
        let lists = &settings.value["permissions"];
        rules
            .deny
            .extend(texts(&lists["deny"]).filter_map(bash_rule));
        rules.ask.extend(texts(&lists["ask"]).filter_map(bash_rule));
        rules
            .allow
            .extend(texts(&lists["allow"]).filter_map(bash_rule));
        rules.is_managed |= settings.value["allowManagedPermissionRulesOnly"] == true;

        let bases = Bases {
            working: &working,
            source: source_directories(&settings.file, start),
            file: &settings.file,
        };
        rules
            .unusable
            .extend(bases.add_path_rules(&lists["deny"], &mut rules.paths));
        rules
            .unusable
            .extend(bases.add_path_rules(&lists["ask"], &mut rules.asked_paths));
    }

    let any_file = start.join("any file");
    if let Some(rule) = rules
        .paths
        .unreadable
        .iter()
        .find(|rule| rule.covers(&any_file))
    {
        rules.unusable.push(format!(
            "Claude Code's rule {} denies reading the whole project, and a shell cannot work without; \
             name the files to be closed",
            rule.text()
        ));
    }
    rules
}

impl Bases<'_> {
    /// Adds the rules in `list` that are about paths. Returns what is wrong with those that cannot be followed.
    fn add_path_rules(&self, list: &Value, rules: &mut ClientRules) -> Vec<String> {
        let mut problems = Vec::new();
        rules
            .unreadable
            .extend(self.rules_for(&READING_TOOLS, list, &mut problems));
        rules
            .unwritable
            .extend(self.rules_for(&WRITING_TOOLS, list, &mut problems));
        problems
    }

    /// A rule with `!` takes back only from those before it in the same list.
    fn rules_for(&self, tools: &[&str], list: &Value, problems: &mut Vec<String>) -> Vec<PathRule> {
        let mut rules: Vec<PathRule> = Vec::new();
        for text in texts(list) {
            let Some(pattern) = tools.iter().find_map(|tool| pattern_of(tool, text)) else {
                continue;
            };
            let exception = pattern.strip_prefix('!');
            match self.parse(text, exception.unwrap_or(pattern)) {
                Ok(parsed) if exception.is_some() => {
                    for rule in &mut rules {
                        for exception in &parsed {
                            rule.except(exception.clone());
                        }
                    }
                }
                Ok(parsed) => rules.extend(parsed),
                Err(why) => problems.push(format!(
                    "Verisim cannot enforce the rule {text:.200} in {:?}, as {why}; write it another way",
                    self.file
                )),
            }
        }
        rules
    }

    /// One rule for each directory from which the pattern starts.
    fn parse(&self, text: &str, pattern: &str) -> Result<Vec<PathRule>, String> {
        let (bases, pattern) = if pattern.starts_with("//") {
            (vec![PathBuf::from("/")], pattern)
        } else if pattern == "~" || pattern.starts_with("~/") {
            let home = env::home_dir().ok_or("there is no home directory")?;
            (vec![home.canonicalize().unwrap_or(home)], &pattern[1..])
        } else if pattern.starts_with('/') {
            (self.source.clone(), pattern)
        } else {
            (self.working.to_vec(), pattern)
        };
        bases
            .iter()
            .map(|base| PathRule::new(text, base, pattern))
            .collect()
    }
}

/// For the client, `/name` starts at the project that has the file, and in any other file beside it. People who write
/// it there mean the project, so that counts too.
fn source_directories(file: &Path, start: &Path) -> Vec<PathBuf> {
    let directory = file.parent().unwrap_or(start);
    let is_users = super::home().is_some_and(|home| home == directory);
    match directory.parent() {
        Some(project) if directory.ends_with(".claude") && !is_users => vec![project.into()],
        _ => vec![
            directory.canonicalize().unwrap_or(directory.into()),
            start.into(),
        ],
    }
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    let entries = list.as_array().into_iter().flatten();
    entries.filter_map(Value::as_str).map(str::trim)
}

/// What stands in the brackets of a rule for `tool`. With nothing there, the rule is about everything.
fn pattern_of<'a>(tool: &str, text: &'a str) -> Option<&'a str> {
    match text.strip_prefix(tool)? {
        "" | "()" => Some("*"),
        rest => Some(rest.strip_prefix('(')?.strip_suffix(')')?.trim()),
    }
}

fn bash_rule(text: &str) -> Option<Rule> {
    let pattern = pattern_of("Bash", text)?;
    // Both of these endings mean the command with or without further words.
    let patterns = match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
        Some(start) => vec![start.into(), format!("{start} *")],
        None => vec![pattern.into()],
    };
    let patterns = patterns.into_iter().map(Pattern::Wildcards);
    Some(Rule::new(text, patterns.collect()))
}

#[cfg(test)]
mod tests {
    use super::bash_rule;

    #[test]
    fn each_form_of_a_bash_rule_is_read_and_other_tools_are_passed_over() {
        let covered = |text| {
            let rule = bash_rule(text).unwrap();
            ["ls", "ls -l", "lsof"].map(|command| rule.covers(command))
        };

        assert_eq!(covered("Bash"), [true, true, true]);
        assert_eq!(covered("Bash(ls)"), [true, false, false]);
        assert_eq!(covered("Bash(ls:*)"), [true, true, false]);
        assert_eq!(covered("Bash(ls *)"), [true, true, false]);
        assert!(bash_rule("Read(x)").is_none());
    }
}
