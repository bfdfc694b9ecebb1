//! A note that stands where content stood, such as `# ... the rest is unchanged`.
//!
//! Its shape is the evidence, so that any wording and any language is found: many lines go, and only a comment comes.
//! The more its [`Wording`] sounds like a placeholder's, the less the shape has to show.

use std::cell::LazyCell;

use foldhash::{HashMap, HashSet};

use super::change::{TextChange, Work};
use super::comments::{Comments, is_comment, trailing_comment};
use super::syntax::Syntax;
use super::wording::{Wording, has_ellipsis, is_bare_placeholder, is_one_of};
use crate::damage::Damage;
use crate::likeness::{Hunk, Line, word_hash, words};

/// One line that gives way to a comment was edited.
const ELIDED_LINES_MIN: usize = 2;
/// So many lines go for a note that is likely a placeholder, and so many for one that may be.
const SOME_LINES: usize = 3;
const MANY_LINES: usize = 6;
/// One body that is shorter may give way to a sentence about it.
const BODY_LINES_MAX: usize = 12;
/// A longer comment is a placeholder only if its words say so.
const NOTE_LINES_MAX: usize = 3;
const NOTE_WORDS_MAX: usize = 20;
/// The same comment in so many places is no explanation of any.
const STUBS_MIN: usize = 3;
const TELLING_WORDS_MIN: usize = 4;
/// So many notes of a hunk are compared with its old lines, which keeps that linear.
const TRIED_NOTES_MAX: usize = 8;
const FUNCTION_KEYWORDS: [&str; 6] = ["def", "fn", "func", "function", "fun", "sub"];

/// A hunk that may have a placeholder.
struct Candidate<'h, 'a> {
    removed: &'h [Line<'a>],
    /// The added lines, but for those that only keep the syntax whole.
    added: Vec<&'h Line<'a>>,
}

/// The first placeholder, and the lines that it stands for.
pub(super) fn find<'c, 'a>(change: &'c TextChange<'a>) -> Option<(Damage, Vec<&'c Line<'a>>)> {
    let syntax = change.texts.syntax;
    let added_bytes = Work::of(change.added()).bytes;
    let old_comments = LazyCell::new(|| Comments::of(&change.before, syntax));
    let new_comments = LazyCell::new(|| Comments::of(&change.after, syntax));
    let mut lone_comments = Vec::new();
    for place in change
        .edits
        .iter()
        .filter_map(|edit| Candidate::of(&edit.hunk))
    {
        let mut note = place.telling_note(syntax);
        let is_shorter = place.removed.len() > place.added.len();
        if note.is_none() && is_shorter && place.added.iter().all(|line| new_comments.include(line))
        {
            // Where only comments go, they are being tidied.
            let is_comment = |line| old_comments.include(line) || is_filler(line);
            if place.removed.iter().all(is_comment) {
                continue;
            }
            if !place.is_elided_by_its_comment(added_bytes) {
                lone_comments.push(place);
                continue;
            }
            note = Some(place.added[0]);
        }
        let Some(note) = note else {
            continue;
        };
        let functions = |lines| {
            if syntax.is_prose() {
                0
            } else {
                count_functions(lines)
            }
        };
        let damage = Damage::Elided {
            at: syntax.place(note.number),
            lines: place.removed.len(),
            functions: functions(place.removed),
            functions_in_file: functions(&change.before),
        };
        return Some((damage, place.removed.iter().collect()));
    }
    find_stubs(&lone_comments, syntax)
}

/// Bodies that are each too short to show anything, and all become the same comment.
fn find_stubs<'h, 'a>(
    places: &[Candidate<'h, 'a>],
    syntax: Syntax,
) -> Option<(Damage, Vec<&'h Line<'a>>)> {
    let mut counts: HashMap<u64, usize> = HashMap::default();
    for place in places {
        *counts.entry(place.added[0].hash).or_default() += 1;
    }
    let mut notes = places.iter().map(|place| place.added[0]);
    let note = notes.find(|note| {
        counts[&note.hash] >= STUBS_MIN && Wording::of(note.text) != Wording::Explanation
    })?;
    let stubs = places
        .iter()
        .filter(|place| place.added[0].hash == note.hash);
    let lines: Vec<&Line<'_>> = stubs.flat_map(|place| place.removed).collect();
    let damage = Damage::Stubbed {
        at: syntax.place(note.number),
        lines: lines.len(),
        places: counts[&note.hash],
    };
    (lines.len() > BODY_LINES_MAX).then_some((damage, lines))
}

impl<'h, 'a> Candidate<'h, 'a> {
    fn of(hunk: &'h Hunk<'a>) -> Option<Self> {
        if hunk.removed.len() < ELIDED_LINES_MIN {
            return None;
        }
        let added: Vec<_> = hunk.added.iter().filter(|line| !is_filler(line)).collect();
        let removed = &hunk.removed;
        (!added.is_empty()).then_some(Self { removed, added })
    }

    /// A wording that leaves little doubt may stand beside new lines, after code, or as a line of prose.
    fn telling_note(&self, syntax: Syntax) -> Option<&'h Line<'a>> {
        let removed = Work::of(self.removed);
        let added = Work::of(self.added.iter().copied());
        let many_go = removed.lines >= added.lines + MANY_LINES;
        // Beside new code, a comment may be about that, if it is a shorter form of one body.
        let is_more_than_a_body = LazyCell::new(|| {
            removed.lines >= added.lines + BODY_LINES_MAX || count_functions(self.removed) > 1
        });
        let may_be_refactored = || added.lines > 1 && !*is_more_than_a_body;
        let mut tries_left = TRIED_NOTES_MAX;
        for &line in &self.added {
            let most_goes = removed.bytes > (added.bytes - line.bytes) * 2;
            if !most_goes && !many_go {
                continue;
            }
            let (note, least) = match trailing_comment(line.text) {
                _ if is_comment(line.text, syntax) || is_bare_placeholder(line.text) => {
                    (line.text, Wording::Likely)
                }
                Some(comment) => (comment, Wording::Plain),
                None if added.lines == 1 => (line.text, Wording::Plain),
                None => continue,
            };
            let wording = Wording::of(note);
            let is_enough = wording == Wording::Plain
                || (wording >= least && most_goes && many_go && !may_be_refactored());
            if !is_enough {
                continue;
            }
            if !is_old_wording(note, self.removed) {
                return Some(line);
            }
            tries_left = tries_left.checked_sub(1)?;
        }
        None
    }

    /// For a place where nothing comes but a comment.
    fn is_elided_by_its_comment(&self, added_to_file_bytes: u64) -> bool {
        let removed = Work::of(self.removed);
        let added = Work::of(self.added.iter().copied());
        let lines: Vec<&[u8]> = self.added.iter().map(|line| line.text).collect();
        let note = lines.join(&b' ');
        let wording = match note.trim_ascii() {
            // In Python that is a body like any other.
            b"..." => Wording::Ordinary,
            note => Wording::of(note),
        };

        let is_short = added.lines <= NOTE_LINES_MAX && words(&note).count() <= NOTE_WORDS_MAX;
        let lines_min = match wording {
            Wording::Plain | Wording::Likely if is_short => SOME_LINES,
            Wording::Plain | Wording::Likely => MANY_LINES,
            Wording::Explanation => return false,
            _ if !is_short => return false,
            // In a file that is being rewritten, any comment may happen to lie where old lines lay.
            _ if (added_to_file_bytes - added.bytes) * 4 > removed.bytes => return false,
            Wording::Ordinary if is_sentence(&note) && count_functions(self.removed) <= 1 => {
                BODY_LINES_MAX
            }
            Wording::Hint | Wording::Ordinary => MANY_LINES,
        };
        removed.lines + 1 >= added.lines + lines_min
            && removed.bytes > added.bytes
            && !is_edited_comment(&note, self.removed)
    }
}

/// Placeholders tend to be fragments.
fn is_sentence(note: &[u8]) -> bool {
    let text = String::from_utf8_lossy(note);
    let text = text.trim_end_matches([' ', '*', '/', '"', '-', '>']);
    text.ends_with(['.', '。']) && !text.ends_with("..")
}

/// What only keeps the syntax whole around a placeholder.
fn is_filler(line: &Line<'_>) -> bool {
    let text = line.text.trim_ascii();
    matches!(text, b"pass" | b"=begin" | b"=end")
        || (words(text).next().is_none() && !has_ellipsis(text))
}

/// Whether one of the old lines had nearly these words already.
fn is_old_wording(note: &[u8], removed: &[Line<'_>]) -> bool {
    let wanted: HashSet<u64> = words(note).map(word_hash).collect();
    removed
        .iter()
        .any(|line| count_found(&wanted, [line]) * 4 >= wanted.len() * 3 && !wanted.is_empty())
}

/// Whether `note` is what has become of a comment among the old lines, or is one of them commented out.
fn is_edited_comment(note: &[u8], removed: &[Line<'_>]) -> bool {
    let wanted: HashSet<u64> = words(note)
        .filter(|word| word.len() > 3)
        .map(word_hash)
        .collect();
    if wanted.is_empty() {
        return false;
    }
    let is_like = |found: usize| found * 2 > wanted.len();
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

fn count_functions(lines: &[Line<'_>]) -> usize {
    let defines = |line: &&Line<'_>| {
        let mut first_words = line.text.trim_ascii().split(|byte| *byte == b' ').take(3);
        first_words.any(|word| is_one_of(word, &FUNCTION_KEYWORDS))
            && !is_comment(line.text, Syntax::Code)
    };
    lines.iter().filter(defines).count()
}
