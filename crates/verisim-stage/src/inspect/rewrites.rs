//! Tells lines that were rewritten from lines that were lost, by pairing each with what took its place.

use std::collections::HashMap;

/// Up to this many lines may each change in a way of their own. More than that are other data.
const HAND_EDITS_MAX: usize = 3;
/// How many new lines are tried for each old one, among few and among many.
const CANDIDATES_MAX: [usize; 2] = [1000, 4];
/// A replacement is systematic if it is made this often, and in a quarter of the lines.
const REPEATS_MIN: usize = 3;
/// A longer line is a record or a document, even if it starts with a key.
const SETTING_BYTES_MAX: usize = 400;

/// Words, and each other sign by itself.
type Tokens<'a> = Vec<&'a [u8]>;
/// What was taken out of a line, and what was put in.
type Replacement<'t, 'a> = (&'t [&'a [u8]], &'t [&'a [u8]]);

/// Whether the `missing` lines live on among the `added` ones.
pub(super) fn are_rewritten(missing: &[&[u8]], added: &[&[u8]]) -> bool {
    let missing: Vec<Tokens<'_>> = missing.iter().map(|line| tokens(line)).collect();
    let added: Vec<Tokens<'_>> = added.iter().map(|line| tokens(line)).collect();
    let has_successor = |old: &Tokens<'_>| {
        added
            .iter()
            .take(CANDIDATES_MAX[0])
            .any(|new| is_similar(old, new))
    };
    (missing.len() <= HAND_EDITS_MAX && missing.iter().all(has_successor))
        || is_systematic(&missing, &added)
}

fn is_similar(old: &[&[u8]], new: &[&[u8]]) -> bool {
    let changes = replacements(old, new);
    let removed: usize = changes.iter().map(|change| bytes(change.0)).sum();
    let inserted: usize = changes.iter().map(|change| bytes(change.1)).sum();
    let is_setting = |end: &usize| *end > 0 && old[0] != b"{" && bytes(old) <= SETTING_BYTES_MAX;
    let key = old
        .iter()
        .position(|token| matches!(*token, b"=" | b":"))
        .filter(is_setting);
    let sets_same_key = key.is_some_and(|end| new.len() > end + 1 && new.starts_with(&old[..=end]));
    sets_same_key
        || removed * 2 <= bytes(old)
        || (removed * 3 <= bytes(old) * 2 && inserted * 2 >= removed)
}

/// Whether the same few replacements, as in a renaming, account for most lines.
fn is_systematic(missing: &[Tokens<'_>], mut added: &[Tokens<'_>]) -> bool {
    let mut pairs = Vec::new();
    for old in missing {
        let candidates = added
            .iter()
            .take(CANDIDATES_MAX[1])
            .map(|new| replacements(old, new))
            .enumerate();
        let cost =
            |changes: &[Replacement<'_, '_>]| changes.iter().map(|c| bytes(c.0)).sum::<usize>();
        let Some((index, changes)) = candidates.min_by_key(|(_, changes)| cost(changes)) else {
            break;
        };
        if cost(&changes) < bytes(old) {
            added = &added[index + 1..];
            pairs.push((old, changes));
        }
    }
    let mut counts: HashMap<Replacement<'_, '_>, usize> = HashMap::new();
    pairs
        .iter()
        .flat_map(|(_, changes)| changes)
        .for_each(|change| *counts.entry(*change).or_default() += 1);
    let is_common = |change: &Replacement<'_, '_>| {
        change.0.is_empty()
            || counts
                .get(change)
                .is_some_and(|n| *n >= REPEATS_MIN.max(missing.len() / 4))
    };
    // Where only numbers change in rows of numbers, it is other data of the same shape.
    let is_data = |old: &[&[u8]], changes: &[Replacement<'_, '_>]| {
        !old.iter()
            .any(|token| token.len() > 1 && token.iter().any(|byte| is_letter(*byte)))
            && changes
                .iter()
                .flat_map(|change| change.0)
                .any(|token| is_word(token[0]))
    };
    let explained = pairs
        .iter()
        .filter(|(old, changes)| changes.iter().all(is_common) && !is_data(old, changes));
    explained.count() * 2 > missing.len()
}

/// Token by token if the lines have the same shape, and otherwise all between their common start and end.
fn replacements<'t, 'a>(old: &'t [&'a [u8]], new: &'t [&'a [u8]]) -> Vec<Replacement<'t, 'a>> {
    if old.len() == new.len() {
        return old
            .chunks(1)
            .zip(new.chunks(1))
            .filter(|(before, after)| before != after)
            .collect();
    }
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[start..], &new[start..]);
    let end = old
        .iter()
        .rev()
        .zip(new.iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    vec![(&old[..old.len() - end], &new[..new.len() - end])]
}

fn tokens(line: &[u8]) -> Tokens<'_> {
    line.chunk_by(|a, b| is_word(*a) && is_word(*b))
        .filter(|token| !token[0].is_ascii_whitespace())
        .collect()
}

fn is_word(byte: u8) -> bool {
    is_letter(byte) || byte.is_ascii_digit()
}

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || !byte.is_ascii()
}

fn bytes(tokens: &[&[u8]]) -> usize {
    tokens.iter().map(|token| token.len()).sum()
}
