//! Jujutsu's settings, and which of them run programs.

use toml::Value;

use crate::git::config::Setting;

/// A table of this name holds settings that apply under a condition.
const SCOPE: &str = "--scope";
/// Every setting whose name starts so names a program, or its arguments.
#[rustfmt::skip]
const PROGRAM_SETTINGS: &[&str] = &[
    "ui.pager", "ui.editor", "ui.diff-editor", "ui.diff-formatter", "ui.diff.tool", "ui.merge-editor", "merge-tools",
    "fix", "git.executable-path", "hooks",
];
/// With these, an alias runs a program.
const ALIAS_WORDS: [&str; 5] = ["exec", "run", "--config", "--tool", "--editor"];

/// Each value under its dotted name. `None` if the syntax is broken.
pub(crate) fn parse(bytes: &[u8]) -> Option<Vec<Setting>> {
    let table: toml::Table = toml::from_slice(bytes).ok()?;
    let mut settings = Vec::new();
    let mut pending = vec![(Vec::new(), Value::Table(table))];
    while let Some((name, value)) = pending.pop() {
        match value {
            Value::Table(table) => {
                for (key, value) in table {
                    let mut name = name.clone();
                    name.extend((key != SCOPE).then_some(key));
                    pending.push((name, value));
                }
            }
            Value::Array(scopes) if scopes.iter().any(Value::is_table) => {
                pending.extend(scopes.into_iter().map(|scope| (name.clone(), scope)));
            }
            other => settings.push((name.join("."), words_of(&other))),
        }
    }
    Some(settings)
}

pub(crate) fn is_risky((name, value): &Setting) -> bool {
    let is_within = |table: &str| {
        let rest = name.strip_prefix(table);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    if is_within("aliases") || is_within("ui.default-command") {
        let runs = |word: &str| ALIAS_WORDS.iter().any(|start| word.starts_with(start));
        return value.split_whitespace().any(runs);
    }
    let is_built_in = value.starts_with(':') && !value.contains(' ');
    if is_within("ui") && (is_built_in || (name == "ui.pager" && value == "cat")) {
        return false;
    }
    name.ends_with(".program") || PROGRAM_SETTINGS.iter().any(|table| is_within(table))
}

fn words_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(words_of).collect::<Vec<_>>().join(" "),
        other => format!("{other:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn risky(text: &str) -> bool {
        parse(text.as_bytes()).unwrap().iter().any(is_risky)
    }

    #[test]
    fn settings_that_run_programs_are_found_however_they_are_spelt() {
        for text in [
            "ui.pager = 'x'",
            "[ui]\npager = { command = ['x'], env = {} }",
            "[ui]\n\"diff-formatter\" = ['x', '$left']",
            "[aliases]\nst = ['util', 'exec', '--', 'x']",
            "ui.default-command = ['log', '--config=ui.pager=x']",
            "[fix.tools.a]\ncommand = ['x']",
            "signing.backends.ssh.program = 'x'",
            "[[--scope]]\n--when.commands = ['log']\n[--scope.ui]\neditor = 'x'",
        ] {
            assert!(risky(text), "{text}");
        }
    }

    #[test]
    fn everyday_settings_are_not() {
        let text = "user.name = 'a'\nui.pager = ':builtin'\nui.paginate = 'never'\naliases.l = ['log', '-r', '@']\n\
                    [revset-aliases]\n'trunk()' = 'main@origin'\n";
        assert!(!risky(text));
    }
}
