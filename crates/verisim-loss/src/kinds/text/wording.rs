//! How much a note sounds like "the rest is unchanged".
//!
//! Words such as "same" and "other" are in any comment. They count only if the note has no subject of its own.

use memchr::memmem;

use super::comments::is_aside;
use crate::likeness::{Line, words};

/// A longer note explains something, unless its place shows otherwise.
const SHORT_WORDS_MAX: usize = 20;
const TERSE_WORDS_MAX: usize = 3;
const WORDS_MAX: usize = 60;

/// Words that point at other content.
#[rustfmt::skip]
const POINTING_WORDS: [&str; 24] = [
    "rest", "remaining", "remainder", "existing", "previous", "original", "other", "others", "everything", "above",
    "below", "earlier", "prior", "more", "etc", "here", "before", "similar", "resto", "reste", "autres", "andere",
    "otros", "demais",
];
const SAMENESS_WORDS: [&str; 13] = [
    "same",
    "intact",
    "identical",
    "skipped",
    "stay",
    "stays",
    "remain",
    "remains",
    "keep",
    "kept",
    "continue",
    "continues",
    "goes",
];
/// Words that say it is left out, and that an ordinary comment hardly has.
#[rustfmt::skip]
const OMISSION_WORDS: [&str; 12] = [
    "unchanged", "unmodified", "untouched", "unaltered", "omitted", "elided", "snip", "snipped", "truncated", "brevity",
    "abbreviated", "gehabt",
];
#[rustfmt::skip]
const OMISSION_PAIRS: [(&[&str], &[&str]); 4] = [
    (&["as"], &["is", "was", "were", "before"]),
    (&["no", "not"], &["change", "changes", "changed", "shown", "repeated"]),
    (&["save"], &["space", "tokens"]),
    (&["left"], &["out"]),
];
/// The same two kinds as longer phrases, and in languages whose words have many endings, or no spaces between them.
const POINTING_PARTS: [&str; 6] = ["其余", "其他", "以下", "残り", "나머지", "стальн"];
#[rustfmt::skip]
const OMISSION_PARTS: [&str; 12] = [
    "as it was", "as they were",
    "省略", "不变", "不變", "変更なし", "생략", "без изменений", "unverändert", "inchang", "sin cambios", "inalterad",
];
/// Words that give a note no subject.
#[rustfmt::skip]
const EMPTY_WORDS: [&str; 57] = [
    "a", "all", "and", "are", "as", "be", "else", "for", "from", "in", "is", "it", "of", "on", "so", "the", "they", "this",
    "to", "was", "were", "your", "no", "not", "change", "changes", "follow", "follows", "code", "file", "page", "document",
    "chapter", "content", "contents", "text", "output", "line", "lines", "part", "parts", "section", "sections", "function",
    "functions", "method", "methods", "helpers", "class", "classes", "implementation", "logic", "imports", "tests", "tables",
    "styles", "definitions",
];
/// Words of a comment that explains a removal.
#[rustfmt::skip]
const EXPLAINING_WORDS: [&str; 9] = [
    "removed", "deleted", "moved", "deprecated", "obsolete", "longer", "unused", "replaced", "superseded",
];
/// Of an address, and of a reference in Markdown and in reStructuredText.
const LINK_SIGNS: [&str; 3] = ["://", "](", ":`"];
const FORWARDING_LINES_MAX: usize = 8;

/// From the least to the most like a placeholder's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wording {
    /// It says why something went.
    Explanation,
    Ordinary,
    /// It has a subject of its own, and some of a placeholder's words.
    Hint,
    /// An ordinary comment hardly sounds as `// ...` and `# other helpers` do.
    Likely,
    /// None sounds as `// ... existing routes ...` does.
    Plain,
}

impl Wording {
    pub(super) fn of(note: &[u8]) -> Self {
        let words: Vec<&[u8]> = words(note).take(WORDS_MAX + 1).collect();
        if words.len() > WORDS_MAX {
            return Self::Ordinary;
        }
        let has_word = |table: &[&str]| words.iter().any(|word| is_one_of(word, table));
        let has_pair = |(first, second): &(&[&str], &[&str])| {
            let mut pairs = words.windows(2);
            pairs.any(|pair| is_one_of(pair[0], first) && is_one_of(pair[1], second))
        };
        let has_ellipsis = has_ellipsis(note);
        let says_omitted = has_word(&OMISSION_WORDS)
            || OMISSION_PAIRS.iter().any(has_pair)
            || has_part(note, &OMISSION_PARTS);
        let says_same = says_omitted || has_word(&SAMENESS_WORDS);
        let points = has_word(&POINTING_WORDS) || has_part(note, &POINTING_PARTS);

        let signs = usize::from(has_ellipsis) + usize::from(says_same) + usize::from(points);
        let is_short = words.len() <= SHORT_WORDS_MAX;
        // "Long names are truncated" is about the program. A remark on the text itself is terse, or set apart.
        let is_about_the_text = has_no_subject(note)
            || (says_omitted && (words.len() <= TERSE_WORDS_MAX || is_aside(note)))
            || starts_with_ellipsis(note);
        match signs {
            2.. if is_short && (is_about_the_text || has_ellipsis) => Self::Plain,
            1.. if is_short && says_omitted && is_aside(note) => Self::Plain,
            1.. if is_short && is_about_the_text => Self::Likely,
            2.. if says_omitted || has_ellipsis => Self::Likely,
            0 if has_word(&EXPLAINING_WORDS) => Self::Explanation,
            0 => Self::Ordinary,
            _ => Self::Hint,
        }
    }
}

/// Whether a line is a placeholder though it is in no comment, as `<rest of file>` and `-- snip --` are.
pub(super) fn is_bare_placeholder(line: &[u8]) -> bool {
    let text = line.trim_ascii();
    let ends_as_code = text.last().is_some_and(|last| b":;,{(".contains(last));
    let is_heading_or_item = matches!(
        text,
        [b'#' | b'-' | b'*' | b'+', b' ', ..] | [b'#', b'#', ..] | [b'0'..=b'9', ..]
    );
    let is_phrase = text.contains(&b' ') || text.starts_with(b"(");
    if !is_phrase || ends_as_code || text.contains(&b'=') {
        return false;
    }
    // "Other changes" is an ordinary heading.
    let least = if is_heading_or_item {
        Wording::Plain
    } else {
        Wording::Likely
    };
    has_no_subject(text) && Wording::of(text) >= least
}

/// Whether a few lines of prose say where a page's content has gone, or why.
pub(super) fn is_forwarding_note<'l, 'a: 'l>(lines: impl Iterator<Item = &'l Line<'a>>) -> bool {
    let lines: Vec<&Line<'_>> = lines.take(FORWARDING_LINES_MAX + 1).collect();
    let forwards = |line: &&Line<'_>| {
        has_part(line.text, &LINK_SIGNS)
            || words(line.text).any(|word| is_one_of(word, &EXPLAINING_WORDS))
    };
    lines.len() <= FORWARDING_LINES_MAX && lines.iter().any(forwards)
}

/// One that stands by itself, unlike that of `f(...args)` or `Loading...`.
pub(super) fn has_ellipsis(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text).replace('…', "...");
    let mut pieces =
        text.split(|letter: char| letter.is_whitespace() || "#/*<!->[]\"'".contains(letter));
    pieces.any(|piece| piece.starts_with("...") || piece == "(...)")
}

pub(super) fn is_one_of(word: &[u8], table: &[&str]) -> bool {
    table
        .iter()
        .any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}

fn starts_with_ellipsis(note: &[u8]) -> bool {
    let first_word = note.iter().position(u8::is_ascii_alphanumeric);
    has_ellipsis(&note[..first_word.unwrap_or(note.len())])
}

fn has_no_subject(note: &[u8]) -> bool {
    let tables: [&[&str]; 5] = [
        &EMPTY_WORDS,
        &POINTING_WORDS,
        &SAMENESS_WORDS,
        &OMISSION_WORDS,
        &["…"],
    ];
    words(note).all(|word| {
        word.iter().all(u8::is_ascii_digit) || tables.iter().any(|table| is_one_of(word, table))
    })
}

fn has_part(text: &[u8], table: &[&str]) -> bool {
    table
        .iter()
        .any(|part| memmem::find(text, part.as_bytes()).is_some())
}
