//! Reads a word: its quotes, variables and substitutions.

use super::outline::QuotedScript;
use super::{List, NESTING_MAX, Outline, Piece, RawWord, SyntaxError, is_name, name_length};

/// Bounds the search for its end, which is made at every `((`.
const ARITHMETIC_BYTES_MAX: usize = 1024;

pub(super) type Read<T> = Result<T, SyntaxError>;

/// A place in a script.
pub(super) struct Reader<'a> {
    pub(super) text: &'a str,
    pub(super) at: usize,
    pub(super) depth: usize,
    pub(super) doubt: Option<&'static str>,
    pub(super) outline: Outline,
}

impl<'a> Reader<'a> {
    pub(super) fn new(text: &'a str, depth: usize) -> Self {
        Self {
            text,
            at: 0,
            depth,
            doubt: None,
            outline: Outline::default(),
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
        let start = self.at;
        let mut word = RawWord::default();
        loop {
            let bare = self.take_until(|letter| {
                is_separator(letter) || matches!(letter, '\\' | '\'' | '"' | '$' | '`')
            });
            word.push_bare(bare);
            let opened = self.at;
            if self.eat("<(") || self.eat(">(") {
                let piece = Piece::Opaque("a process substitution", self.substitution(opened)?);
                word.push_expansion(piece, self.since(opened));
            } else if bare.ends_with(['=', '@', '!', '?', '+', '*']) && self.eat("(") {
                self.skip_group(opened, bare.ends_with('='))?;
                let piece = Piece::Opaque("an array or an extended glob", List::new());
                word.push_expansion(piece, self.since(opened));
            } else if self.rest().starts_with(|letter| !is_separator(letter)) {
                self.special(&mut word)?;
            } else {
                word.source = self.since(start).into();
                self.note_quoted_script(&word, start);
                return Ok(word);
            }
        }
    }

    /// Reads the inside of double quotes opened at `opened`, or else all of a here-document.
    pub(super) fn expanding(&mut self, word: &mut RawWord, opened: Option<usize>) -> Read<()> {
        loop {
            let text = self.take_until(|letter| {
                matches!(letter, '\\' | '$' | '`') || (letter == '"' && opened.is_some())
            });
            word.push_quoted(text);
            match (self.next(), opened) {
                (None, Some(opened)) => return Err(self.unclosed(opened, "quote", "closing \"")),
                (None | Some('"'), _) => return Ok(()),
                (Some('$'), _) => self.dollar(word, true)?,
                (Some('`'), _) => self.backquotes(word, true)?,
                _ if self.eat("\n") => {}
                _ if opened.is_some() && self.eat("\"") => word.push_quoted("\""),
                _ => {
                    let escaped = ["$", "`", "\\"]
                        .into_iter()
                        .find(|escaped| self.eat(escaped));
                    word.push_quoted(escaped.unwrap_or("\\"));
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
        let Some(closed) = closed.filter(|closed| inside[*closed..].starts_with("))")) else {
            return false;
        };
        self.outline.note_arithmetic(&inside[..closed]);
        self.at += closed + 4;
        true
    }

    fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    fn note_quoted_script(&mut self, word: &RawWord, start: usize) {
        let has_opener =
            |piece: &Piece| matches!(piece, Piece::Quoted(text) if text.contains("<<"));
        if !word.pieces.iter().any(has_opener) || !word.source.contains('\n') {
            return;
        }
        let texts = word.pieces.iter().map(|piece| match piece {
            Piece::Bare(text) | Piece::Quoted(text) => text.as_str(),
            _ => "_",
        });
        self.outline.quoted_scripts.push(QuotedScript {
            span: start..self.at,
            text: texts.collect(),
        });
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
    fn special(&mut self, word: &mut RawWord) -> Read<()> {
        let opened = self.at;
        match self.next() {
            Some('\\') if self.eat("\n") => {}
            Some('\\') => word.push_quoted(self.next().unwrap_or('\\').encode_utf8(&mut [0; 4])),
            Some('\'') => {
                word.push_quoted(self.take_until(|letter| letter == '\''));
                self.next()
                    .ok_or_else(|| self.unclosed(opened, "quote", "closing '"))?;
            }
            Some('"') => self.expanding(word, Some(opened))?,
            Some('$') => self.dollar(word, false)?,
            Some('`') => self.backquotes(word, false)?,
            _ => {}
        }
        Ok(())
    }

    fn dollar(&mut self, word: &mut RawWord, is_quoted: bool) -> Read<()> {
        let opened = self.at - 1;
        let rest = self.rest();
        let name = &rest[..name_length(rest)];
        let piece = if !name.is_empty() && self.eat(name) {
            self.outline.parameters.push(name.into());
            Piece::Variable {
                name: name.into(),
                is_quoted,
                is_braced: false,
            }
        } else if self.eat_arithmetic() || rest.starts_with('[') {
            self.outline.has_expression = true;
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
            self.outline.parameters.push(rest[..1].into());
            self.at += 1;
            // Bash's two passes over a word disagree on where `$$(` and `$${` end.
            if self.rest().starts_with(['(', '{', '[', '\'', '"']) && rest.starts_with('$') {
                self.doubt = Some("`$$` before a bracket or a quote");
            }
            Piece::Unknown
        } else {
            if is_quoted {
                word.push_quoted("$");
            } else {
                word.push_bare("$");
            }
            return Ok(());
        };
        word.push_expansion(piece, self.since(opened));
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
            self.special(&mut RawWord::default())?;
        }
        self.depth -= 1;
        let inside = &self.text[start..self.at - 1];
        self.outline.parameters.push(parameter_of(inside).into());
        Ok(match inside {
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
    fn backquotes(&mut self, word: &mut RawWord, is_quoted: bool) -> Read<()> {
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
        let read = reader.commands(None);
        self.outline.append(reader.outline, start);
        if read.is_err() && inside.contains("<<") {
            self.outline.may_lack_bodies = true;
        }
        let piece = match read {
            Ok((list, _)) if reader.doubt.is_none() && !inside.contains('\\') => {
                Piece::Output { list, is_quoted }
            }
            _ => Piece::Opaque("intricate backquotes", List::new()),
        };
        word.push_expansion(piece, self.since(start - 1));
        Ok(())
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
            self.special(&mut RawWord::default())?;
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

/// The parameter that `${inside}` expands: `a` for `a:-b`, `#a` and `!a[@]`, and `!` for `!:-0`.
fn parameter_of(inside: &str) -> &str {
    let unmarked = inside.strip_prefix(['#', '!']).unwrap_or(inside);
    match name_length(unmarked) {
        0 => &inside[..inside.ceil_char_boundary(1)],
        length => &unmarked[..length],
    }
}
