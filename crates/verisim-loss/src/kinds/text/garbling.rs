//! Letters that were read or written in the wrong encoding.
//!
//! Each word outside ASCII that goes is spoiled in every known way, and looked for among the words that come.

use encoding_rs::{
    BIG5, EUC_KR, Encoding, GB18030, IBM866, KOI8_R, MACINTOSH, SHIFT_JIS, WINDOWS_1250,
    WINDOWS_1251, WINDOWS_1252,
};
use foldhash::{HashMap, HashSet};
use memchr::memmem;

use super::change::TextChange;
use crate::damage::{Damage, Garbling};
use crate::likeness::{Line, is_in_word};

const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();
/// So many distinct words stand for all that go.
const TRIED_WORDS_MAX: usize = 64;
/// Fewer lines may lose a letter by hand.
const SHORTENED_LINES_MIN: usize = 3;
/// In most encodings of one byte, signs come before this and letters after.
const OLDER_LETTERS_START: u8 = 0xc0;

/// The defaults in which systems read UTF-8 by mistake.
#[rustfmt::skip]
static SYSTEM_ENCODINGS: [&Encoding; 10] = [
    WINDOWS_1252, WINDOWS_1250, WINDOWS_1251, MACINTOSH, IBM866, KOI8_R, SHIFT_JIS, GB18030, BIG5, EUC_KR,
];

/// The words that come, each with the first line that has it.
type NewWords = HashMap<Vec<u8>, usize>;

pub(super) fn find(change: &TextChange<'_>) -> Option<Damage> {
    if change.removed().all(|line| line.text.is_ascii()) {
        return None;
    }
    let (number, into) = replacement_characters(change)
        .or_else(|| spoiled_words(change))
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
    str::from_utf8(word).ok()?;
    let as_others = SYSTEM_ENCODINGS
        .iter()
        .map(|each| each.decode_without_bom_handling(word).0);
    let mut readings = as_others.chain([encoding_rs::mem::decode_latin1(word)]);
    readings.find_map(|read| {
        new_words
            .get(&with_single_marks(read.as_bytes().into()))
            .copied()
    })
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
