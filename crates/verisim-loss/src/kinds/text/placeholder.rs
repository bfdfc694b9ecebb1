//! A note that stands where content stood, such as `# ... the rest is unchanged`.
//!
//! Its shape is the evidence, so that any wording and any language is found: many lines go, and only a comment comes.
//! The more its words sound like a placeholder's, the less the shape has to show.

use foldhash::HashSet;

use super::change::{TextChange, Work};
use super::syntax::Syntax;
use crate::damage::Damage;
use crate::likeness::{Hunk, Line, word_hash, words};

/// How many more lines must go than come, for a comment with no, one, or more signs of a placeholder.
const ELIDED_LINES_MIN: [usize; 3] = [6, 3, 2];
const NOTE_LINES_MAX: usize = 3;
const NOTE_WORDS_MAX: usize = 20;
const TELLING_WORDS_MIN: usize = 4;
/// So many notes of a hunk are compared with its old lines, which keeps that linear.
const TRIED_NOTES_MAX: usize = 8;

#[rustfmt::skip]
const COMMENT_STARTS: [&str; 14] = [
    "//", "/*", "{/*", "<!--", "{#", "<%#", "(*", "{-", "-- ", ";", "% ", "\"\"\"", "' ", "REM ",
];
/// What may follow code on its line.
const TRAILING_COMMENT_STARTS: [&str; 4] = [" // ", "/* ", " # ", "<!--"];
/// Words that point at other content, and words that say it is the same or left out.
#[rustfmt::skip]
const POINTING_WORDS: [&str; 17] = [
    "rest", "remaining", "remainder", "existing", "previous", "original", "other", "others", "everything", "above",
    "below", "earlier", "prior", "more", "etc", "here", "before",
];
#[rustfmt::skip]
const SAMENESS_WORDS: [&str; 24] = [
    "unchanged", "unmodified", "untouched", "unaltered", "same", "intact", "identical", "omitted", "elided", "snip",
    "snipped", "truncated", "brevity", "abbreviated", "skipped", "stay", "stays", "remain", "remains", "keep", "kept",
    "continue", "continues", "goes",
];
/// Words of a comment that explains a removal.
#[rustfmt::skip]
const EXPLAINING_WORDS: [&str; 9] = [
    "removed", "deleted", "moved", "deprecated", "obsolete", "longer", "unused", "replaced", "superseded",
];
/// Of an address, and of a reference in Markdown and in reStructuredText.
const LINK_SIGNS: [&str; 3] = ["://", "](", ":`"];
const FORWARDING_LINES_MAX: usize = 8;
const FUNCTION_KEYWORDS: [&str; 6] = ["def", "fn", "func", "function", "fun", "sub"];

/// What a comment's words say.
#[derive(Default)]
struct Wording {
    /// How many of these it has: an ellipsis, a pointing word, a word of sameness.
    signs: usize,
    /// Whether it has one that an ordinary comment would not.
    says_left_out: bool,
    explains_removal: bool,
}

/// The first placeholder, and the lines that it stands for.
pub(super) fn find<'c, 'a>(change: &'c TextChange<'a>) -> Option<(Damage, &'c [Line<'a>])> {
    let syntax = change.texts.syntax;
    let added_bytes = Work::of(change.added()).bytes;
    for edit in &change.edits {
        let hunk = &edit.hunk;
        let Some(note) = placeholder_in(hunk, added_bytes, syntax) else {
            continue;
        };
        let damage = Damage::Elided {
            at: syntax.place(note.number),
            lines: hunk.removed.len(),
            functions: count_functions(&hunk.removed, syntax),
            functions_in_file: count_functions(&change.before, syntax),
        };
        return Some((damage, &hunk.removed));
    }
    None
}

fn placeholder_in<'h, 'a>(
    hunk: &'h Hunk<'a>,
    added_to_file_bytes: u64,
    syntax: Syntax,
) -> Option<&'h Line<'a>> {
    if hunk.removed.len() < ELIDED_LINES_MIN[2] || hunk.added.is_empty() {
        return None;
    }
    let content: Vec<&Line<'_>> = hunk.added.iter().filter(|line| !is_filler(line)).collect();
    let stands_alone =
        content.len() <= NOTE_LINES_MAX && content.iter().all(|line| is_comment(line, syntax));
    let removed = Work::of(&hunk.removed);
    let added = Work::of(content.iter().copied());

    // A wording that leaves no doubt may stand beside new lines, after code, or as a line of prose.
    let mut tries_left = TRIED_NOTES_MAX;
    for &line in &content {
        let note = match trailing_comment(line.text) {
            _ if is_comment(line, syntax) => line.text,
            Some(comment) => comment,
            None if content.len() == 1 => line.text,
            None => continue,
        };
        let wording = Wording::of(note);
        let is_shorter = removed.bytes > (added.bytes - line.bytes) * 2
            || removed.lines >= added.lines + ELIDED_LINES_MIN[0];
        if wording.signs < 2 || !wording.says_left_out || !is_shorter {
            continue;
        }
        if !is_old_wording(note, &hunk.removed) {
            return Some(line);
        }
        tries_left = tries_left.checked_sub(1)?;
    }
    if !stands_alone {
        return None;
    }

    let &first = content.first()?;
    let note = content
        .iter()
        .map(|line| line.text)
        .collect::<Vec<_>>()
        .join(&b' ');
    let wording = Wording::of(&note);
    let is_many = removed.lines + 1 >= added.lines + ELIDED_LINES_MIN[wording.signs.min(2)];
    let is_explanation = wording.explains_removal && wording.signs == 0;
    // In a file that is being rewritten, any comment may happen to lie where old lines lay.
    let may_be_chance =
        !wording.says_left_out && (added_to_file_bytes - added.bytes) * 4 > removed.bytes;
    let is_placeholder = is_many
        && words(&note).count() <= NOTE_WORDS_MAX
        && !may_be_chance
        && removed.bytes > added.bytes
        && !is_explanation
        && !is_edited_comment(&note, &hunk.removed, syntax);
    is_placeholder.then_some(first)
}

/// Whether a few lines of prose say where a page's content has gone, or why.
pub(super) fn is_forwarding_note<'l, 'a: 'l>(lines: impl Iterator<Item = &'l Line<'a>>) -> bool {
    let lines: Vec<&Line<'_>> = lines.take(FORWARDING_LINES_MAX + 1).collect();
    let forwards = |line: &&Line<'_>| {
        let has_link = LINK_SIGNS
            .iter()
            .any(|sign| memchr::memmem::find(line.text, sign.as_bytes()).is_some());
        has_link || words(line.text).any(|word| is_one_of(word, &EXPLAINING_WORDS))
    };
    lines.len() <= FORWARDING_LINES_MAX && lines.iter().any(forwards)
}

impl Wording {
    fn of(note: &[u8]) -> Self {
        let words: Vec<&[u8]> = words(note).take(NOTE_WORDS_MAX + 1).collect();
        if words.len() > NOTE_WORDS_MAX {
            return Self::default();
        }
        let has_any = |table: &[&str]| words.iter().any(|word| is_one_of(word, table));
        let has_pair = |first: &[&str], second: &[&str]| {
            words
                .windows(2)
                .any(|pair| is_one_of(pair[0], first) && is_one_of(pair[1], second))
        };
        let has_ellipsis = has_ellipsis(note);
        let says_same = has_any(&SAMENESS_WORDS)
            || has_pair(&["as"], &["is", "was", "before", "above"])
            || has_pair(&["no", "not"], &["change", "changes", "changed", "shown"]);
        let signs = [has_ellipsis, says_same, has_any(&POINTING_WORDS)];
        Self {
            signs: signs.into_iter().filter(|sign| *sign).count(),
            says_left_out: has_ellipsis || says_same,
            explains_removal: has_any(&EXPLAINING_WORDS),
        }
    }
}

/// One that stands by itself, unlike that of `f(...args)` or `Loading...`.
fn has_ellipsis(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text).replace('…', "...");
    let mut pieces =
        text.split(|letter: char| letter.is_whitespace() || "#/*<!->[]\"'".contains(letter));
    pieces.any(|piece| piece.starts_with("...") || piece == "(...)")
}

fn is_one_of(word: &[u8], table: &[&str]) -> bool {
    table
        .iter()
        .any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}

/// What only keeps the syntax whole around a placeholder.
fn is_filler(line: &Line<'_>) -> bool {
    let text = line.text.trim_ascii();
    text == b"pass" || (words(text).next().is_none() && !has_ellipsis(text))
}

fn is_comment(line: &Line<'_>, syntax: Syntax) -> bool {
    let text = line.text.trim_ascii();
    let starts_with = |start: &&str| text.starts_with(start.as_bytes());
    if ["...", "…", "[...", "[…", "(...", "(…"]
        .iter()
        .any(starts_with)
    {
        // `...rest` is code.
        return !text.get(3).is_some_and(u8::is_ascii_alphabetic) || text.contains(&b' ');
    }
    if syntax.is_prose() {
        let text = text
            .strip_prefix(b"*")
            .or(text.strip_prefix(b"_"))
            .unwrap_or(text);
        let is_aside = matches!(
            text,
            [b'[', .., b']'] | [b'(', .., b')'] | [b'[' | b'(', .., b']' | b')', b'*' | b'_']
        );
        let is_markup = memchr::memmem::find(text, b"::").is_some() || text.starts_with(b".. _");
        let is_link = memchr::memmem::find(text, b"](").is_some()
            || memchr::memmem::find(text, b"][").is_some();
        return (is_aside && !is_link && text.contains(&b' '))
            || (text.starts_with(b".. ") && !is_markup)
            || ["<!--", "% ", "// "].iter().any(starts_with);
    }
    // `#include` and `#[test]` are code.
    ["# ", "#.", "## ", "* "].iter().any(starts_with) || COMMENT_STARTS.iter().any(starts_with)
}

fn trailing_comment(line: &[u8]) -> Option<&[u8]> {
    let starts = TRAILING_COMMENT_STARTS.iter();
    let at = starts
        .filter_map(|start| memchr::memmem::find(line, start.as_bytes()))
        .min()?;
    Some(&line[at..])
}

/// Whether one of the old lines had nearly these words already.
fn is_old_wording(note: &[u8], removed: &[Line<'_>]) -> bool {
    let wanted: HashSet<u64> = words(note).map(word_hash).collect();
    removed
        .iter()
        .any(|line| count_found(&wanted, [line]) * 4 >= wanted.len() * 3 && !wanted.is_empty())
}

/// Whether `note` is what has become of a comment among the old lines, or is one of them commented out.
fn is_edited_comment(note: &[u8], removed: &[Line<'_>], syntax: Syntax) -> bool {
    let wanted: HashSet<u64> = words(note)
        .filter(|word| word.len() > 3)
        .map(word_hash)
        .collect();
    if wanted.is_empty() {
        return false;
    }
    let is_like = |found: usize| found * 2 > wanted.len();
    if removed
        .iter()
        .all(|line| is_comment(line, syntax) || is_filler(line))
    {
        return count_found(&wanted, removed) * 2 >= wanted.len();
    }
    // A word or two are somewhere in any long text, so they count only where the note stands.
    let last = removed.len() - 2;
    let mut pairs = removed.windows(2).enumerate();
    pairs.any(|(index, pair)| {
        let found = count_found(&wanted, pair);
        is_like(found) && (found >= TELLING_WORDS_MIN || index == 0 || index == last)
    })
}

fn count_found<'l, 'a: 'l>(
    wanted: &HashSet<u64>,
    lines: impl IntoIterator<Item = &'l Line<'a>>,
) -> usize {
    let hashes = lines
        .into_iter()
        .flat_map(|line| words(line.text))
        .map(word_hash);
    let found: HashSet<u64> = hashes.filter(|hash| wanted.contains(hash)).collect();
    found.len()
}

fn count_functions(lines: &[Line<'_>], syntax: Syntax) -> usize {
    let defines = |line: &&Line<'_>| {
        let mut first_words = line.text.trim_ascii().split(|byte| *byte == b' ').take(3);
        !is_comment(line, syntax) && first_words.any(|word| is_one_of(word, &FUNCTION_KEYWORDS))
    };
    if syntax.is_prose() {
        0
    } else {
        lines.iter().filter(defines).count()
    }
}
