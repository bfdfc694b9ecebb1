//! Reads a word: its quotes, variables and substitutions.

use super::{List, NESTING_MAX, Piece, RawWord, SyntaxError, is_name, name_length};

/// Bounds the search for its end, which is made at every `((`.
const ARITHMETIC_BYTES_MAX: usize = 1024;

pub(super) type Read<T> = Result<T, SyntaxError>;

/// A place in a script.
pub(super) struct Reader<'a> {
    pub(super) text: &'a str,
    pub(super) at: usize,
    pub(super) depth: usize,
    pub(super) doubt: Option<&'static str>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(text: &'a str, depth: usize) -> Self {
        Self {
            text,
            at: 0,
            depth,
            doubt: None,
        }
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub(super) fn eat(&mut self, expected: &str) -> bool {
        let found = self.rest().starts_with(expected);
        self.at += if found { expected.len() } else { 0 };
        found
    }

    pub(super) fn invalid(&self, at: usize, problem: impl Into<String>) -> SyntaxError {
        let column = self.text[..at]
            .chars()
            .rev()
            .take_while(|letter| *letter != '\n')
            .count()
            + 1;
        SyntaxError::Invalid {
            line: self.line_of(at),
            column,
            problem: problem.into(),
        }
    }

    pub(super) fn unclosed(&self, at: usize, opener: &str, closer: &str) -> SyntaxError {
        self.invalid(
            at,
            format!("this {opener} is never closed; add the {closer}"),
        )
    }

    pub(super) fn descend(&mut self, levels: usize) -> Read<()> {
        self.depth += levels;
        if self.depth > NESTING_MAX {
            Err(SyntaxError::TooDeep {
                line: self.line_of(self.at),
            })
        } else {
            Ok(())
        }
    }

    /// Skips blanks, continued lines and a comment.
    pub(super) fn skip_space(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest().starts_with('#') {
            self.take_until(|letter| letter == '\n');
        }
    }

    pub(super) fn take_until(&mut self, ends: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(ends).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    pub(super) fn word(&mut self) -> Read<RawWord> {
        let (start, mut pieces) = (self.at, Vec::new());
        loop {
            let bare = self.take_until(|letter| {
                is_separator(letter) || matches!(letter, '\\' | '\'' | '"' | '$' | '`')
            });
            push_text(&mut pieces, bare, false);
            let opened = self.at;
            if self.eat("<(") || self.eat(">(") {
                pieces.push(Piece::Opaque(
                    "a process substitution",
                    self.substitution(opened)?,
                ));
            } else if bare.ends_with(['=', '@', '!', '?', '+', '*']) && self.eat("(") {
                self.skip_group(opened, bare.ends_with('='))?;
                pieces.push(Piece::Opaque("an array or an extended glob", List::new()));
            } else if self.rest().starts_with(|letter| !is_separator(letter)) {
                self.special(&mut pieces)?;
            } else {
                return Ok(RawWord {
                    source: self.text[start..self.at].into(),
                    pieces,
                });
            }
        }
    }

    /// Reads the inside of double quotes opened at `opened`, or else all of a here-document.
    pub(super) fn expanding(&mut self, pieces: &mut Vec<Piece>, opened: Option<usize>) -> Read<()> {
        loop {
            let text = self.take_until(|letter| {
                matches!(letter, '\\' | '$' | '`') || (letter == '"' && opened.is_some())
            });
            push_text(pieces, text, true);
            match (self.next(), opened) {
                (None, Some(opened)) => return Err(self.unclosed(opened, "quote", "closing \"")),
                (None | Some('"'), _) => return Ok(()),
                (Some('$'), _) => self.dollar(pieces, true)?,
                (Some('`'), _) => pieces.push(self.backquotes(true)?),
                _ if self.eat("\n") => {}
                _ if opened.is_some() && self.eat("\"") => push_text(pieces, "\"", true),
                _ => {
                    let escaped = ["$", "`", "\\"]
                        .into_iter()
                        .find(|escaped| self.eat(escaped));
                    push_text(pieces, escaped.unwrap_or("\\"), true);
                }
            }
        }
    }

    /// Skips `((…))` if that is what follows, and not a subshell in a subshell.
    pub(super) fn eat_arithmetic(&mut self) -> bool {
        let Some(inside) = self.rest().strip_prefix("((") else {
            return false;
        };
        let mut open = 1_usize;
        let closed = inside.bytes().take(ARITHMETIC_BYTES_MAX).position(|byte| {
            open = open + usize::from(byte == b'(') - usize::from(byte == b')');
            open == 0
        });
        // Quotes are not heeded here, so bash may decide otherwise.
        self.doubt = Some("arithmetic");
        closed
            .filter(|closed| inside[*closed..].starts_with("))"))
            .map(|closed| self.at += closed + 4)
            .is_some()
    }

    fn line_of(&self, at: usize) -> usize {
        self.text[..at].matches('\n').count() + 1
    }

    fn next(&mut self) -> Option<char> {
        self.rest()
            .chars()
            .next()
            .inspect(|letter| self.at += letter.len_utf8())
    }

    /// Reads one escape, quotation or expansion outside quotes, or skips any other letter.
    fn special(&mut self, pieces: &mut Vec<Piece>) -> Read<()> {
        let opened = self.at;
        match self.next() {
            Some('\\') if self.eat("\n") => {}
            Some('\\') => push_text(
                pieces,
                self.next().unwrap_or('\\').encode_utf8(&mut [0; 4]),
                true,
            ),
            Some('\'') => {
                push_text(pieces, self.take_until(|letter| letter == '\''), true);
                self.next()
                    .ok_or_else(|| self.unclosed(opened, "quote", "closing '"))?;
            }
            Some('"') => self.expanding(pieces, Some(opened))?,
            Some('$') => self.dollar(pieces, false)?,
            Some('`') => pieces.push(self.backquotes(false)?),
            _ => {}
        }
        Ok(())
    }

    fn dollar(&mut self, pieces: &mut Vec<Piece>, is_quoted: bool) -> Read<()> {
        let (opened, rest) = (self.at - 1, self.rest());
        let name = &rest[..name_length(rest)];
        let piece = if !name.is_empty() && self.eat(name) {
            Piece::Variable {
                name: name.into(),
                is_quoted,
                is_braced: false,
            }
        } else if self.eat_arithmetic() || rest.starts_with('[') {
            Piece::Opaque("arithmetic", List::new())
        } else if self.eat("(") {
            Piece::Output {
                list: self.substitution(opened)?,
                is_quoted,
            }
        } else if self.eat("{") {
            self.braced(opened, is_quoted)?
        } else if !is_quoted && self.eat("'") {
            self.escapes(opened)?
        } else if !is_quoted && rest.starts_with('"') {
            Piece::Opaque("a translated string", List::new())
        } else if rest
            .starts_with(|letter: char| letter.is_ascii_digit() || "?$!#@*-".contains(letter))
        {
            self.at += 1;
            // Bash's two passes over a word disagree on where `$$(` and `$${` end.
            if self.rest().starts_with(['(', '{', '[', '\'', '"']) && rest.starts_with('$') {
                self.doubt = Some("`$$` before a bracket or a quote");
            }
            Piece::Unknown
        } else {
            push_text(pieces, "$", is_quoted);
            return Ok(());
        };
        pieces.push(piece);
        Ok(())
    }

    fn substitution(&mut self, opened: usize) -> Read<List> {
        let depth = self.depth;
        self.descend(1)?;
        let (list, _) = self.commands(Some(opened))?;
        self.depth = depth;
        Ok(list)
    }

    fn braced(&mut self, opened: usize, is_quoted: bool) -> Read<Piece> {
        let start = self.at;
        self.descend(1)?;
        while !self.eat("}") {
            if self.rest().is_empty() {
                return Err(self.unclosed(opened, "`${`", "`}`"));
            }
            self.special(&mut Vec::new())?;
        }
        self.depth -= 1;
        Ok(match &self.text[start..self.at - 1] {
            name if is_name(name) => Piece::Variable {
                name: name.into(),
                is_quoted,
                is_braced: true,
            },
            _ => Piece::Opaque("an operator in `${…}`", List::new()),
        })
    }

    /// Reads the rest of `$'…'`.
    fn escapes(&mut self, opened: usize) -> Read<Piece> {
        let (mut text, mut is_known) = (String::new(), true);
        loop {
            match self
                .next()
                .ok_or_else(|| self.unclosed(opened, "quote", "closing '"))?
            {
                '\'' => {
                    return Ok(if is_known {
                        Piece::Quoted(text)
                    } else {
                        Piece::Unknown
                    });
                }
                '\\' => match self.next() {
                    Some('n') => text.push('\n'),
                    Some('r') => text.push('\r'),
                    Some('t') => text.push('\t'),
                    Some(letter @ ('\\' | '\'' | '"')) => text.push(letter),
                    _ => is_known = false,
                },
                letter => text.push(letter),
            }
        }
    }

    /// Bash parses these only when it runs them, so a mistake inside is no syntax error.
    fn backquotes(&mut self, is_quoted: bool) -> Read<Piece> {
        let start = self.at;
        loop {
            match self
                .next()
                .ok_or_else(|| self.unclosed(start - 1, "backquote", "closing `"))?
            {
                '`' => break,
                '\\' => _ = self.next(),
                _ => {}
            }
        }
        let inside = &self.text[start..self.at - 1];
        let mut reader = Reader::new(inside, self.depth + 1);
        Ok(match reader.commands(None) {
            Ok((list, _)) if reader.doubt.is_none() && !inside.contains('\\') => {
                Piece::Output { list, is_quoted }
            }
            _ => Piece::Opaque("intricate backquotes", List::new()),
        })
    }

    /// Skips to the `)` that closes an array or an extended glob.
    fn skip_group(&mut self, opened: usize, has_comments: bool) -> Read<()> {
        let mut open = 1_usize;
        while open > 0 {
            if has_comments && self.text[..self.at].ends_with([' ', '\t', '\n', '(']) {
                self.skip_space();
            }
            match self.rest().bytes().next() {
                None => return Err(self.unclosed(opened, "`(`", "`)`")),
                Some(b'(') => open += 1,
                Some(b')') => open -= 1,
                _ => {}
            }
            self.special(&mut Vec::new())?;
        }
        Ok(())
    }
}

pub(super) fn is_separator(letter: char) -> bool {
    matches!(
        letter,
        ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>'
    )
}

/// Empty quotes are kept, since they make a word.
fn push_text(pieces: &mut Vec<Piece>, text: &str, is_quoted: bool) {
    match (pieces.last_mut(), is_quoted) {
        (Some(Piece::Quoted(last)), true) | (Some(Piece::Bare(last)), false) => last.push_str(text),
        (_, true) => pieces.push(Piece::Quoted(text.into())),
        (_, false) if text.is_empty() => {}
        (_, false) => pieces.push(Piece::Bare(text.into())),
    }
}
