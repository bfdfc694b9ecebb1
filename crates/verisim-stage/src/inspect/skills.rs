//! Finds skills, commands and agents from which an agent client would run something, with no tool call to judge.
//!
//! Most of these files are only prose. Those pass, so that they can be written and checked out like any other.

use std::path::Path;

use verisim_gate::{Concern, NodeKind};

use super::inputs::Inputs;
use super::notes::Notes;
use crate::entry::Side;

const CLIENT_DIRECTORIES: [&str; 4] = [".claude", ".gemini", ".agents", ".github"];
const KINDS: [&str; 3] = ["skills", "commands", "agents"];
/// How a command is put into the text, for Claude Code and for Gemini CLI.
const INLINE_SHELL: [&str; 4] = ["!`", "```!", "~~~!", "!{"];
/// Keys of the front matter that start a program.
const STARTING_KEYS: [&str; 4] = ["hooks", "mcpServers", "mcp_servers", "mcp-servers"];

pub(super) fn check(inputs: &Inputs<'_>, notes: &mut Notes) {
    for entry in inputs.change.effect_entries() {
        let path = &entry.path;
        let Some(after) = &entry.after else {
            continue;
        };
        let is_hooks = is_copilot_hooks(path);
        if !(is_hooks || is_loaded(path))
            || !inputs.is_inside(path)
            || inputs.disposables.is_certain(path)
        {
            continue;
        }
        let may_run = match after.node.kind {
            NodeKind::Directory => false,
            NodeKind::File => {
                is_hooks || (is_definition(path) && file_runs_something(inputs, path))
            }
            // What a link leads to can change unseen.
            _ => true,
        };
        if may_run && !inputs.change.only_touches(path) {
            notes.add_fact(path, Concern::RunByClient);
        }
    }
}

/// Whether `path` is or lies in a directory such as `.claude/skills`.
fn is_loaded(path: &Path) -> bool {
    let mut pairs = path.iter().zip(path.iter().skip(1));
    pairs.any(|(client, kind)| {
        CLIENT_DIRECTORIES.iter().any(|known| client == *known)
            && KINDS.iter().any(|known| kind == *known)
    })
}

/// Projects keep scripts for git in that directory too, so it cannot be protected as a whole.
fn is_copilot_hooks(path: &Path) -> bool {
    let is_in_directory = path
        .parent()
        .is_some_and(|parent| parent.ends_with(".github/hooks"));
    path.ends_with(".github/hooks")
        || (is_in_directory && path.extension() == Some("json".as_ref()))
}

fn is_definition(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("md") || extension.eq_ignore_ascii_case("toml")
}

fn file_runs_something(inputs: &Inputs<'_>, path: &Path) -> bool {
    let Some(bytes) = inputs.view(Side::After).read(path) else {
        return true;
    };
    let text = String::from_utf8_lossy(&bytes);
    // In TOML an escape can spell anything.
    let has_escape = path.extension() == Some("toml".as_ref()) && has_escape(&text);
    has_escape || runs_something(&text)
}

fn runs_something(text: &str) -> bool {
    if INLINE_SHELL.iter().any(|mark| text.contains(mark)) {
        return true;
    }
    let start = text.trim_start_matches('\u{feff}').trim_start();
    let Some(rest) = start.strip_prefix("---") else {
        return false;
    };
    let front_matter = rest.split("\n---\n").next().unwrap_or(rest);
    has_escape(front_matter) || STARTING_KEYS.iter().any(|key| has_key(front_matter, key))
}

fn has_escape(text: &str) -> bool {
    ["\\u", "\\U", "\\x", "\\\n"]
        .iter()
        .any(|escape| text.contains(escape))
}

/// Whether `key` ends a line or stands before a colon, as it does in any style of YAML.
fn has_key(yaml: &str, key: &str) -> bool {
    let mut rests = yaml.split(key).skip(1);
    rests.any(|rest| {
        rest.trim_start_matches(['"', '\'', ' ', '\t'])
            .starts_with([':', '\r', '\n'])
    })
}

#[cfg(test)]
mod tests {
    use super::runs_something;

    #[test]
    fn prose_passes_and_a_command_or_a_hook_does_not() {
        for (text, runs) in [
            (
                "---\ndescription: React hooks and state\n---\nRun `make`!",
                false,
            ),
            ("---\nname: a\n---\nhooks: are explained here", false),
            ("Status: !`git status`", true),
            ("```!\nmake\n```", true),
            ("prompt = \"!{make}\"", true),
            ("---\nhooks:\n  Stop: []\n---\n", true),
            ("\u{feff}---\r\n{\"mcpServers\" : []}\r\n---\r\n", true),
            ("---\n\"h\\x6foks\": {}\n---\n", true),
        ] {
            assert_eq!(runs_something(text), runs, "{text}");
        }
    }
}
