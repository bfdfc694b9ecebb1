//! Bash's syntax, as a tree.
//!
//! The grammar is brush-parser's. Tokens and words are read here, because a proof needs exact words, and
//! limits on nesting must hold before any recursion: the grammar sees only keywords that were counted, and a
//! number in place of each other word.
//!
//! Unlike bash, this refuses a here-document that is never closed, and a `for` loop with braces for its body. It does
//! not check the inside of a double-bracket test, or of arithmetic.

mod error;
mod heredoc;
mod lower;
mod outline;
mod tokens;
mod words;

use std::ops::Range;

pub use error::SyntaxError;
pub(crate) use outline::Outline;
pub use outline::WrittenCommand;

use crate::{Join, RedirectionKind};

/// The most bytes in a step or a script.
pub const SCRIPT_BYTES_MAX: usize = 1 << 20;
/// How deep compound commands and substitutions may nest.
pub const NESTING_MAX: usize = 32;

#[derive(Debug)]
pub(crate) struct Script {
    pub(crate) list: List,
    /// The source of each top-level command.
    pub(crate) steps: Vec<Range<usize>>,
    /// A feature that bash may read otherwise than this tree says.
    pub(crate) doubt: Option<&'static str>,
    pub(crate) outline: Outline,
}

pub(crate) type List = Vec<Pipeline>;

#[derive(Debug)]
pub(crate) struct Pipeline {
    pub(crate) join: Join,
    pub(crate) is_negated: bool,
    pub(crate) is_background: bool,
    pub(crate) stages: Vec<Stage>,
}

#[derive(Debug)]
pub(crate) struct Stage {
    pub(crate) form: Form,
    pub(crate) redirects: Vec<Redirect>,
}

#[derive(Debug)]
pub(crate) enum Form {
    Simple(Vec<RawWord>),
    Group(List),
    Subshell(List),
    For {
        name: String,
        values: Vec<RawWord>,
        body: List,
    },
    If {
        condition: List,
        then: List,
        otherwise: Vec<(Option<List>, List)>,
    },
    /// A construct that is not followed, with the lists that it may run.
    Opaque(&'static str, Vec<List>),
}

#[derive(Debug)]
pub(crate) struct Redirect {
    pub(crate) descriptor: u32,
    pub(crate) kind: RedirectionKind,
    pub(crate) target: RawWord,
}

/// A word before expansion.
#[derive(Debug, Default)]
pub(crate) struct RawWord {
    pub(crate) source: String,
    pub(crate) pieces: Vec<Piece>,
    /// The source less its quotes, until the word is moved into the outline.
    unquoted: String,
}

#[derive(Debug)]
pub(crate) enum Piece {
    Bare(String),
    Quoted(String),
    Variable {
        name: String,
        is_quoted: bool,
        is_braced: bool,
    },
    Output {
        list: List,
        is_quoted: bool,
    },
    /// A value that is not known, but whose expansion does nothing else.
    Unknown,
    /// An expansion that may do anything, with the commands that it is known to run.
    Opaque(&'static str, List),
}

pub(crate) fn parse(text: &str) -> Result<Script, SyntaxError> {
    if text.len() > SCRIPT_BYTES_MAX {
        return Err(SyntaxError::TooLong { bytes: text.len() });
    }
    let mut reader = words::Reader::new(text, 0);
    if let Some(at) = text.find('\0') {
        return Err(reader.invalid(at, "there is a NUL byte; save the script as UTF-8"));
    }
    let (list, steps) = reader.commands(None)?;
    Ok(Script {
        list,
        steps,
        doubt: reader.doubt.or_else(|| doubt_about(text)),
        outline: reader.outline,
    })
}

/// The outline of the first [`SCRIPT_BYTES_MAX`] of any text. After a mistake, reading starts afresh.
pub(crate) fn outline_despite_mistakes(text: &str) -> Outline {
    let text = &text[..text.floor_char_boundary(SCRIPT_BYTES_MAX)];
    let mut outline = Outline::default();
    let mut start = 0;
    while start < text.len() {
        let mut reader = words::Reader::new(&text[start..], 0);
        // Whether it ends at a mistake or not, all before that has been noted.
        _ = reader.commands(None);
        outline.append(reader.outline, start);
        start = text.ceil_char_boundary(start + reader.at.max(1));
    }
    outline
}

fn doubt_about(text: &str) -> Option<&'static str> {
    // Bash marks quoted text with these two, and has mixed them up with its input.
    if text.contains(['\u{1}', '\u{7f}']) {
        return Some("a control character");
    }
    let splits_token =
        |at: usize| !text[..at].ends_with([' ', '\t']) && !text[at + 2..].starts_with([' ', '\t']);
    text.match_indices("\\\n")
        .any(|(at, _)| splits_token(at))
        .then_some("a line that continues inside a word")
}

pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty() && name_length(text) == text.len()
}

/// The length of the variable's name with which `text` starts.
pub(crate) fn name_length(text: &str) -> usize {
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        return 0;
    }
    text.bytes()
        .take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        .count()
}

impl RawWord {
    fn of(source: String, piece: Piece) -> Self {
        Self {
            source,
            pieces: vec![piece],
            unquoted: String::new(),
        }
    }

    /// The value, if bash can expand the word to nothing else.
    pub(crate) fn fixed_value(&self) -> Option<String> {
        let mut value = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Bare(text)
                    if self.source != "[" && text.contains(['*', '?', '[', '{', '~']) =>
                {
                    return None;
                }
                Piece::Bare(text) | Piece::Quoted(text) => value.push_str(text),
                _ => return None,
            }
        }
        Some(value)
    }

    fn push_bare(&mut self, text: &str) {
        self.unquoted.push_str(text);
        match self.pieces.last_mut() {
            Some(Piece::Bare(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.pieces.push(Piece::Bare(text.into())),
        }
    }

    /// Empty quotes are kept, since they make a word.
    fn push_quoted(&mut self, text: &str) {
        self.unquoted.push_str(text);
        match self.pieces.last_mut() {
            Some(Piece::Quoted(last)) => last.push_str(text),
            _ => self.pieces.push(Piece::Quoted(text.into())),
        }
    }

    fn push_expansion(&mut self, piece: Piece, source: &str) {
        match &piece {
            Piece::Quoted(text) => self.unquoted.push_str(text),
            _ => self.unquoted.push_str(source),
        }
        self.pieces.push(piece);
    }

    /// The name, if the word has the form `name=value` or `name+=value`.
    pub(crate) fn assigned_name(&self) -> Option<&str> {
        let Some(Piece::Bare(text)) = self.pieces.first() else {
            return None;
        };
        let (name, rest) = text.split_at(name_length(text));
        (!name.is_empty() && (rest.starts_with('=') || rest.starts_with("+="))).then_some(name)
    }
}
