//! Finds the places where two texts differ.
//!
//! Lines that occur once on each side anchor the rest, as in a patience diff. Nothing between two anchors is searched
//! again, so no input takes quadratic time.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt};

use super::hash::{self, Hasher};

/// A line that is not blank.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line<'a> {
    pub(crate) text: &'a [u8],
    /// As [`Lines`](super::Lines) knows it: without its white space.
    pub(crate) hash: u64,
    /// Its length, without white space.
    pub(crate) bytes: u64,
    /// The first is 1.
    pub(crate) number: usize,
}

/// A place where lines go or come. A line that only moves is in none.
#[derive(Debug)]
pub(crate) struct Hunk<'a> {
    pub(crate) removed: Vec<Line<'a>>,
    pub(crate) added: Vec<Line<'a>>,
    /// Whether it reaches the end of the old text.
    pub(crate) is_last: bool,
}

/// How often a line occurs on each side.
#[derive(Default)]
struct Occurrences {
    before: usize,
    after: usize,
    last_index_after: usize,
}

pub(crate) fn split_lines(text: &[u8]) -> Vec<Line<'_>> {
    let mut lines = Vec::with_capacity(text.len() / 32);
    let mut number = 1;
    let mut start = 0;
    while start < text.len() {
        let mut hasher = Hasher::default();
        let mut bytes = 0;
        let mut end = start;
        for &byte in &text[start..] {
            if hash::ends_line(byte) {
                break;
            }
            // This is the hottest loop of all, and a branch on each space would be mispredicted.
            let is_visible = byte > b' ';
            let mut with_byte = hasher;
            with_byte.add(byte);
            hasher = std::hint::select_unpredictable(is_visible, with_byte, hasher);
            bytes += u64::from(is_visible);
            end += 1;
        }
        if bytes > 0 {
            lines.push(Line {
                text: &text[start..end],
                hash: hasher.finish(),
                bytes,
                number,
            });
        }
        number += usize::from(text.get(end) == Some(&b'\n'));
        start = end + 1;
    }
    lines
}

pub(crate) fn hunks<'a>(before: &[Line<'a>], after: &[Line<'a>]) -> Vec<Hunk<'a>> {
    let (old, new) = without_common_ends(before, 0..before.len(), after, 0..after.len());

    let mut occurrences: HashMap<u64, Occurrences> = HashMap::with_capacity(old.len() + new.len());
    for line in &before[old.clone()] {
        occurrences.entry(line.hash).or_default().before += 1;
    }
    for index in new.clone() {
        let line = occurrences.entry(after[index].hash).or_default();
        line.after += 1;
        line.last_index_after = index;
    }
    let mut unique = Vec::new();
    for index in old.clone() {
        let line = &occurrences[&before[index].hash];
        if line.before == 1 && line.after == 1 {
            unique.push((index, line.last_index_after));
        }
    }

    let mut hunks = Vec::new();
    let mut starts = (old.start, new.start);
    for ends in longest_ascending(&unique)
        .into_iter()
        .chain([(old.end, new.end)])
    {
        let (old, new) = without_common_ends(before, starts.0..ends.0, after, starts.1..ends.1);
        starts = (ends.0 + 1, ends.1 + 1);
        let is_last = old.end == before.len();
        let hunk = hunk_of(&before[old], &after[new], is_last, &mut occurrences);
        if !hunk.removed.is_empty() || !hunk.added.is_empty() {
            hunks.push(hunk);
        }
    }
    hunks
}

/// Takes only the lines of which one side has more than the other, and counts them off.
fn hunk_of<'a>(
    old: &[Line<'a>],
    new: &[Line<'a>],
    is_last: bool,
    occurrences: &mut HashMap<u64, Occurrences>,
) -> Hunk<'a> {
    let mut hunk = Hunk {
        removed: Vec::new(),
        added: Vec::new(),
        is_last,
    };
    for line in old {
        if let Some(count) = occurrences.get_mut(&line.hash)
            && count.before > count.after
        {
            count.before -= 1;
            hunk.removed.push(*line);
        }
    }
    for line in new {
        if let Some(count) = occurrences.get_mut(&line.hash)
            && count.after > count.before
        {
            count.after -= 1;
            hunk.added.push(*line);
        }
    }
    hunk
}

fn without_common_ends(
    before: &[Line<'_>],
    mut old: Range<usize>,
    after: &[Line<'_>],
    mut new: Range<usize>,
) -> (Range<usize>, Range<usize>) {
    while !old.is_empty() && !new.is_empty() && before[old.start].hash == after[new.start].hash {
        old.start += 1;
        new.start += 1;
    }
    while !old.is_empty() && !new.is_empty() && before[old.end - 1].hash == after[new.end - 1].hash
    {
        old.end -= 1;
        new.end -= 1;
    }
    (old, new)
}

/// The most `pairs` whose second numbers ascend as their first do.
fn longest_ascending(pairs: &[(usize, usize)]) -> Vec<(usize, usize)> {
    if pairs.is_sorted_by_key(|pair| pair.1) {
        return pairs.to_vec();
    }
    // The pair that ends the best run of each length, and for each pair the one before it in its run.
    let mut run_ends: Vec<usize> = Vec::new();
    let mut previous = Vec::with_capacity(pairs.len());
    for (index, pair) in pairs.iter().enumerate() {
        let length = run_ends.partition_point(|&end| pairs[end].1 < pair.1);
        previous.push(run_ends[..length].last().copied());
        match run_ends.get_mut(length) {
            Some(end) => *end = index,
            None => run_ends.push(index),
        }
    }
    let mut run = Vec::with_capacity(run_ends.len());
    let mut next = run_ends.last().copied();
    while let Some(index) = next {
        run.push(pairs[index]);
        next = previous[index];
    }
    run.reverse();
    run
}
