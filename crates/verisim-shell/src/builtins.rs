//! What is known of bash's builtins by their names.

use crate::WrittenCommand;
use crate::syntax::name_length;

#[rustfmt::skip]
const BUILTINS: &[&str] = &[
    ".", ":", "[", "alias", "bg", "bind", "break", "builtin", "caller", "cd", "command", "compgen", "complete",
    "compopt", "continue", "declare", "dirs", "disown", "echo", "enable", "eval", "exec", "exit", "export", "false",
    "fc", "fg", "getopts", "hash", "help", "history", "jobs", "kill", "let", "local", "logout", "mapfile", "popd",
    "printf", "pushd", "pwd", "read", "readarray", "readonly", "return", "set", "shift", "shopt", "source", "suspend",
    "test", "times", "trap", "true", "type", "typeset", "ulimit", "umask", "unalias", "unset", "wait",
];

pub(crate) fn is_builtin(name: &str) -> bool {
    BUILTINS.contains(&name)
}

/// Whether the builtin leaves variables and the directory alone, whatever its arguments.
pub(crate) fn is_inert(name: &str) -> bool {
    matches!(
        name,
        ":" | "echo" | "false" | "kill" | "pwd" | "true" | "type"
    )
}

/// Whether `printf` only prints with this first argument. `-v` and `%n` both assign to a variable.
pub(crate) fn is_plain_format(format: &str) -> bool {
    let converts_plainly = |rest: &str| {
        let conversion = rest
            .trim_start_matches(|letter: char| letter.is_ascii_digit() || "-+ #.".contains(letter));
        conversion.is_empty() || conversion.starts_with(|letter| "bcdeEfgGioqsuxX".contains(letter))
    };
    !format.starts_with('-') && format.split('%').skip(1).all(converts_plainly)
}

/// The name of what `command` runs, and its arguments. Assignments, `builtin` and `command` are passed over.
pub(crate) fn invoked(command: &WrittenCommand) -> Option<(&str, &[String])> {
    let is_prefix = |word: &String| {
        is_assignment(word) || matches!(word.as_str(), "builtin" | "command" | "-p" | "--")
    };
    let at = command.words.iter().position(|word| !is_prefix(word))?;
    Some((&command.words[at], &command.words[at + 1..]))
}

/// Whether a written name may expand to any other.
pub(crate) fn is_computed(name: &str) -> bool {
    name != "[" && name.contains(['$', '`', '*', '?', '[', '{'])
}

pub(crate) fn is_assignment(word: &str) -> bool {
    let (name, rest) = word.split_at(name_length(word));
    !name.is_empty() && (rest.starts_with('=') || rest.starts_with("+="))
}
