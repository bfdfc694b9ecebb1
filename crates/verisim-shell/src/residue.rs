//! What a shell holds beyond what the locator follows.

use crate::syntax::{self, Form, Pipeline, RawWord, is_name};

/// Options that do not change what a cleared step reads or writes.
const HARMLESS_OPTIONS: [&str; 7] = [
    "braceexpand",
    "errexit",
    "hashall",
    "interactive-comments",
    "nounset",
    "pipefail",
    "xtrace",
];
/// Bash heeds the variables that begin so, even if they are not exported.
#[rustfmt::skip]
const HEEDED_PREFIXES: &[&str] = &[
    "BASH", "CDPATH", "EXECIGNORE", "FUNCNEST", "GLOB", "HOME", "IFS", "LANG", "LC_", "PATH", "POSIX", "PS4", "PWD", "TZ",
];

/// What a shell holds beyond its directory and exported variables, from the least to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Residue {
    /// Nothing that matters to a cleared step.
    #[default]
    Nothing,
    /// Plain variables, which matter only to a step that [reads one](crate::Step::reads_variables).
    Variables,
    /// Functions, traps, options, or anything else that can change what any step does.
    Anything,
}

impl Residue {
    /// The action of the `EXIT` trap with which Verisim saves a shell's state. It is no residue.
    pub const SAVING_TRAP: &str = "{ verisim_save; } 2>/dev/null";

    /// What a shell holds after `restore_script`, which has the output of `declare -p`, `trap -p` and their like.
    ///
    /// A step can write that script itself, so only commands that are understood in full count as harmless.
    pub fn of(restore_script: &str) -> Self {
        match syntax::parse(restore_script) {
            Ok(script) if script.doubt.is_none() => {
                let left = script.list.iter().map(Self::left_by);
                left.max().unwrap_or_default()
            }
            _ => Self::Anything,
        }
    }

    fn left_by(pipeline: &Pipeline) -> Self {
        let Some(words) = fixed_command(pipeline) else {
            return Self::Anything;
        };
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words.as_slice() {
            ["umask", mask] if mask.parse::<u32>().is_ok() => Self::Nothing,
            ["set", options @ ..] if options.chunks(2).all(is_harmless_option) => Self::Nothing,
            ["trap", "--", Self::SAVING_TRAP, "EXIT"] => Self::Nothing,
            ["declare", "--", assignment] if is_plain_variable(assignment) => Self::Variables,
            _ => Self::Anything,
        }
    }
}

/// The words, if `pipeline` is one simple command with no expansion or redirection.
fn fixed_command(pipeline: &Pipeline) -> Option<Vec<String>> {
    let [stage] = pipeline.stages.as_slice() else {
        return None;
    };
    match &stage.form {
        Form::Simple(words) if stage.redirects.is_empty() && !pipeline.is_background => {
            words.iter().map(RawWord::fixed_value).collect()
        }
        _ => None,
    }
}

fn is_harmless_option(words: &[&str]) -> bool {
    matches!(words, ["-o", name] if HARMLESS_OPTIONS.contains(name))
}

/// Bash reads a value in parentheses as an array if the variable is one, and then expands it.
fn is_plain_variable(assignment: &str) -> bool {
    let Some((name, value)) = assignment.split_once('=') else {
        return false;
    };
    let is_heeded = HEEDED_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix));
    is_name(name) && !is_heeded && !value.contains(['$', '`'])
}
