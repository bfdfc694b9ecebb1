//! Whether the lines that go are followed by others that carry on their work.

use foldhash::{HashMap, HashSet};

use super::change::{EditedPlace, TextChange, Work};
use crate::likeness::{Line, are_rewritten, word_hash, words};

/// Shorter words are in any text.
const TELLING_BYTES_MIN: usize = 3;
/// Up to this many lines are tried for a change of their numbers alone.
const RENUMBERED_LINES_MAX: usize = 3;
/// Lines that have fewer distinct words than one in so many are records, whose content is their numbers.
const LINES_PER_WORD_MAX: usize = 4;

/// For each of the change's edits, whether its lines have successors: about as much comes in their place, or their
/// phrases come elsewhere in the file.
pub(super) fn find(change: &TextChange<'_>) -> Vec<bool> {
    let mut are_followed: Vec<bool> = change.edits.iter().map(is_replaced).collect();
    if are_followed.iter().all(|is_followed| *is_followed) {
        return are_followed;
    }

    let mut new_phrases: HashMap<u64, u32> = HashMap::default();
    for edit in &change.edits {
        for phrase in phrases(&edit.new) {
            *new_phrases.entry(phrase).or_default() += 1;
        }
    }
    for (edit, is_followed) in change.edits.iter().zip(&mut are_followed) {
        if *is_followed || new_phrases.is_empty() {
            continue;
        }
        let phrases = phrases(&edit.unsaved);
        let mut found = 0;
        for phrase in &phrases {
            if let Some(count @ 1..) = new_phrases.get_mut(phrase) {
                *count -= 1;
                found += 1;
            }
        }
        *is_followed = found > 0 && found * 2 >= phrases.len();
    }
    are_followed
}

/// Whether the missing lines are edited one by one, by hand or by the same few replacements.
pub(super) fn are_edited_in_place(change: &TextChange<'_>) -> bool {
    let missing: Vec<&[u8]> = change.missing().map(|line| line.text).collect();
    let new: Vec<&[u8]> = change.new_lines().map(|line| line.text).collect();
    if missing.len() <= RENUMBERED_LINES_MAX && missing.iter().map(shape).eq(new.iter().map(shape))
    {
        return true;
    }
    are_rewritten(&missing, &new)
}

/// How many in a hundred of the distinct words of the missing lines are in the new version.
pub(super) fn shared_words_percent(change: &TextChange<'_>) -> usize {
    let all = || change.missing().flat_map(|line| words(line.text));
    let is_name =
        |word: &&[u8]| word.len() >= TELLING_BYTES_MIN && !word.iter().any(u8::is_ascii_digit);
    let mut wanted: HashSet<u64> = all().filter(is_name).map(word_hash).collect();
    if wanted.len() * LINES_PER_WORD_MAX < change.missing().count() || wanted.is_empty() {
        wanted.extend(all().map(word_hash));
    }
    let count = wanted.len();
    for word in change.after.iter().flat_map(|line| words(line.text)) {
        wanted.remove(&word_hash(word));
    }
    ((count - wanted.len()) * 100)
        .checked_div(count)
        .unwrap_or(0)
}

fn is_replaced(edit: &EditedPlace<'_>) -> bool {
    let old = Work::of(&edit.unsaved);
    let new = Work::of(&edit.new);
    new.bytes * 2 >= old.bytes || (new.lines >= old.lines && new.bytes * 4 >= old.bytes)
}

/// The hash of each run of three words.
fn phrases(lines: &[Line<'_>]) -> Vec<u64> {
    let hashes: Vec<u64> = lines
        .iter()
        .flat_map(|line| words(line.text))
        .map(word_hash)
        .collect();
    let join = |run: &[u64]| run[0] ^ run[1].rotate_left(21) ^ run[2].rotate_left(42);
    hashes.windows(3).map(join).collect()
}

/// The words of a line, with nothing for each number or checksum.
fn shape<'a>(line: &&'a [u8]) -> Vec<&'a [u8]> {
    let is_number = |word: &[u8]| word.iter().any(u8::is_ascii_digit);
    words(line)
        .map(|word| if is_number(word) { &[] } else { word })
        .collect()
}
