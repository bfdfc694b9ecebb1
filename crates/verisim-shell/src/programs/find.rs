//! `find` with tests, printing, and `-exec` of a program that only reads.

use super::{Reading, Refusal};
use crate::Word;
use crate::walk::{Depth, Walk};

const ALONE: &str = "! ( ) -a -and -depth -empty -executable -false -ls -mount -not -o -or -print -print0 -prune -quit \
                     -readable -true -writable -xdev";
const VALUED: &str = "-amin -atime -cmin -ctime -iname -ipath -iregex -links -lname -maxdepth -mindepth -mmin -mtime -name \
                      -newer -newermt -path -perm -printf -regex -regextype -size -type -wholename";
/// These treat all their last operands alike, however many there are.
const EXECUTED: [&str; 8] = ["cat", "grep", "head", "ls", "sed", "stat", "tail", "wc"];

pub(super) fn reading<'a>(
    walk: &mut Walk<'_>,
    arguments: &'a [Word],
) -> Result<Reading<'a>, Refusal<'a>> {
    let is_start = |word: &&Word| !word.text().starts_with(['-', '!', '(', ')', ',']);
    let (starts, mut rest) = arguments.split_at(arguments.iter().take_while(is_start).count());
    let paths: Vec<&str> = if starts.is_empty() {
        vec!["."]
    } else {
        starts.iter().map(Word::text).collect()
    };
    if let Some(matched) = rest.iter().find(|word| word.is_unordered) {
        return Err(matched.text());
    }
    while let Some((first, more)) = rest.split_first() {
        let is_in = |list: &str| list.split(' ').any(|known| known == first.text());
        rest = match more {
            _ if is_in(ALONE) => more,
            [_, more @ ..] if is_in(VALUED) => more,
            _ if first.text() == "-exec" => execute(walk, more, &paths).ok_or(first.text())?,
            _ => return Err(first.text()),
        };
    }
    Ok(Reading {
        paths,
        depth: Depth::Names,
    })
}

/// Follows `PROGRAM ARGUMENTS… {} ;` or `+`, and gives the words after it.
fn execute<'a>(walk: &mut Walk<'_>, words: &'a [Word], starts: &[&str]) -> Option<&'a [Word]> {
    let end = words
        .iter()
        .position(|word| word.text().contains("{}") || word.text() == ";")?;
    let ([name, arguments @ ..], [found, closer, rest @ ..]) = words.split_at(end) else {
        return None;
    };
    (EXECUTED.contains(&name.text()) && found.text() == "{}" && matches!(closer.text(), ";" | "+"))
        .then_some(())?;
    // A path that is found can be no pattern, script or value, just as a glob's match cannot.
    let found = starts.iter().map(|start| Word {
        is_unordered: true,
        ..Word::known(*start)
    });
    let arguments: Vec<Word> = arguments.iter().cloned().chain(found).collect();
    super::inspect(walk, name.text(), &arguments, Depth::Through)
        .ok()
        .map(|_| rest)
}
