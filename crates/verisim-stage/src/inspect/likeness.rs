//! How much of one content is still in another, ignoring white space.
//!
//! No single measure tells editing from overwriting, so the most lenient of four counts: whole lines
//! (sorting, moving), runs of three words (formatters), the unchanged start and end (one edit in a short
//! file or a long line), and one replacement made throughout (renaming).

use std::collections::HashMap;
use std::io::Read;

use crate::state::for_each_chunk;

/// Contents up to this size are compared whole. Of larger ones only a sample of this size is kept.
pub(super) const WHOLE_BYTES_MAX: u64 = 2 << 20;
const SAMPLE_LINES_MAX: usize = 32;
const SEED: u64 = 0xcbf2_9ce4_8422_2325;

/// Pieces of content by hash: how many there are, and the bytes in each.
#[derive(Clone, Default)]
pub(super) struct Bag(pub(super) HashMap<u64, (u64, u64)>);

#[derive(Default)]
pub(super) struct Print {
    pub(super) lines: Bag,
    phrases: Bag,
    /// Of everything but the white space.
    whole: u64,
}

impl Bag {
    fn add(&mut self, hash: u64, bytes: u64) {
        self.0.entry(hash).or_insert((0, bytes)).0 += 1;
    }

    pub(super) fn count(&self, hash: u64) -> u64 {
        self.0.get(&hash).map_or(0, |(count, _)| *count)
    }

    pub(super) fn pieces(&self) -> u64 {
        self.0.values().map(|(count, _)| count).sum()
    }

    pub(super) fn bytes(&self) -> u64 {
        self.0.values().map(|(count, bytes)| count * bytes).sum()
    }

    pub(super) fn without(&self, other: &Self) -> Self {
        let left = self
            .0
            .iter()
            .map(|(hash, (count, bytes))| (*hash, (count.saturating_sub(other.count(*hash)), *bytes)));
        Self(left.filter(|(_, (count, _))| *count > 0).collect())
    }

    fn mostly_in(&self, other: &Self) -> bool {
        self.bytes() > 0 && self.without(other).bytes() * 2 <= self.bytes()
    }
}

impl Print {
    /// Keeps the pieces that `wanted` selects by their hash. What cannot be read is left out.
    pub(super) fn of(content: impl Read, size: u64, wanted: impl Fn(u64) -> bool) -> Self {
        let mut reader = Reader {
            whole: SEED,
            line: (SEED, 0),
            word: (SEED, 0),
            earlier: [0; 2],
            print: Self::default(),
            wanted,
        };
        let _ = for_each_chunk(content, size, |chunk| chunk.iter().for_each(|&byte| reader.take(byte)));
        reader.take(b'\n');
        Self { whole: reader.whole, ..reader.print }
    }

    pub(super) fn equals(&self, other: &Self) -> bool {
        self.whole == other.whole
    }

    pub(super) fn without(&self, other: &Self) -> Self {
        Self {
            lines: self.lines.without(&other.lines),
            phrases: self.phrases.without(&other.phrases),
            whole: 0,
        }
    }

    pub(super) fn mostly_in(&self, other: &Self) -> bool {
        self.lines.mostly_in(&other.lines) || self.phrases.mostly_in(&other.phrases)
    }

    /// A few lines that stand for the whole. These hashes are stored, so they must never change.
    pub(super) fn sample(&self) -> Vec<u32> {
        let mut hashes: Vec<u32> = self.lines.0.keys().map(|hash| (hash >> 32) as u32).collect();
        hashes.sort_unstable();
        hashes.truncate(SAMPLE_LINES_MAX);
        hashes
    }

    pub(super) fn has_all(&self, sample: &[u32]) -> bool {
        let present: std::collections::HashSet<u32> =
            self.lines.0.keys().map(|hash| (hash >> 32) as u32).collect();
        !sample.is_empty() && sample.iter().all(|hash| present.contains(hash))
    }
}

/// Selects every piece of a small content, and a share of a large one that keeps memory constant.
pub(super) fn sampling(size: u64) -> impl Fn(u64) -> bool + Copy {
    let mask = (size / WHOLE_BYTES_MAX + 1).next_power_of_two() - 1;
    move |hash| hash & mask == 0
}

struct Reader<F> {
    whole: u64,
    /// The hash and length so far.
    line: (u64, u64),
    word: (u64, u64),
    earlier: [u64; 2],
    print: Print,
    wanted: F,
}

impl<F: Fn(u64) -> bool> Reader<F> {
    fn take(&mut self, byte: u8) {
        let extend = |hash: u64| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        if byte.is_ascii_alphanumeric() || !byte.is_ascii() {
            self.word = (extend(self.word.0), self.word.1 + 1);
        } else if self.word.1 > 0 {
            let (word, bytes) = std::mem::replace(&mut self.word, (SEED, 0));
            let phrase = mix(word ^ self.earlier[0].rotate_left(21) ^ self.earlier[1].rotate_left(42));
            self.earlier = [word, self.earlier[0]];
            if (self.wanted)(phrase) {
                self.print.phrases.add(phrase, bytes);
            }
        }
        if !byte.is_ascii_whitespace() {
            self.whole = extend(self.whole);
        }
        // Every control character ends a line, which gives binary files lines too.
        if !byte.is_ascii_control() && byte != b' ' {
            self.line = (extend(self.line.0), self.line.1 + 1);
        } else if self.line.1 > 0 && byte != b' ' && byte != b'\t' {
            let (line, bytes) = std::mem::replace(&mut self.line, (SEED, 0));
            if (self.wanted)(mix(line)) {
                self.print.lines.add(mix(line), bytes);
            }
        }
    }
}

fn mix(hash: u64) -> u64 {
    let hash = (hash ^ (hash >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    hash ^ (hash >> 29)
}

/// Whether at least half of `old` is the unchanged start and end of `new`.
pub(super) fn keeps_edges(old: &[u8], new: &[u8]) -> bool {
    let (old, new) = (dense(old), dense(new));
    differing(&old, &new).0.len() * 2 <= old.len()
}

/// Whether `new` is `old` with one short text replaced by another in most lines that changed.
/// That loses nothing, unlike a change of numbers or single letters, which is other data of the same shape.
pub(super) fn is_one_replacement(old: &[u8], new: &[u8]) -> bool {
    let lines = |content: &[u8]| {
        content.split(|&byte| byte == b'\n').map(dense).filter(|line| !line.is_empty()).collect::<Vec<_>>()
    };
    let (old, new) = (lines(old), lines(new));
    let mut replacements: HashMap<(&[u8], &[u8]), usize> = HashMap::new();
    let mut changed = 0;
    for (before, after) in old.iter().zip(&new).filter(|(before, after)| before != after) {
        let (removed, inserted) = differing(before, after);
        let is_word = removed.iter().any(u8::is_ascii_alphabetic) && removed.len().max(inserted.len()) > 1;
        changed += 1;
        if removed.is_empty() || (is_word && removed.len() * 5 <= before.len() * 2) {
            *replacements.entry((removed, inserted)).or_default() += 1;
        }
    }
    old.len() == new.len() && replacements.into_values().any(|count| count * 2 > changed)
}

fn dense(content: &[u8]) -> Vec<u8> {
    content.iter().copied().filter(|byte| !byte.is_ascii_whitespace() && *byte != 0).collect()
}

/// What is left of each after their common start and end.
fn differing<'a>(old: &'a [u8], new: &'a [u8]) -> (&'a [u8], &'a [u8]) {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[start..], &new[start..]);
    let end = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    (&old[..old.len() - end], &new[..new.len() - end])
}
