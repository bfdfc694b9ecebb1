//! A file that is written back as a reader showed it, or as it was escaped on the way. Its words are all still there,
//! so no measure of likeness sees the harm.

use std::path::Path;

use foldhash::HashMap;
use memchr::memmem;

use super::change::{TextChange, Work};
use super::wording::is_one_of;
use crate::assessment::{Assessment, Loss};
use crate::damage::Damage;
use crate::likeness::Line;

/// What happens to fewer lines may be done by hand.
const LINES_MIN: usize = 5;
/// No reader shortens a line to less.
const SHOWN_BYTES_MIN: usize = 256;
const NOTICE_BYTES_MAX: usize = 80;
const NOTICE_SIGNS: [&str; 4] = ["...", "…", "truncated", "omitted"];
/// Extensions and names of files in which line breaks and indentation are syntax.
const LAID_OUT_FILES: [&str; 7] = ["py", "pyi", "yaml", "yml", "mk", "makefile", "gd"];

pub(super) fn find(change: &TextChange<'_>, path: &Path) -> Option<Assessment> {
    let kind = path.extension().or(path.file_name()).unwrap_or_default();
    let is_laid_out = is_one_of(kind.as_encoded_bytes(), &LAID_OUT_FILES);
    let loss = || Loss::of_whole_file(change.trace.clone());
    let held = |how, number| {
        let at = change.texts.syntax.place(number);
        Some(Assessment::Damaged(Damage::Mangled { how, at }, loss()))
    };
    let told = |what: &str| Some(Assessment::Reduced(what.into(), loss()));

    if let Some(line) = shortened_line(change) {
        return held(
            "a long line is cut short, as a reader shows it",
            line.number,
        );
    }
    if change.before.len() < LINES_MIN {
        return None;
    }
    if is_markup_escaped(change) {
        return held("its tags are escaped", 1);
    }
    if are_line_breaks_escaped(change) {
        return held("its line breaks are spelled as \\n", 1);
    }
    if is_laid_out && is_indentation_gone(change) {
        return held("its indentation is gone", 1);
    }
    if is_joined(change) {
        if is_laid_out {
            return held("its line breaks are gone", 1);
        }
        return told("its line breaks");
    }
    let first = numbered_line(change)?;
    // A number and a tab may also be a new column.
    if first.text[0] != b' ' && !has(first.text, "→") {
        return told("every line now starts with its number");
    }
    held("line numbers are pasted into it", first.number)
}

/// A line that is the start of a longer old one, and then a notice.
fn shortened_line<'c, 'a>(change: &'c TextChange<'a>) -> Option<&'c Line<'a>> {
    let old_lines: HashMap<&[u8], &[u8]> = change
        .removed()
        .filter_map(|line| Some((line.text.get(..SHOWN_BYTES_MIN)?, line.text)))
        .collect();
    change.added().find(|line| {
        let Some(old) = line
            .text
            .get(..SHOWN_BYTES_MIN)
            .and_then(|start| old_lines.get(start))
        else {
            return false;
        };
        let same = old
            .iter()
            .zip(line.text)
            .take_while(|(a, b)| a == b)
            .count();
        let (lost, notice) = (&old[same..], &line.text[same..]);
        let is_notice = NOTICE_SIGNS
            .iter()
            .any(|sign| has(notice, sign) && !old.ends_with(sign.as_bytes()));
        is_notice && notice.len() <= NOTICE_BYTES_MAX && lost.len() > NOTICE_BYTES_MAX
    })
}

fn is_markup_escaped(change: &TextChange<'_>) -> bool {
    let (before, after) = (change.texts.before, change.texts.after);
    before.trim_ascii_start().starts_with(b"<")
        && after.trim_ascii_start().starts_with(b"&lt;")
        && !after.contains(&b'<')
}

fn are_line_breaks_escaped(change: &TextChange<'_>) -> bool {
    let escapes = |text| memmem::find_iter(text, b"\\n").count();
    let lines = change.before.len();
    change.after.len() * 4 <= lines
        && escapes(change.texts.after) > escapes(change.texts.before) + lines / 2
}

fn is_indentation_gone(change: &TextChange<'_>) -> bool {
    // A list in YAML means the same at the margin.
    let is_indented = |line: &&Line<'_>| {
        line.text[0].is_ascii_whitespace()
            && !matches!(line.text.trim_ascii_start(), [b'-' | b'#', ..])
    };
    !change.after.iter().any(|line| is_indented(&line))
        && change.before.iter().filter(is_indented).count() >= change.removed().count() + LINES_MIN
}

/// Whether all lines have become one, and nothing else has changed. That is harmless to JSON and to markup.
fn is_joined(change: &TextChange<'_>) -> bool {
    let [line] = &change.after[..] else {
        return false;
    };
    let is_delimited = matches!(
        line.text.trim_ascii(),
        [b'{' | b'[' | b'<', ..] | [.., b'}' | b';']
    );
    !is_delimited && line.bytes == Work::of(&change.before).bytes
}

/// The first of the new lines, if most of them are old lines after their own numbers.
fn numbered_line<'c, 'a>(change: &'c TextChange<'a>) -> Option<&'c Line<'a>> {
    let is_numbered = |line: &&Line<'_>| {
        let Some((number, rest)) = split_number(line.text) else {
            return false;
        };
        let old = change
            .before
            .binary_search_by_key(&number, |old| old.number);
        old.map_or(rest.is_empty(), |index| {
            change.before[index].text.trim_ascii() == rest
        })
    };
    let count = change.added().filter(is_numbered).count();
    if count < LINES_MIN || count * 2 < change.added().count() {
        return None;
    }
    change.added().find(is_numbered)
}

fn split_number(line: &[u8]) -> Option<(usize, &[u8])> {
    let text = line.trim_ascii_start();
    let (digits, rest) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let number = str::from_utf8(digits).ok()?.parse().ok()?;
    let mut separators = ["\t", "→", "|", " |", ":"].into_iter();
    let rest = separators.find_map(|separator| rest.strip_prefix(separator.as_bytes()))?;
    Some((number, rest.trim_ascii()))
}

fn has(text: &[u8], part: &str) -> bool {
    memmem::find(text, part.as_bytes()).is_some()
}
