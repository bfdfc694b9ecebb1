//! Reads the body of a here-document.

use super::words::{Read, Reader};
use super::{List, Piece, RawWord};

/// A here-document whose body starts on the next line.
pub(super) struct Heredoc {
    opened: usize,
    delimiter: String,
    is_literal: bool,
    strips_tabs: bool,
}

impl Reader<'_> {
    /// Reads the delimiter after `<<` or `<<-`.
    pub(super) fn heredoc(&mut self, opened: usize, strips_tabs: bool) -> Read<Heredoc> {
        self.skip_space();
        let word = self.word()?;
        if word.source.is_empty() {
            return Err(self.invalid(
                opened,
                "this here-document has no delimiter; add one, such as EOF",
            ));
        }
        let texts = word.pieces.iter().map(|piece| match piece {
            Piece::Bare(text) | Piece::Quoted(text) => Some(text.as_str()),
            _ => None,
        });
        let delimiter = texts
            .collect::<Option<String>>()
            .unwrap_or_else(|| word.source.replace(['"', '\''], ""));
        if delimiter.is_empty()
            || !word
                .source
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_-.'\"".contains(&byte))
        {
            self.doubt = Some("an unusual here-document delimiter");
        }
        let is_literal = word
            .pieces
            .iter()
            .any(|piece| matches!(piece, Piece::Quoted(_)));
        Ok(Heredoc {
            opened,
            delimiter,
            is_literal,
            strips_tabs,
        })
    }

    /// Reads from the start of a line to the end of the delimiter.
    pub(super) fn heredoc_body(&mut self, heredoc: &Heredoc) -> Read<RawWord> {
        let start = self.at;
        let mut body = String::new();
        let mut is_continued = false;
        loop {
            let line_start = self.at;
            if self.rest().is_empty() {
                return Err(self.unclosed(
                    heredoc.opened,
                    "here-document",
                    &format!("line {:?}", heredoc.delimiter),
                ));
            }
            let line = self.take_until(|letter| letter == '\n');
            let line = if heredoc.strips_tabs {
                line.trim_start_matches('\t')
            } else {
                line
            };
            if line == heredoc.delimiter && !is_continued {
                self.outline.bodies.push(start..line_start);
                break;
            }
            is_continued = !heredoc.is_literal
                && line.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
            if is_continued {
                self.doubt = Some("a continued line in a here-document");
            }
            body.extend([line, "\n"]);
            self.eat("\n");
        }
        if heredoc.is_literal {
            return Ok(RawWord::of(body.clone(), Piece::Quoted(body)));
        }
        Ok(self.with_expansions(body))
    }

    /// Bash parses these only when it runs them, so a mistake here is no syntax error.
    fn with_expansions(&mut self, body: String) -> RawWord {
        let mut reader = Reader::new(&body, self.depth + 1);
        let mut word = RawWord::default();
        if reader.expanding(&mut word, None).is_err() || reader.doubt.is_some() {
            word.pieces.push(Piece::Opaque(
                "an intricate expansion in a here-document",
                List::new(),
            ));
        }
        // Any here-document in there is part of this one's body.
        let mut inner = reader.outline;
        inner.bodies.clear();
        inner.quoted_scripts.clear();
        inner.may_lack_bodies = false;
        self.outline.append(inner, 0);
        word.source = body;
        word
    }
}
