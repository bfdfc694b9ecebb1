//! The files that a script plainly reads or writes, which is as much as a client sees of it.
//!
//! The sandbox and the gate are what keeps a denied file closed. This gives the agent a plain answer first, applies
//! the rules that only ask, and covers what the sandbox must leave open for tools, such as `node_modules`.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use verisim_gate::{ClientRules, PathRule, normalised};
use verisim_shell::{Command, RealTree, RedirectionKind, State, Step, Word, possible_commands};

#[rustfmt::skip]
const READERS: [&str; 16] = [
    "cat", "head", "tail", "less", "more", "nl", "tac", "cut", "sort", "diff", "strings", "od", "xxd", "base64",
    "source", ".",
];
/// Their first operand is a pattern or a program, unless an option gives that.
const SEARCHERS: [&str; 7] = ["grep", "egrep", "fgrep", "rg", "sed", "awk", "jq"];
const WRITERS: [&str; 3] = ["tee", "touch", "truncate"];
const COPIERS: [&str; 2] = ["cp", "mv"];
/// The word after one of these is no file to read.
const OPTIONS_WITH_PATTERN: [&str; 6] = [
    "-e",
    "-g",
    "--glob",
    "--include",
    "--exclude",
    "--exclude-dir",
];

#[derive(Debug, Default)]
pub(crate) struct NamedFiles {
    read: Vec<PathBuf>,
    written: Vec<PathBuf>,
}

impl NamedFiles {
    /// Those of a script that starts in `directory`. One that cannot be parsed names none.
    pub(crate) fn of(script: &str, directory: &Path) -> Self {
        let mut files = Self::default();
        let Ok(step) = Step::parse(script) else {
            return files;
        };
        let state = State::new(Arc::new(RealTree::new()), directory, env::vars_os());
        let written = possible_commands(script);
        for command in step.commands(&state) {
            files.add_redirections(&command);
            if is_written_out(&command, &written) {
                files.add_operands(&command);
            }
        }
        files.read.retain(|path| path.exists());
        files
    }

    /// The first of `rules` that covers one of them.
    pub(crate) fn broken_rule<'a>(&self, rules: &'a ClientRules) -> Option<&'a PathRule> {
        first_covering(&rules.unreadable, &self.read)
            .or(first_covering(&rules.unwritable, &self.written))
    }

    fn add_redirections(&mut self, command: &Command) {
        for redirection in command.redirections() {
            let path = resolve(command, redirection.target().text());
            match redirection.kind() {
                RedirectionKind::Read => self.read.push(path),
                RedirectionKind::Write | RedirectionKind::Append | RedirectionKind::ReadWrite => {
                    self.written.push(path);
                }
                _ => {}
            }
        }
    }

    fn add_operands(&mut self, command: &Command) {
        let words: Vec<&str> = command.words().iter().map(|word| word.text()).collect();
        let Some(program) = words.first().and_then(|path| path.rsplit('/').next()) else {
            return;
        };
        let mut operands = Vec::new();
        for pair in words.windows(2) {
            if !pair[1].starts_with('-') && !OPTIONS_WITH_PATTERN.contains(&pair[0]) {
                operands.push(resolve(command, pair[1]));
            }
        }
        if SEARCHERS.contains(&program) && !words.contains(&"-e") && !operands.is_empty() {
            operands.remove(0);
        }

        let is_in_place = |word: &&str| word.starts_with("-i") || word.starts_with("--in-place");
        if WRITERS.contains(&program) || (program == "sed" && words.iter().any(is_in_place)) {
            self.written.extend(operands);
        } else if COPIERS.contains(&program) {
            self.written.extend(operands.pop());
            self.read.extend(operands);
        } else if READERS.contains(&program) || SEARCHERS.contains(&program) {
            self.read.extend(operands);
        }
    }
}

/// What a wildcard sweeps up, as in `grep -r word *`, is not named. A `~` or a variable may stand before a name.
fn is_written_out(command: &Command, written: &[Vec<String>]) -> bool {
    let expanded = command.words();
    let has_same_name = |(written, expanded): (&String, &Word)| {
        written.rsplit('/').next() == expanded.text().rsplit('/').next()
    };
    written
        .iter()
        .any(|words| words.len() == expanded.len() && words.iter().zip(expanded).all(has_same_name))
}

fn resolve(command: &Command, text: &str) -> PathBuf {
    normalised(&command.directory().join(text))
}

fn first_covering<'a>(rules: &'a [PathRule], paths: &[PathBuf]) -> Option<&'a PathRule> {
    rules
        .iter()
        .find(|rule| paths.iter().any(|path| rule.covers(path)))
}
