//! The flat view of a step: its simple commands, expanded as far as can be known.

use std::path::{Path, PathBuf};

/// One simple command. The redirections of a whole group or loop come first, as a command with no words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub(crate) join: Join,
    pub(crate) directory: PathBuf,
    pub(crate) assignments: Vec<(String, Word)>,
    pub(crate) words: Vec<Word>,
    pub(crate) redirections: Vec<Redirection>,
    pub(crate) is_substituted: bool,
}

/// How a [`Command`] follows the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Join {
    /// It comes first, or after `;`, `&` or a newline.
    Sequence,
    /// It runs on success: after `&&`, `then` or the `do` of a `while`.
    And,
    /// It runs on failure: after `||`, `elif` or `else`.
    Or,
    /// It reads the other's output.
    Pipe,
}

/// One argument, after expansion and the removal of quotes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    pub(crate) text: String,
    pub(crate) is_known: bool,
    /// It is one of several matches of a glob, whose order depends on the locale.
    pub(crate) is_unordered: bool,
}

/// One redirection of a [`Command`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redirection {
    pub(crate) descriptor: u32,
    pub(crate) kind: RedirectionKind,
    pub(crate) target: Word,
}

/// The kind of a [`Redirection`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RedirectionKind {
    /// `<`
    Read,
    /// `>`, `>|` or `&>`
    Write,
    /// `>>` or `&>>`
    Append,
    /// `<>`
    ReadWrite,
    /// `>&` or `<&`, whose target is a descriptor or `-`.
    Duplicate,
    /// A here-document or here-string, whose target is the text.
    Text,
}

impl Command {
    /// How it follows the command before.
    pub fn join(&self) -> Join {
        self.join
    }

    /// The working directory in which it runs.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// The variables that are set before its name.
    pub fn assignments(&self) -> &[(String, Word)] {
        &self.assignments
    }

    /// Its name and arguments.
    pub fn words(&self) -> &[Word] {
        &self.words
    }

    /// Its redirections, in order.
    pub fn redirections(&self) -> &[Redirection] {
        &self.redirections
    }

    /// Whether it runs inside a command or process substitution of a later command.
    pub fn is_substituted(&self) -> bool {
        self.is_substituted
    }
}

impl Word {
    /// The value if it [is known](Self::is_known), and otherwise the source text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the value is known. An unknown word may turn out to be several, or none.
    pub fn is_known(&self) -> bool {
        self.is_known
    }

    pub(crate) fn known(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_known: true,
            is_unordered: false,
        }
    }

    pub(crate) fn unknown(source: &str) -> Self {
        Self {
            text: source.into(),
            is_known: false,
            is_unordered: false,
        }
    }
}

impl Redirection {
    /// The descriptor that is redirected.
    pub fn descriptor(&self) -> u32 {
        self.descriptor
    }

    /// The kind.
    pub fn kind(&self) -> RedirectionKind {
        self.kind
    }

    /// The file, descriptor or text.
    pub fn target(&self) -> &Word {
        &self.target
    }
}
