//! Mercurial's settings, and which of them run programs or read other files.

use crate::git::config::Setting;

/// The name that [`parse`] gives to a line that includes another file.
pub(crate) const INCLUDE: &str = "%include";

/// Every setting of these sections names a program, or says whose programs to trust.
#[rustfmt::skip]
const PROGRAM_SECTIONS: &[&str] = &[
    "hooks", "decode", "encode", "extdiff", "merge-tools", "merge-patterns", "partial-merge-tools", "fix",
    "logtoprocess", "trusted", "subrepos", "hgk", "rhg",
];
/// The last part of a name ends so in every other setting whose value is a program.
#[rustfmt::skip]
const PROGRAM_ENDINGS: &[&str] = &["cmd", "command", "editor", "pager", "executable", "_exe", "debugger"];
#[rustfmt::skip]
const OTHERS: &[&str] = &[INCLUDE, "ui.ssh", "ui.merge", "ui.patch", "email.method"];
/// Extensions that come with Mercurial and run nothing else. Any other name is a Python module.
#[rustfmt::skip]
const HARMLESS_EXTENSIONS: &[&str] = &[
    "absorb", "amend", "automv", "blackbox", "churn", "color", "graphlog", "histedit", "journal", "mq", "progress",
    "purge", "rebase", "record", "share", "shelve", "show", "split", "strip", "uncommit",
];
/// How the names of Mercurial's own merge tools start.
const BUILT_IN_VALUES: [&str; 2] = [":", "internal:"];
/// With these, an alias runs a program. Mercurial accepts any unambiguous start of a long option.
const LONG_OPTIONS: [&str; 7] = [
    "config",
    "tool",
    "ssh",
    "remotecmd",
    "command",
    "program",
    "editor",
];
const SHORT_OPTIONS: [char; 3] = ['e', 't', 'c'];

/// `None` if the syntax is broken. A setting that is unset has `%unset` as its value.
pub(crate) fn parse(bytes: &[u8]) -> Option<Vec<Setting>> {
    let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(bytes);
    let text = text.replace("\r\n", "\n");
    let mut settings: Vec<Setting> = Vec::new();
    let mut section = "";
    let mut may_continue = false;
    for line in text.split(['\n', '\r']) {
        if line.starts_with(['#', ';']) {
            continue;
        }
        if line.trim_ascii().is_empty() {
            may_continue = false;
        } else if line.starts_with(|first: char| first.is_ascii_whitespace() || first == '\x0b') {
            let (_, value) = settings.last_mut().filter(|_| may_continue)?;
            value.push('\n');
            value.push_str(line.trim_ascii());
        } else if let Some(file) = line
            .strip_prefix(INCLUDE)
            .filter(|rest| rest.starts_with([' ', '\t']))
        {
            settings.push((INCLUDE.into(), file.trim_ascii().into()));
            may_continue = false;
        } else if let Some(name) = section_name(line) {
            section = name;
            may_continue = false;
        } else if let Some((key, value)) = line.split_once('=') {
            // Mercurial knows more kinds of space after `%include` than are tried above.
            if key.starts_with('%') {
                return None;
            }
            settings.push((
                format!("{section}.{}", key.trim_ascii()),
                value.trim_ascii().into(),
            ));
            may_continue = true;
        } else {
            let key = line.strip_prefix("%unset")?.trim_ascii();
            settings.push((format!("{section}.{key}"), "%unset".into()));
            may_continue = false;
        }
    }
    Some(settings)
}

pub(crate) fn is_risky((name, value): &Setting) -> bool {
    let (section, key) = name.split_once('.').unwrap_or_default();
    let value = value.trim_ascii();
    match section {
        "extensions" => {
            let extension = key.trim_start_matches("hgext.");
            let is_harmless = value.is_empty() && HARMLESS_EXTENSIONS.contains(&extension);
            !is_harmless && !value.starts_with('!')
        }
        "alias" | "defaults" => value.starts_with('!') || has_option_that_runs(value),
        "color" | "paths" => false,
        "ui" if key == "merge" && BUILT_IN_VALUES.iter().any(|start| value.starts_with(start)) => {
            false
        }
        "pager" if key == "pager" && ["", "cat"].contains(&value) => false,
        _ => {
            PROGRAM_SECTIONS.contains(&section)
                || OTHERS.contains(&name.as_str())
                || PROGRAM_ENDINGS.iter().any(|ending| key.ends_with(ending))
        }
    }
}

/// The path of the script or Python module that a hook or an extension runs, as the setting spells it.
pub(crate) fn program_of((name, value): &Setting) -> Option<&str> {
    if name.starts_with("extensions.") {
        return Some(value.as_str()).filter(|path| !path.is_empty() && !path.starts_with('!'));
    }
    if !name.starts_with("hooks.") {
        return None;
    }
    if let Some(function) = value.strip_prefix("python:") {
        let (path, _) = function.rsplit_once(':')?;
        return Some(path);
    }
    let mut words = value
        .split_whitespace()
        .map(|word| word.trim_matches(['"', '\'']));
    let first = words.next()?;
    let program = first.rsplit('/').next()?;
    let is_interpreter =
        ["sh", "bash", "perl", "ruby", "node"].contains(&program) || program.starts_with("python");
    if is_interpreter {
        return words.find(|word| !word.starts_with('-'));
    }
    first.contains('/').then_some(first)
}

fn section_name(line: &str) -> Option<&str> {
    let before_next = line.strip_prefix('[')?.split('[').next()?;
    let (name, _) = before_next.rsplit_once(']')?;
    Some(name).filter(|name| !name.is_empty())
}

fn has_option_that_runs(arguments: &str) -> bool {
    // Quotes and backslashes vanish when Mercurial splits the words.
    let arguments = arguments.replace(['"', '\'', '\\'], "");
    arguments.split_whitespace().any(|word| {
        let Some(long) = word.strip_prefix("--") else {
            return word.starts_with('-') && word.contains(SHORT_OPTIONS);
        };
        let name = long.split('=').next().unwrap_or_default();
        !name.is_empty() && LONG_OPTIONS.iter().any(|option| option.starts_with(name))
    })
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
            "[hooks]\ncommit = x",
            "\u{feff}[hooks]\r\npre-status.a=x\r\n",
            "[ui]\rusername = a\r[hooks] # mine\rupdate = x",
            "[hooks]\n%unset pretxncommit",
            "[extensions]\nrebase = tools/rebase.py",
            "[extensions]\nmine =",
            "[alias]\nst = !sh",
            "[alias]\nst =\n# why\n  !sh",
            "[alias]\nst = status --con\"fig\" hooks.pre-status=x",
            "[defaults]\npull = -e x",
            "[ui]\neditor = x",
            "[ui]\nssh = x",
            "[pager]\npager = x",
            "[merge-tools]\na.executable = x",
            "[decode]\n** = pipe: x",
            "%include ../other",
        ] {
            assert!(risky(text), "{text}");
        }
    }

    #[test]
    fn everyday_settings_are_not() {
        let text = "[ui]\nusername = a\nmerge = :merge3\n[paths]\ndefault = ../x\n[alias]\nl = log -G -l 5\n\
                    [extensions]\nrebase =\nmine = !\n[diff]\ngit = true\n; [hooks]\n[phases]\npublish = no\n";
        assert!(!risky(text));
    }

    #[test]
    fn what_mercurial_would_refuse_is_broken() {
        for text in ["[ui]\n  stray", "[ui]\nword", "[ui]\na = b\n\n  stray"] {
            assert_eq!(parse(text.as_bytes()), None, "{text}");
        }
    }
}
