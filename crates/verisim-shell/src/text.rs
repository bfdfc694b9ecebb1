//! Writing bash, and reading it without a state.

use crate::WrittenCommand;
use crate::syntax;

/// `text` as one word for bash. A word of ASCII letters, digits and `+-./:@_` is unchanged.
///
/// A NUL stays in the result, inside quotes. No word of bash can hold one: the system refuses such a script as
/// an argument, and [`Step::parse`](crate::Step::parse) refuses it too.
///
/// ```
/// assert_eq!(verisim_shell::quote("src/app.py"), "src/app.py");
/// assert_eq!(verisim_shell::quote("$(rm notes)"), "'$(rm notes)'");
/// ```
pub fn quote(text: &str) -> String {
    // A NUL is the only cause of failure.
    let quoted = shlex::Quoter::new().allow_nul(true).quote(text);
    quoted.unwrap_or_default().into_owned()
}

/// Whether a line that is added to `script`, after a newline, surely is a command of its own.
///
/// It is not after an open quote or here-document, a last `&&`, `|` or `\`, or any other mistake.
pub fn accepts_another_line(script: &str) -> bool {
    let longer = format!("{script}\n:");
    let Ok(parsed) = syntax::parse(&longer) else {
        return false;
    };
    // If bash reads a here-document otherwise, the line could end up in a file.
    if parsed.doubt.is_some() && script.contains("<<") {
        return false;
    }
    let added = script.len() + 1..longer.len();
    parsed.steps.last() == Some(&added) && !script.ends_with('\\')
}

/// Every simple command in `script`, also those in functions and substitutions, with nothing expanded.
///
/// The text need not be valid, so that a line of a makefile or a script for another shell gives what it can: after a
/// mistake, reading starts afresh. What lies past [`SCRIPT_BYTES_MAX`](crate::SCRIPT_BYTES_MAX) is not read. So the
/// list proves nothing; for that there is [`Grammar::analyze`](crate::Grammar::analyze).
pub fn written_commands(script: &str) -> Vec<WrittenCommand> {
    syntax::outline_despite_mistakes(script).commands
}
