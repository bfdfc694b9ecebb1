//! Cuts a list of commands into tokens for the grammar, and counts its nesting on the way.

use std::ops::Range;
use std::sync::Arc;

use brush_parser::{ParseError, ParserOptions, SourcePosition, SourceSpan, Token};

use super::heredoc::Heredoc;
use super::lower::Lowering;
use super::words::{Read, Reader, is_separator};
use super::{List, Piece, RawWord, WrittenCommand};

/// Longest first.
const OPERATORS: [&str; 23] = [
    "<<<", "<<-", "&>>", ";;&", "&&", "||", ";;", ";&", "|&", "&>", ">>", ">|", ">&", "<&", "<>",
    "<<", "&", "|", ";", "<", ">", "(", ")",
];
/// The grammar may read each `case` twice, so the time doubles with each level.
const CASE_LEVELS: usize = 6;

/// What the next word can be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expected {
    Command,
    /// A command that goes on with the line before.
    Continuation,
    Argument,
    /// The word after `for`, `select` or `case`.
    Subject,
    In,
    /// A word that `for` or `select` goes through.
    Value,
    Pattern,
    FunctionName,
}

struct Open {
    opener: &'static str,
    closer: &'static str,
    at: usize,
}

struct Tokens<'r, 'a> {
    reader: &'r mut Reader<'a>,
    tokens: Vec<Token>,
    words: Vec<RawWord>,
    expected: Expected,
    open: Vec<Open>,
    heredocs: Vec<(usize, Heredoc)>,
    step_start: Option<usize>,
    steps: Vec<Range<usize>>,
    /// The simple command that is being read.
    command: WrittenCommand,
}

impl Reader<'_> {
    /// Reads commands to the end of the text, or of the substitution `opened` there, with the source of each.
    pub(super) fn commands(&mut self, opened: Option<usize>) -> Read<(List, Vec<Range<usize>>)> {
        self.descend(0)?;
        let (tokens, words, open, heredocs, steps) = Default::default();
        let mut cut = Tokens {
            reader: self,
            tokens,
            words,
            expected: Expected::Command,
            open,
            heredocs,
            step_start: None,
            steps,
            command: WrittenCommand::default(),
        };
        let read = cut.read_all(opened);
        cut.end_command();
        read?;
        let Tokens {
            tokens,
            words,
            steps,
            ..
        } = cut;
        match brush_parser::parse_tokens(&tokens, &ParserOptions::default()) {
            Ok(program) => Ok((Lowering::new(words).program(&program), steps)),
            Err(ParseError::ParsingNear(place)) => Err(self.unexpected(place.index)),
            Err(_) => Err(self.invalid(self.at, "the command stops short; complete it")),
        }
    }

    fn unexpected(&self, at: usize) -> super::SyntaxError {
        let near: String = self.text[at..]
            .chars()
            .take_while(|letter| *letter != '\n')
            .take(20)
            .collect();
        let near = if near.is_empty() {
            "the end of the line".into()
        } else {
            format!("{near:?}")
        };
        self.invalid(
            at,
            format!("bash cannot go on near {near}; complete the command, or quote what is text"),
        )
    }
}

impl Tokens<'_, '_> {
    fn read_all(&mut self, opened: Option<usize>) -> Read<()> {
        loop {
            self.reader.skip_space();
            if self.reader.rest().is_empty() {
                self.end_line()?;
                return match (self.open.last(), opened) {
                    (Some(open), _) => Err(self.reader.unclosed(
                        open.at,
                        &format!("`{}`", open.opener),
                        &format!("`{}`", open.closer),
                    )),
                    (None, Some(opened)) => {
                        Err(self.reader.unclosed(opened, "substitution", "`)`"))
                    }
                    (None, None) => Ok(()),
                };
            }
            if opened.is_some() && !self.heredocs.is_empty() {
                // There, bash also ends the body at a line that only starts with the delimiter.
                self.reader.doubt = Some("a here-document inside a substitution");
            }
            if opened.is_some() && self.open.is_empty() && self.reader.eat(")") {
                // In `$(cat <<E)`, bash takes the body from the lines after the substitution.
                self.reader.outline.may_lack_bodies |= !self.heredocs.is_empty();
                return Ok(());
            }
            if self.reader.rest().starts_with('\n') {
                self.end_line()?;
            } else {
                self.step_start.get_or_insert(self.reader.at);
                self.token()?;
            }
        }
    }

    fn end_line(&mut self) -> Read<()> {
        self.end_command();
        self.operator("\n", self.reader.at);
        for (index, heredoc) in std::mem::take(&mut self.heredocs) {
            self.reader.eat("\n");
            self.words[index] = self.reader.heredoc_body(&heredoc)?;
        }
        if matches!(self.expected, Expected::Argument | Expected::Value) {
            self.expected = Expected::Command;
        }
        if self.open.is_empty() && self.expected == Expected::Command {
            self.steps
                .extend(self.step_start.take().map(|start| start..self.reader.at));
        }
        self.reader.eat("\n");
        Ok(())
    }

    fn token(&mut self) -> Read<()> {
        let (at, rest) = (self.reader.at, self.reader.rest());
        if (self.is_at_command() || self.expected == Expected::Subject)
            && self.reader.eat_arithmetic()
        {
            let inside: &[&str] = if self.expected == Expected::Subject {
                &[";", ";"]
            } else {
                &[]
            };
            [&["(", "("], inside, &[")", ")"]]
                .concat()
                .into_iter()
                .for_each(|text| self.operator(text, at));
            self.expected = Expected::Command;
            return Ok(());
        }
        if rest.starts_with(is_separator) && !rest.starts_with("<(") && !rest.starts_with(">(") {
            let found = OPERATORS
                .into_iter()
                .find(|operator| self.reader.eat(operator));
            return self.after_operator(found.ok_or_else(|| self.reader.unexpected(at))?, at);
        }
        let word = self.reader.word()?;
        if !self.heredocs.is_empty() && word.source.contains('\n') {
            self.reader.doubt = Some("a word of several lines before a here-document");
            self.reader.outline.may_lack_bodies = true;
        }
        let bare = if let [Piece::Bare(text)] = word.pieces.as_slice() {
            text.as_str()
        } else {
            ""
        };
        if self.reader.rest().starts_with(['<', '>']) {
            if bare.len() <= 4 && !bare.is_empty() && bare.bytes().all(|byte| byte.is_ascii_digit())
            {
                self.tokens
                    .push(Token::Word(bare.into(), span(at, self.reader.at)));
                return Ok(());
            }
            if word.source.ends_with('}') || bare.parse::<u32>().is_ok() {
                self.reader.doubt = Some("an unusual descriptor");
            }
        }
        if !self.keyword(bare, at)? {
            self.push_word(word, at);
        }
        Ok(())
    }

    fn after_operator(&mut self, operator: &'static str, at: usize) -> Read<()> {
        if let "<<" | "<<-" = operator {
            self.heredocs.push((
                self.words.len(),
                self.reader.heredoc(at, operator == "<<-")?,
            ));
            self.operator("<<<", at);
            self.expected = Expected::Argument;
            self.push_word(RawWord::default(), at);
            return Ok(());
        }
        // The grammar allows an empty pipeline after `!` anywhere, and bash only at the end of a list.
        if self.follows("!") && !matches!(operator, ";" | "(") && !operator.contains(['<', '>']) {
            return Err(self.reader.unexpected(at));
        }
        // What comes before `(` is the name of a function.
        if operator != "(" && !operator.contains(['<', '>']) {
            self.end_command();
        }
        self.reader.outline.has_job |= operator == "&";
        self.operator(operator, at);
        self.expected = match (operator, self.expected) {
            ("(" | "|", Expected::Pattern) => Expected::Pattern,
            (")", Expected::Pattern) | (";" | "&", _) => Expected::Command,
            ("(", _) => return self.parenthesis(at),
            (")", _) => self.close(")", at)?,
            (";;" | ";&" | ";;&", _) => Expected::Pattern,
            ("&&" | "||" | "|" | "|&", _) => Expected::Continuation,
            _ => Expected::Argument,
        };
        Ok(())
    }

    fn parenthesis(&mut self, at: usize) -> Read<()> {
        self.reader.skip_space();
        if self.reader.eat(")") {
            self.command = WrittenCommand::default();
            self.reader.outline.has_function = true;
            self.operator(")", at);
            self.expected = Expected::Continuation;
        } else if self.is_at_command() {
            // Keeps the grammar from trying `( (` as arithmetic, at a cost that doubles with each level.
            self.operator("\n", at);
            self.expected = self.begin("(", ")", at, Expected::Command)?;
        } else {
            return Err(self.reader.unexpected(at));
        }
        Ok(())
    }

    /// Passes `word` on as a keyword, if it is one here.
    fn keyword(&mut self, word: &str, at: usize) -> Read<bool> {
        let is_case = self.open.last().is_some_and(|open| open.opener == "case");
        self.expected = match (word, self.expected) {
            ("in", Expected::In) if is_case => Expected::Pattern,
            ("in", Expected::In) => Expected::Value,
            ("do", Expected::In) => Expected::Command,
            ("esac", Expected::Pattern) if !self.follows("|") && !self.follows("(") => {
                self.close(word, at)?
            }
            _ if !self.is_at_command() => return Ok(false),
            ("time", _) if self.follows("|") || self.follows("|&") => return Ok(false),
            ("time", _) => return self.skip_time(),
            ("!" | "then" | "else" | "elif" | "do", _) => Expected::Command,
            ("{", _) => self.begin("{", "}", at, Expected::Command)?,
            ("if", _) => self.begin("if", "fi", at, Expected::Command)?,
            ("while" | "until", _) => self.begin("loop", "done", at, Expected::Command)?,
            ("for" | "select", _) => self.begin("loop", "done", at, Expected::Subject)?,
            ("case", _) => self.begin("case", "esac", at, Expected::Subject)?,
            ("}" | "fi" | "done" | "esac", _) => self.close(word, at)?,
            ("function", _) => Expected::FunctionName,
            ("[[", _) => return self.conditional(at),
            ("coproc", _) => return self.skip_coproc(),
            ("in" | "]]", _) => return Err(self.reader.unexpected(at)),
            _ => return Ok(false),
        };
        self.reader.outline.has_function |= word == "function";
        if word == "select" {
            self.reader.doubt = Some("`select`");
        }
        self.tokens.push(Token::Word(
            if word == "select" { "for" } else { word }.into(),
            span(at, at),
        ));
        Ok(true)
    }

    fn skip_time(&mut self) -> Read<bool> {
        self.reader.doubt = Some("`time`");
        self.reader.skip_space();
        self.reader.eat("-p ");
        Ok(!self.reader.rest().is_empty() && !self.reader.rest().starts_with(['\n', ';']))
    }

    fn skip_coproc(&mut self) -> Read<bool> {
        self.reader.doubt = Some("`coproc`");
        self.reader.outline.has_job = true;
        self.reader.skip_space();
        let name = super::name_length(self.reader.rest());
        if self.reader.rest()[name..]
            .trim_start_matches(' ')
            .starts_with(['{', '('])
        {
            self.reader.at += name;
        }
        Ok(true)
    }

    /// Skips to `]]`. The test has a syntax of its own, which is not followed.
    fn conditional(&mut self, at: usize) -> Read<bool> {
        self.reader.outline.has_expression = true;
        loop {
            self.reader.skip_space();
            match self.reader.word()?.source.as_str() {
                "]]" => break,
                "" if self.reader.rest().is_empty() => {
                    return Err(self.reader.unclosed(at, "`[[`", "`]]`"));
                }
                "" => self.reader.at += 1,
                _ => {}
            }
        }
        self.tokens
            .extend(["[[", "w", "]]"].map(|text| Token::Word(text.into(), span(at, at))));
        self.expected = Expected::Command;
        Ok(true)
    }

    fn begin(
        &mut self,
        opener: &'static str,
        closer: &'static str,
        at: usize,
        next: Expected,
    ) -> Read<Expected> {
        self.reader.descend(levels(closer))?;
        self.open.push(Open { opener, closer, at });
        Ok(next)
    }

    fn close(&mut self, closer: &str, at: usize) -> Read<Expected> {
        self.open
            .pop_if(|open| open.closer == closer)
            .ok_or_else(|| self.reader.unexpected(at))?;
        self.reader.depth -= levels(closer);
        Ok(Expected::Command)
    }

    fn follows(&self, text: &str) -> bool {
        self.tokens.last().is_some_and(|last| last.to_str() == text)
    }

    fn is_at_command(&self) -> bool {
        matches!(self.expected, Expected::Command | Expected::Continuation)
    }

    fn end_command(&mut self) {
        let command = std::mem::take(&mut self.command);
        if !command.words.is_empty() {
            self.reader.outline.commands.push(command);
        }
    }

    /// Adds a word to the simple command, if it is part of one.
    fn note_word(&mut self, unquoted: String) {
        if !self.is_at_command() && self.expected != Expected::Argument {
            return;
        }
        match self.tokens.last().map(Token::to_str) {
            Some("<") => self.command.inputs.push(unquoted),
            Some(">" | ">>" | ">|" | "&>") => self.command.outputs.push(unquoted),
            Some(operator) if operator.contains(['<', '>']) => {}
            _ => self.command.words.push(unquoted),
        }
    }

    fn push_word(&mut self, mut word: RawWord, at: usize) {
        self.note_word(std::mem::take(&mut word.unquoted));
        self.tokens.push(Token::Word(
            Lowering::stand_in(self.words.len()),
            span(at, at),
        ));
        self.words.push(word);
        self.expected = match self.expected {
            Expected::Subject => Expected::In,
            Expected::FunctionName => Expected::Continuation,
            Expected::Pattern => Expected::Pattern,
            Expected::Value => Expected::Value,
            _ => Expected::Argument,
        };
    }

    fn operator(&mut self, text: &str, at: usize) {
        self.tokens.push(Token::Operator(text.into(), span(at, at)));
    }
}

fn levels(closer: &str) -> usize {
    if closer == "esac" { CASE_LEVELS } else { 1 }
}

fn span(start: usize, end: usize) -> SourceSpan {
    let position = |index| {
        Arc::new(SourcePosition {
            index,
            line: 0,
            column: 0,
        })
    };
    let first = position(start);
    SourceSpan {
        end: if start == end {
            first.clone()
        } else {
            position(end)
        },
        start: first,
    }
}
