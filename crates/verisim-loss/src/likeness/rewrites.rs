//! Tells lines that were rewritten from lines that were lost, by pairing each with what took its place.

use std::collections::HashMap;

use super::words::is_in_word;

/// Up to this many lines may each change in a way of their own. More than that are other data.
const HAND_EDITS_MAX: usize = 3;
/// How many new lines are tried as the successor of a line that was edited by hand.
const HAND_EDIT_CANDIDATES_MAX: usize = 1000;
/// The same for a systematic change, which keeps the order of the lines.
const SYSTEMATIC_CANDIDATES_MAX: usize = 4;
/// A replacement is systematic if it is made this often, and in a quarter of the lines.
const REPEATS_MIN: usize = 3;
/// A longer line is a record or a document, even if it starts with a key.
const SETTING_BYTES_MAX: usize = 400;

/// A word, or any other sign by itself. It is never empty.
type Token<'a> = &'a [u8];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Replacement<'a> {
    removed: &'a [Token<'a>],
    inserted: &'a [Token<'a>],
}

/// An old line, and what turns it into a new one.
struct Rewrite<'a> {
    old: &'a [Token<'a>],
    replacements: Vec<Replacement<'a>>,
}

/// Whether the `missing` lines live on among the `added` ones. That is never true of no lines.
pub(crate) fn are_rewritten(missing: &[&[u8]], added: &[&[u8]]) -> bool {
    if missing.is_empty() {
        return false;
    }
    let missing: Vec<_> = missing.iter().map(|line| tokens(line)).collect();
    let added: Vec<_> = added.iter().map(|line| tokens(line)).collect();
    are_edited_by_hand(&missing, &added) || are_changed_systematically(&missing, &added)
}

fn are_edited_by_hand(missing: &[Vec<Token<'_>>], added: &[Vec<Token<'_>>]) -> bool {
    if missing.len() > HAND_EDITS_MAX {
        return false;
    }
    missing.iter().all(|old| {
        let mut candidates = added.iter().take(HAND_EDIT_CANDIDATES_MAX);
        candidates.any(|new| sets_same_key(old, new) || Rewrite::between(old, new).is_small())
    })
}

fn sets_same_key(old: &[Token<'_>], new: &[Token<'_>]) -> bool {
    let Some(separator) = old.iter().position(|token| matches!(*token, b"=" | b":")) else {
        return false;
    };
    let is_setting = separator > 0 && old[0] != b"{" && length(old) <= SETTING_BYTES_MAX;
    let key = &old[..=separator];
    is_setting && new.starts_with(key) && new.len() > key.len()
}

/// Whether the same few replacements, as in a renaming, account for most lines.
fn are_changed_systematically(missing: &[Vec<Token<'_>>], added: &[Vec<Token<'_>>]) -> bool {
    let rewrites = pair_in_order(missing, added);

    let mut repeats: HashMap<Replacement<'_>, usize> = HashMap::new();
    for replacement in rewrites.iter().flat_map(|rewrite| &rewrite.replacements) {
        *repeats.entry(*replacement).or_default() += 1;
    }
    let repeats_min = REPEATS_MIN.max(missing.len() / 4);
    let is_common = |replacement: &Replacement<'_>| {
        replacement.removed.is_empty() || repeats[replacement] >= repeats_min
    };

    let explained = rewrites
        .iter()
        .filter(|rewrite| rewrite.replacements.iter().all(is_common))
        .filter(|rewrite| !rewrite.is_other_data());
    explained.count() * 2 > missing.len()
}

/// Pairs each old line with the closest of the next few new lines, if that has anything in common with it.
fn pair_in_order<'a>(
    missing: &'a [Vec<Token<'a>>],
    mut added: &'a [Vec<Token<'a>>],
) -> Vec<Rewrite<'a>> {
    let mut rewrites = Vec::new();
    for old in missing {
        let closest = added
            .iter()
            .take(SYSTEMATIC_CANDIDATES_MAX)
            .map(|new| Rewrite::between(old, new))
            .enumerate()
            .min_by_key(|(_, rewrite)| rewrite.removed_bytes());
        let Some((index, rewrite)) = closest else {
            break;
        };
        if rewrite.removed_bytes() < length(old) {
            added = &added[index + 1..];
            rewrites.push(rewrite);
        }
    }
    rewrites
}

impl<'a> Rewrite<'a> {
    /// Compares token by token if the lines have the same shape. Otherwise all between their common start and
    /// their common end is one replacement.
    fn between(old: &'a [Token<'a>], new: &'a [Token<'a>]) -> Self {
        let mut replacements = Vec::new();
        if old.len() == new.len() {
            for (removed, inserted) in old.chunks(1).zip(new.chunks(1)) {
                if removed != inserted {
                    replacements.push(Replacement { removed, inserted });
                }
            }
        } else {
            let start = common_count(old.iter(), new.iter());
            let end = common_count(old[start..].iter().rev(), new[start..].iter().rev());
            replacements.push(Replacement {
                removed: &old[start..old.len() - end],
                inserted: &new[start..new.len() - end],
            });
        }
        Self { old, replacements }
    }

    fn removed_bytes(&self) -> usize {
        let replacements = self.replacements.iter();
        replacements.map(|each| length(each.removed)).sum()
    }

    fn inserted_bytes(&self) -> usize {
        let replacements = self.replacements.iter();
        replacements.map(|each| length(each.inserted)).sum()
    }

    /// Half of the line may go, or two thirds if something of some length takes their place.
    fn is_small(&self) -> bool {
        let line = length(self.old);
        let removed = self.removed_bytes();
        removed * 2 <= line || (removed * 3 <= line * 2 && self.inserted_bytes() * 2 >= removed)
    }

    /// Where only numbers change in a row of numbers, it is other data of the same shape.
    fn is_other_data(&self) -> bool {
        let is_name = |token: &Token<'_>| token.len() > 1 && token.iter().copied().any(is_letter);
        let mut removed = self.replacements.iter().flat_map(|each| each.removed);
        !self.old.iter().any(is_name) && removed.any(|token| is_in_word(token[0]))
    }
}

fn common_count<T: PartialEq>(a: impl Iterator<Item = T>, b: impl Iterator<Item = T>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

fn tokens(line: &[u8]) -> Vec<Token<'_>> {
    line.chunk_by(|a, b| is_in_word(*a) && is_in_word(*b))
        .filter(|token| !token[0].is_ascii_whitespace())
        .collect()
}

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || !byte.is_ascii()
}

fn length(tokens: &[Token<'_>]) -> usize {
    tokens.iter().map(|token| token.len()).sum()
}
