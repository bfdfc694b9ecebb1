//! Which lines are comments, by rules that fit most languages.

use memchr::memmem;

use super::syntax::Syntax;
use crate::likeness::Line;

#[rustfmt::skip]
const STARTS: [&str; 15] = [
    "//", "/*", "{/*", "<!--", "{#", "<%#", "(*", "{-", ";", "\"\"\"", "'''", "' ", "! ", "* ", "REM ",
];
/// What may follow code on its line.
const TRAILING_STARTS: [&str; 4] = [" // ", "/* ", " # ", "<!--"];
/// How comments of several lines start and end.
const BLOCKS: [(&str, &str); 6] = [
    ("/*", "*/"),
    ("<!--", "-->"),
    ("\"\"\"", "\"\"\""),
    ("'''", "'''"),
    ("--[[", "]]"),
    ("=begin", "=end"),
];
const BRACKETS: [(&str, &str); 4] = [("[", "]"), ("(", ")"), ("（", "）"), ("【", "】")];

/// The comments of one text.
pub(super) struct Comments {
    syntax: Syntax,
    /// The numbers of the lines in comments of several lines, in order.
    in_blocks: Vec<usize>,
}

impl Comments {
    pub(super) fn of(lines: &[Line<'_>], syntax: Syntax) -> Self {
        let mut in_blocks = Vec::new();
        let mut index = 0;
        while let Some(line) = lines.get(index) {
            let text = line.text.trim_ascii();
            let block = opened_block(text).filter(|_| !syntax.is_prose());
            let Some(end) = block.or_else(|| opened_string(text)) else {
                index += 1;
                continue;
            };
            // What never ends was misread, and so would all after it be.
            let Some(inner) = lines[index + 1..]
                .iter()
                .position(|line| has(line.text, end))
            else {
                break;
            };
            let next = index + inner + 2;
            if block.is_some() {
                in_blocks.extend(lines[index..next].iter().map(|line| line.number));
            }
            index = next;
        }
        Self { syntax, in_blocks }
    }

    pub(super) fn include(&self, line: &Line<'_>) -> bool {
        self.in_blocks.binary_search(&line.number).is_ok() || is_comment(line.text, self.syntax)
    }
}

/// As far as the line itself shows.
pub(super) fn is_comment(line: &[u8], syntax: Syntax) -> bool {
    let text = line.trim_ascii();
    let starts_with = |start: &&str| text.starts_with(start.as_bytes());
    if ["...", "…", "[...", "[…", "(...", "(…"]
        .iter()
        .any(starts_with)
    {
        // `...rest` is code.
        return !text.get(3).is_some_and(u8::is_ascii_alphabetic) || text.contains(&b' ');
    }
    if syntax.is_prose() {
        let is_markup = has(text, "::") || text.starts_with(b".. _");
        return is_aside(text)
            || (text.starts_with(b".. ") && !is_markup)
            || ["<!--", "%", "// "].iter().any(starts_with);
    }
    match text {
        // `#include`, `#[test]` and `--force` are code.
        [b'#', b' ' | b'#' | b'.' | b'-', ..]
        | [b'-', b'-', b' ' | b'[', ..]
        | [b'%', b' ', ..] => true,
        [b'"', b' ', rest @ ..] => !rest.contains(&b'"'),
        _ => STARTS.iter().any(starts_with),
    }
}

pub(super) fn trailing_comment(line: &[u8]) -> Option<&[u8]> {
    let starts = TRAILING_STARTS.iter();
    let at = starts
        .filter_map(|start| memmem::find(line, start.as_bytes()))
        .min()?;
    Some(&line[at..])
}

/// Whether a line is some words in brackets, with or without emphasis, and no link.
pub(super) fn is_aside(line: &[u8]) -> bool {
    let text = String::from_utf8_lossy(line);
    let text = text.trim_matches(['*', '_', '>', ' ', '\t']);
    let is_enclosed =
        |(open, close): &(&str, &str)| text.starts_with(open) && text.ends_with(close);
    let has_words = text.contains(' ') || !text.is_ascii();
    let is_link = text.contains("](") || text.contains("][");
    BRACKETS.iter().any(is_enclosed) && has_words && !is_link
}

/// How the comment ends that this line starts and leaves open.
fn opened_block(text: &[u8]) -> Option<&'static str> {
    BLOCKS.iter().find_map(|(start, end)| {
        let rest = text.strip_prefix(start.as_bytes())?;
        (!has(rest, end)).then_some(*end)
    })
}

/// The same for a string, whose end looks like the start of a docstring.
fn opened_string(text: &[u8]) -> Option<&'static str> {
    let at = memchr::memchr2(b'"', b'\'', text)?;
    let mut quotes = ["\"\"\"", "'''"].into_iter();
    quotes.find(|quote| {
        text[at..]
            .strip_prefix(quote.as_bytes())
            .is_some_and(|rest| !has(rest, quote))
    })
}

fn has(text: &[u8], part: &str) -> bool {
    memmem::find(text, part.as_bytes()).is_some()
}
