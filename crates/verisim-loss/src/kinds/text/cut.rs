//! A text that breaks off: its end is gone, and what is left stops where nobody would stop.

use super::change::TextChange;
use super::comments::is_comment;
use crate::damage::Damage;
use crate::likeness::{Line, is_in_word, words};

/// A last line that loses fewer bytes, and has none after it, was edited.
const LOST_BYTES_MIN: u64 = 20;
/// One closing bracket may go in the first of two edits.
const LOST_LINES_MIN: usize = 2;
/// So many more lines must go than come for a new last line to be judged by its last word.
const REPLACED_LINES_MIN: usize = 5;
/// With a colon, these start a block in Python.
#[rustfmt::skip]
const BLOCK_STARTS: [&[u8]; 12] = [
    b"def", b"async", b"class", b"if", b"elif", b"else", b"for", b"while", b"with", b"try", b"except", b"finally",
];
const BLOCK_ENDS: [&[u8]; 6] = [b"end", b"fi", b"done", b"esac", b"endif", b"END"];

pub(super) fn find(change: &TextChange<'_>) -> Option<Damage> {
    let last = change.after.last()?;
    if has_same_end(change) {
        return None;
    }
    let old_end = old_end(change, last);
    let is_cut = match old_end {
        Some([line, following @ ..]) if stops_within(last, line, following, change.texts.after) => {
            true
        }
        None if stops_within_new_word(change, last) => true,
        _ => loses_its_end(change, old_end) && is_left_open(change, last),
    };
    let lines = match old_end {
        Some(lines) => lines.len() - 1,
        None => change.edits.last()?.hunk.removed.len(),
    };
    is_cut.then_some(Damage::Cut {
        at: change.texts.syntax.place(last.number),
        lines,
    })
}

fn has_same_end(change: &TextChange<'_>) -> bool {
    let end = |lines| {
        last_lines(lines, 3)
            .iter()
            .map(|line| line.text.trim_ascii_end())
    };
    end(&change.before).eq(end(&change.after))
}

fn last_lines<'l, 'a>(lines: &'l [Line<'a>], count: usize) -> &'l [Line<'a>] {
    &lines[lines.len().saturating_sub(count)..]
}

/// The old text from the line on that `last` is, or is the start of. `None` if the new end is new text.
fn old_end<'c, 'a>(change: &'c TextChange<'a>, last: &Line<'_>) -> Option<&'c [Line<'a>]> {
    let start = last.text.trim_ascii();
    let earlier = &change.after[..change.after.len() - 1];
    let context = last_lines(earlier, 3);
    let fits = |&index: &usize| {
        let old_context = last_lines(&change.before[..index], context.len());
        change.before[index].text.trim_ascii().starts_with(start)
            && old_context
                .iter()
                .map(|line| line.hash)
                .eq(context.iter().map(|line| line.hash))
    };
    // Where the text repeats itself, the nearest place is the likeliest.
    let places = (0..change.before.len()).filter(fits);
    let index = places.min_by_key(|index| index.abs_diff(earlier.len()))?;
    Some(&change.before[index..])
}

/// Whether `last` is a part of `line` at which nobody would end the file.
fn stops_within(last: &Line<'_>, line: &Line<'_>, following: &[Line<'_>], after: &[u8]) -> bool {
    let (kept, lost) = line
        .text
        .trim_ascii()
        .split_at(last.text.trim_ascii().len());
    let (Some(&last_kept), Some(&first_lost)) = (kept.last(), lost.first()) else {
        return false;
    };
    let is_mid_word = is_in_word(last_kept) && is_in_word(first_lost);
    let is_unterminated = !after.ends_with(b"\n");
    if following.is_empty() {
        return is_unterminated && is_mid_word && line.bytes - last.bytes >= LOST_BYTES_MIN;
    }
    is_unterminated || is_mid_word
}

/// Whether a new last line, in place of many, ends without a line ending and in a word that is nowhere else.
fn stops_within_new_word(change: &TextChange<'_>, last: &Line<'_>) -> bool {
    let Some(edit) = change.edits.last().filter(|edit| edit.hunk.is_last) else {
        return false;
    };
    let (before, after) = (change.texts.before, change.texts.after);
    let is_shorter = edit.hunk.removed.len() >= edit.hunk.added.len() + REPLACED_LINES_MIN;
    let ends_in_letter = after.last().is_some_and(u8::is_ascii_alphabetic);
    if !is_shorter || !ends_in_letter || !before.ends_with(b"\n") {
        return false;
    }
    let is_unfinished = if change.texts.syntax.is_prose() {
        // Headings, items and lists of names need no full stop.
        let ends_sentence = |line: &Line<'_>| line.text.trim_ascii_end().ends_with(b".");
        is_in_word(last.text[0]) && edit.hunk.removed.iter().any(ends_sentence)
    } else {
        last.text[0].is_ascii_whitespace() && !is_comment(last.text, change.texts.syntax)
    };
    let last_word = words(last.text).last();
    let occurrences = words(before)
        .chain(words(after))
        .filter(|word| Some(*word) == last_word);
    is_unfinished && occurrences.count() == 1
}

fn loses_its_end(change: &TextChange<'_>, old_end: Option<&[Line<'_>]>) -> bool {
    if let Some(lines) = old_end {
        let lost_bytes: u64 = lines.iter().map(|line| line.bytes).sum();
        let last_bytes = change.after.last().map_or(0, |line| line.bytes);
        return lines.len() > LOST_LINES_MIN || lost_bytes >= last_bytes + LOST_BYTES_MIN;
    }
    match change.edits.last() {
        Some(edit) => edit.hunk.is_last && edit.hunk.removed.len() >= LOST_LINES_MIN,
        None => false,
    }
}

/// Whether something is open at the new end that the old end had closed.
fn is_left_open(change: &TextChange<'_>, last: &Line<'_>) -> bool {
    if change.texts.syntax.is_prose() {
        return has_open_fence(&change.after) && !has_open_fence(&change.before);
    }
    if starts_block(last) {
        return true;
    }
    let is_indented = last.text[0].is_ascii_whitespace();
    // Where brackets are miscounted, as in a regular expression, an end that looks like one is believed.
    if !is_indented && closes_block(last) {
        return false;
    }
    if is_indented && is_all_one_block(&change.before) && !closes_as_before(change) {
        return true;
    }
    open_brackets(change.texts.after) > open_brackets(change.texts.before)
}

/// Whether the last line closes a block at the margin, with a word or a tag.
fn is_all_one_block(lines: &[Line<'_>]) -> bool {
    lines.last().is_some_and(|line| {
        let text = line.text.trim_ascii_end();
        text.starts_with(b"</") || BLOCK_ENDS.contains(&text)
    })
}

/// Whether the old last line is still there as often, so that its block is closed further up.
fn closes_as_before(change: &TextChange<'_>) -> bool {
    let closer = change.before.last().map(|line| line.hash);
    !change.removed().any(|line| Some(line.hash) == closer)
}

fn starts_block(line: &Line<'_>) -> bool {
    let text = line.text.trim_ascii();
    let first_word = text.split(|byte| b" :".contains(byte)).next();
    text.ends_with(b":") && first_word.is_some_and(|word| BLOCK_STARTS.contains(&word))
}

fn closes_block(line: &Line<'_>) -> bool {
    matches!(line.text[0], b'}' | b')' | b']')
}

/// A longer row of backticks underlines a heading.
fn has_open_fence(lines: &[Line<'_>]) -> bool {
    let is_fence = |line: &&Line<'_>| {
        let marks = line
            .text
            .trim_ascii_start()
            .iter()
            .take_while(|byte| **byte == b'`');
        marks.count() == 3
    };
    lines.iter().filter(is_fence).count() % 2 == 1
}

/// How many brackets, comments and strings are open at the end, by rules that fit most languages.
fn open_brackets(mut text: &[u8]) -> usize {
    let mut closers = Vec::new();
    let mut previous = b'\n';
    while let [byte, rest @ ..] = text {
        let skipped = match text {
            [b'"', b'"', b'"', inner @ ..] => skip_past(inner, b"\"\"\""),
            [b'\'', b'\'', b'\'', inner @ ..] => skip_past(inner, b"'''"),
            [b'/', b'*', inner @ ..] if previous.is_ascii_whitespace() => skip_past(inner, b"*/"),
            [b'/', b'/', ..] | [b'#', b' ', ..] if previous.is_ascii_whitespace() => {
                Some(&text[memchr::memchr(b'\n', text).unwrap_or(text.len())..])
            }
            [b'\\', _, after_escape @ ..] => Some(after_escape),
            [b'"', ..] => Some(skip_string(rest, b'"')),
            // After a letter it is an apostrophe, and after these signs a lifetime.
            [b'\'', ..] if !is_in_word(previous) && !b"&<".contains(&previous) => {
                Some(skip_string(rest, b'\''))
            }
            _ => {
                match byte {
                    b'(' => closers.push(b')'),
                    b'[' => closers.push(b']'),
                    b'{' => closers.push(b'}'),
                    _ if closers.last() == Some(byte) => drop(closers.pop()),
                    _ => {}
                }
                Some(rest)
            }
        };
        let Some(skipped) = skipped else {
            return closers.len() + 1;
        };
        previous = *byte;
        text = skipped;
    }
    closers.len()
}

fn skip_past<'a>(text: &'a [u8], end: &[u8]) -> Option<&'a [u8]> {
    let at = memchr::memmem::find(text, end)?;
    Some(&text[at + end.len()..])
}

/// What follows the closing `quote`. A quote that none closes on its line opens no string.
fn skip_string(text: &[u8], quote: u8) -> &[u8] {
    let mut is_escaped = false;
    for (at, &byte) in text.iter().enumerate() {
        if byte == b'\n' {
            break;
        }
        if byte == quote && !is_escaped {
            return &text[at + 1..];
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    text
}
