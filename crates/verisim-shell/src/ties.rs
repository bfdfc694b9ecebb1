//! What a step needs of the shell that ran the steps before it.

use crate::builtins;
use crate::syntax::{self, Outline, Script};

/// What a step uses that a new shell could not inherit. Text in quotes counts only as the code of
/// `eval`, `trap` or `alias`, and a file that the step sources is not read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ties {
    /// It starts a job in the background.
    pub starts_job: bool,
    /// It uses `$!`, `wait` or their like.
    pub uses_jobs: bool,
    /// It uses `$$`.
    pub uses_process_id: bool,
    /// It uses `$_` or `PIPESTATUS`.
    pub uses_previous_command: bool,
    /// It uses `BASH_SOURCE`.
    pub uses_source_path: bool,
    /// It defines a function, a trap or an alias, which may run at any later time.
    pub defers_code: bool,
}

impl Ties {
    pub(crate) fn of(outline: &Outline) -> Self {
        let mut ties = Self::default();
        ties.add(outline);
        for code in quoted_code(outline) {
            let inner = syntax::outline_despite_mistakes(&code);
            ties.add(&inner);
            // To read on, level by level, would let the cost multiply. Steps that share a shell lose nothing.
            if !quoted_code(&inner).is_empty() {
                ties.starts_job = true;
                ties.uses_jobs = true;
                ties.uses_process_id = true;
                ties.uses_previous_command = true;
            }
        }
        ties
    }

    fn add(&mut self, outline: &Outline) {
        self.starts_job |= outline.has_job;
        self.defers_code |= outline.has_function;
        for parameter in &outline.parameters {
            self.add_parameter(parameter);
        }
        for (name, arguments) in outline.commands.iter().filter_map(builtins::invoked) {
            match name {
                "wait" | "jobs" | "disown" | "fg" | "bg" => self.uses_jobs = true,
                "kill" => self.uses_jobs |= arguments.iter().any(|word| word.starts_with('%')),
                "trap" | "alias" => self.defers_code = true,
                // These take the names of variables without a `$`.
                "let" | "declare" | "typeset" | "local" => {
                    let mut named = Outline::default();
                    named.note_arithmetic(&arguments.join(" "));
                    self.add(&named);
                }
                _ => {}
            }
        }
    }

    fn add_parameter(&mut self, parameter: &str) {
        match parameter {
            "!" => self.uses_jobs = true,
            "$" => self.uses_process_id = true,
            "_" | "PIPESTATUS" => self.uses_previous_command = true,
            "BASH_SOURCE" => self.uses_source_path = true,
            _ => {}
        }
    }
}

/// The arguments that this very shell will read as code.
fn quoted_code(outline: &Outline) -> Vec<String> {
    let mut code = Vec::new();
    for (name, arguments) in outline.commands.iter().filter_map(builtins::invoked) {
        match name {
            "eval" => code.push(arguments.join(" ")),
            "trap" => code.push(arguments.join("\n")),
            "alias" => {
                let definitions = arguments.iter().filter_map(|word| word.split_once('='));
                code.extend(definitions.map(|(_, value)| value.to_owned()));
            }
            _ => {}
        }
    }
    code
}

pub(crate) fn reads_variables(script: &Script) -> bool {
    let outline = &script.outline;
    if script.doubt.is_some() || outline.has_expression || !outline.parameters.is_empty() {
        return true;
    }
    let mut words = outline.commands.iter().flat_map(|command| &command.words);
    if words.any(|word| word.contains("+=")) {
        return true;
    }
    let mut invoked = outline.commands.iter().filter_map(builtins::invoked);
    invoked.any(|(name, arguments)| may_read_by_name(name, arguments))
}

/// Whether the command may read a variable that no `$` names.
fn may_read_by_name(name: &str, arguments: &[String]) -> bool {
    let is_fixed = |word: &String| !builtins::is_computed(word);
    match name {
        "cd" => false,
        "export" => {
            !arguments
                .iter()
                .all(|word| word.contains('=') && is_fixed(word))
                || arguments.is_empty()
        }
        "printf" => !arguments
            .first()
            .is_some_and(|format| builtins::is_plain_format(format) && is_fixed(format)),
        "test" | "[" => arguments
            .iter()
            .any(|word| word == "-v" || word == "-R" || !is_fixed(word)),
        _ if builtins::is_builtin(name) => !builtins::is_inert(name),
        _ => builtins::is_computed(name),
    }
}
