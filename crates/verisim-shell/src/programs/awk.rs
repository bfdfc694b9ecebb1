//! `awk` with a program that only prints.

use super::{Reading, Refusal};
use crate::Word;
use crate::walk::Depth;

/// Without these, awk can open or run only by redirecting `print` or `printf`.
const WAYS_OUT: [&str; 9] = [
    "system",
    "getline",
    "ARG",
    "SYMTAB",
    "ENVIRON",
    "extension",
    "textdomain",
    "dcgettext",
    "dcngettext",
];

pub(super) fn reading(mut arguments: &[Word]) -> Result<Reading<'_>, Refusal<'_>> {
    let (program, files) = loop {
        let (first, rest) = arguments.split_first().ok_or("")?;
        arguments = match (first.text(), rest) {
            (text, _) if first.is_unordered => return Err(text),
            ("-F" | "-v", [value, rest @ ..])
                if !value.is_unordered && !value.text().contains("ARG") =>
            {
                rest
            }
            (text, _) if text.len() > 2 && text.starts_with("-F") => rest,
            (text, _) if text.starts_with('-') => return Err(text),
            (text, _) => break (text, rest),
        };
    };
    let paths: Vec<&str> = files.iter().map(Word::text).collect();
    // An operand can also be an assignment, or for gawk, a network address.
    let is_odd = |path: &&str| {
        path.contains('=') || path.starts_with("/inet") || (path.starts_with('-') && *path != "-")
    };
    match paths.iter().copied().find(is_odd) {
        Some(odd) => Err(odd),
        None if only_prints(program) => Ok(Reading {
            paths,
            depth: Depth::File,
        }),
        None => Err(program),
    }
}

/// Judges the text whole, strings and patterns too, since where those end cannot be told without a parser.
fn only_prints(program: &str) -> bool {
    let printing = program.find("print").map_or("", |at| &program[at..]);
    let mut words = program.split(|letter: char| !letter.is_ascii_alphabetic());
    !WAYS_OUT.iter().any(|name| program.contains(name))
        && !program.contains('@')
        && !program.contains("\\\n")
        && !program.contains("\\\r")
        && !printing.contains('>')
        && !printing.replace("||", "").contains('|')
        && !words.any(|word| matches!(word, "while" | "for" | "func" | "function"))
}
