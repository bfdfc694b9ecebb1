//! What makes two commands the same for the purpose of holding one out.

use std::collections::BTreeSet;

use verisim_shell::{Command, RedirectionKind, Word};

/// Which part of the data a template belongs to.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Split {
    Training,
    Validation,
    Test,
}

/// The program, git's subcommand, the set of flags, and the kinds of redirection that write a file.
///
/// Operands, their number, the order and clustering of flags, and values of flags are no part of it.
pub(crate) fn template(command: &Command) -> String {
    let mut words = command.words().iter().map(Word::text);
    let name = words
        .next()
        .unwrap_or(":")
        .trim_end_matches(|c: char| c.is_ascii_digit());
    let program = if name.contains('/') { "SCRIPT" } else { name };
    let subcommand = words
        .clone()
        .find(|word| program == "git" && !word.starts_with('-'));
    let mut parts = BTreeSet::new();
    for flag in words
        .filter_map(|word| word.strip_prefix('-'))
        .filter(|flag| *flag != "-")
    {
        if flag.starts_with('-') || program == "find" {
            parts.insert(format!("-{}", flag.split('=').next().unwrap_or_default()));
        } else {
            parts.extend(
                flag.chars()
                    .take_while(char::is_ascii_alphabetic)
                    .map(|letter| format!("-{letter}")),
            );
        }
    }
    let to_files = command
        .redirections()
        .iter()
        .filter(|each| !each.target().text().starts_with("/dev/"));
    parts.extend(to_files.filter_map(|redirection| match redirection.kind() {
        RedirectionKind::Write => Some(">".into()),
        RedirectionKind::Append => Some(">>".into()),
        _ => None,
    }));
    Vec::from_iter(
        [program]
            .into_iter()
            .chain(subcommand)
            .chain(parts.iter().map(String::as_str)),
    )
    .join(" ")
}

impl Split {
    /// Of ten templates, two are for the test and one is for validation.
    pub(crate) fn of(template: &str) -> Self {
        match crc32fast::hash(template.as_bytes()) % 10 {
            0 | 1 => Self::Test,
            2 => Self::Validation,
            _ => Self::Training,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use verisim_shell::{MemoryTree, State, Step};

    use super::*;

    #[test]
    fn respellings_of_a_command_share_its_template() {
        let state = State::new(Arc::new(MemoryTree::new()), "/", [("PATH", "/bin")]);
        let of = |text: &str| template(&Step::parse(text).unwrap().commands(&state)[0]);
        for text in ["rm -rf a", "rm -f -r -- b c", "rm a -fr 2>/dev/null"] {
            assert_eq!(of(text), "rm -f -r");
        }
        assert_eq!(
            of("git --no-pager log -3 >> notes"),
            "git log --no-pager >>"
        );
    }
}
