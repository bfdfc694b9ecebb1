//! Letters that were read or written in the wrong encoding.
//!
//! Each word outside ASCII that goes is spoiled in every known way, and looked for among the words that come.

use foldhash::{HashMap, HashSet};
use memchr::memmem;

use super::change::TextChange;
use super::misreadings::misreadings;
use crate::damage::{Damage, Garbling};
use crate::likeness::{Line, is_in_word};

const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();
/// So many distinct words stand for all that go.
const TRIED_WORDS_MAX: usize = 64;
/// So much of the old lines stands for all of them.
const TRIED_BYTES_MAX: usize = 2048;
/// Fewer pairs of letters may be in a misreading by chance.
const MISREAD_PAIRS_MIN: usize = 2;
/// Fewer lines may lose a letter by hand.
const SHORTENED_LINES_MIN: usize = 3;
/// In most encodings of one byte, signs come before this and letters after.
const OLDER_LETTERS_START: u8 = 0xc0;

/// The words that come, each with the first line that has it.
type NewWords = HashMap<Vec<u8>, usize>;

pub(super) fn find(change: &TextChange<'_>) -> Option<Damage> {
    if change.removed().all(|line| line.text.is_ascii()) {
        return None;
    }
    let (number, into) = replacement_characters(change)
        .or_else(|| spoiled_words(change))
        .or_else(|| misread_letters(change))
        .or_else(|| letters_left_out(change))?;
    Some(Damage::Garbled {
        at: change.texts.syntax.place(number),
        into,
    })
}

/// The damage when the whole text was converted from the wrong encoding.
pub(super) fn misread(change: &TextChange<'_>) -> Damage {
    let first = change.after.iter().find(|line| !line.text.is_ascii());
    let number = first.map_or(1, |line| line.number);
    Damage::Garbled {
        at: change.texts.syntax.place(number),
        into: Garbling::Mojibake,
    }
}

/// More of them come than go, while other letters get fewer.
fn replacement_characters(change: &TextChange<'_>) -> Option<(usize, Garbling)> {
    let marks = |line: &Line<'_>| memmem::find_iter(line.text, REPLACEMENT).count();
    let other_bytes = |line: &Line<'_>| {
        let outside_ascii = line.text.iter().filter(|byte| !byte.is_ascii()).count();
        outside_ascii - marks(line) * REPLACEMENT.len()
    };
    let first = change.added().find(|line| marks(line) > 0)?;
    let more_marks = change.added().map(marks).sum::<usize>() > change.removed().map(marks).sum();
    let fewer_letters =
        change.added().map(other_bytes).sum::<usize>() < change.removed().map(other_bytes).sum();
    (more_marks && fewer_letters).then_some((first.number, Garbling::ReplacementCharacters))
}

fn spoiled_words(change: &TextChange<'_>) -> Option<(usize, Garbling)> {
    let old_words: HashSet<&[u8]> = change
        .removed()
        .flat_map(|line| words_of(line.text))
        .collect();
    let mut staying = HashSet::default();
    let mut new_words = NewWords::default();
    for line in change.added() {
        for word in words_of(line.text) {
            if old_words.contains(word) {
                staying.insert(word);
            } else {
                new_words
                    .entry(with_single_marks(word.to_vec()))
                    .or_insert(line.number);
            }
        }
    }
    let mut going = Vec::new();
    for word in change.removed().flat_map(|line| words_of(line.text)) {
        if going.len() < TRIED_WORDS_MAX && !word.is_ascii() && staying.insert(word) {
            going.push(word);
        }
    }

    // Nobody writes mojibake by chance, so one word shows it.
    if let Some(first) = going
        .iter()
        .filter_map(|word| find_misread(word, &new_words))
        .min()
    {
        return Some((first, Garbling::Mojibake));
    }
    let with_marks = |word: &&[u8]| {
        let spoiled = word
            .iter()
            .map(|&byte| if byte.is_ascii() { byte } else { b'?' });
        new_words
            .get(&with_single_marks(spoiled.collect()))
            .copied()
    };
    let lines: Vec<usize> = going.iter().filter_map(with_marks).collect();
    // One word that is nothing but marks may be an operator, unless they are many.
    let has_many_marks = |line: &Line<'_>| memmem::find(line.text, b"???").is_some();
    let is_telling = lines.len() > 1
        || change.added().any(has_many_marks)
        || going.iter().all(|word| has_ascii_letter(word));
    let first = lines
        .iter()
        .min()
        .filter(|_| is_telling && lines.len() * 2 >= going.len())?;
    Some((*first, Garbling::QuestionMarks))
}

/// The line in which `word` turns up as another encoding reads its UTF-8.
fn find_misread(word: &[u8], new_words: &NewWords) -> Option<usize> {
    misreadings(str::from_utf8(word).ok()?).find_map(|read| {
        let spoiled = with_single_marks(read.into_bytes());
        new_words.get(&spoiled).copied()
    })
}

/// Many pairs of letters in some misreading of the old lines are in the new ones. This finds what whole words do not:
/// decoders differ in what they make of a byte that does not fit, and may swallow the space after it.
fn misread_letters(change: &TextChange<'_>) -> Option<(usize, Garbling)> {
    let mut old = String::new();
    for line in change.removed().filter(|line| !line.text.is_ascii()) {
        if old.len() < TRIED_BYTES_MAX {
            old += &String::from_utf8_lossy(&line.text[..line.text.len().min(TRIED_BYTES_MAX)]);
            old.push('\n');
        }
    }
    let mut new_pairs = HashMap::default();
    for line in change.added().filter(|line| !line.text.is_ascii()) {
        for pair in letter_pairs(&String::from_utf8_lossy(line.text)) {
            new_pairs.entry(pair).or_insert(line.number);
        }
    }
    for pair in letter_pairs(&old) {
        new_pairs.remove(&pair);
    }
    if new_pairs.len() < MISREAD_PAIRS_MIN {
        return None;
    }
    misreadings(&old).find_map(|read| {
        let expected: HashSet<[char; 2]> = letter_pairs(&read).collect();
        let lines: Vec<usize> = expected
            .iter()
            .filter_map(|pair| new_pairs.get(pair).copied())
            .collect();
        // After such a byte, two decoders may be out of step for the rest of the run.
        let one_in = if lines.len() >= MISREAD_PAIRS_MIN * 2 {
            8
        } else {
            3
        };
        let is_evidence =
            lines.len() >= MISREAD_PAIRS_MIN && lines.len() * one_in >= expected.len();
        let first = lines.into_iter().min().filter(|_| is_evidence)?;
        Some((first, Garbling::Mojibake))
    })
}

/// Each two neighbours outside ASCII.
fn letter_pairs(text: &str) -> impl Iterator<Item = [char; 2]> {
    let is_letter = |letter: &char| !letter.is_ascii() && *letter != char::REPLACEMENT_CHARACTER;
    let pairs = text
        .chars()
        .zip(text.chars().skip(1))
        .map(<[char; 2]>::from);
    pairs.filter(move |pair| pair.iter().all(is_letter))
}

/// Most lines with such letters come back the same but for those. Signs and emoji may go.
fn letters_left_out(change: &TextChange<'_>) -> Option<(usize, Garbling)> {
    let has_letters = |line: &&Line<'_>| match str::from_utf8(line.text) {
        Ok(text) => text
            .chars()
            .any(|letter| !letter.is_ascii() && letter.is_alphabetic()),
        Err(_) => line.text.iter().any(|byte| *byte >= OLDER_LETTERS_START),
    };
    let new_lines: HashMap<&[u8], usize> = change
        .added()
        .map(|line| (line.text.trim_ascii(), line.number))
        .collect();
    let mut going = 0;
    let mut found = Vec::new();
    for line in change.removed().filter(has_letters) {
        let plain: Vec<u8> = line.text.iter().copied().filter(u8::is_ascii).collect();
        going += 1;
        found.extend(new_lines.get(plain.trim_ascii()));
    }
    let is_evidence = found.len() >= SHORTENED_LINES_MIN && found.len() * 2 >= going;
    let first = found.into_iter().min().filter(|_| is_evidence)?;
    Some((first, Garbling::Nothing))
}

/// A question mark counts as a letter, since it may have been one.
fn words_of(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = line.split(|byte| !is_in_word(*byte) && *byte != b'?');
    words.filter(|word| !word.is_empty())
}

/// Some tools write one mark for each letter, and some for each byte.
fn with_single_marks(mut word: Vec<u8>) -> Vec<u8> {
    word.dedup_by(|a, b| *a == b'?' && *b == b'?');
    word
}

fn has_ascii_letter(word: &[u8]) -> bool {
    word.iter().any(u8::is_ascii_alphabetic)
}
