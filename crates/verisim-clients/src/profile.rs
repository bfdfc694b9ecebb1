//! What a client needs in order to run whole on a stage.

use std::ffi::OsString;

/// What a client needs in order to run whole on a stage.
///
/// In a path, `~` is the home directory, `%` each temporary directory and `$NAME` a variable, if it is set. A final
/// `*` matches the rest of a name. Any other path is relative to the workspace.
#[derive(Debug)]
#[non_exhaustive]
pub struct Profile {
    /// The paths of its login.
    pub credentials: &'static [&'static str],
    /// Patterns for the variables that it gets even if they look secret.
    pub variables: &'static [&'static str],
    /// Its API's hosts, each as `HOST:PORT`.
    pub hosts: &'static [&'static str],
    /// Variables that may hold the URL of another API host.
    pub endpoint_variables: &'static [&'static str],
    /// The paths of its settings, sessions and updates, which are no part of the work.
    pub own_files: &'static [&'static str],
    /// Adds a text for the model to the client's command line, whose first word is the program.
    pub add_feedback: fn(&mut Vec<OsString>, &str),
}

/// Puts an option directly after the program, where it cannot be taken for a subcommand's.
pub(crate) fn insert_option(arguments: &mut Vec<OsString>, flag: &str, value: &str) {
    let position = arguments.len().min(1);
    arguments.insert(position, flag.into());
    arguments.insert(position + 1, value.into());
}

/// For a client with no option that adds to its instructions. The last of the `flags` starts a conversation with a prompt.
pub(crate) fn add_to_prompt(arguments: &mut Vec<OsString>, flags: &[&str], text: &str) {
    let flag = arguments
        .iter()
        .position(|word| flags.iter().any(|flag| word == flag));
    if let Some(flag) = flag
        && let Some(prompt) = arguments.get_mut(flag + 1)
    {
        prompt.push(format!("\n\n{text}"));
        return;
    }
    arguments.extend(flags.last().map(OsString::from));
    arguments.push(text.into());
}
