//! How much of one content is still in another, ignoring white space.
//!
//! No single measure tells editing from overwriting, so there are three: whole lines (sorting, moving),
//! runs of three words (formatters), and all words in any order (sorted keys).

use std::collections::{HashMap, HashSet};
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
    /// Of everything but blank lines and the white space that ends a line.
    layout: u64,
    /// Of the words, whatever their order.
    words: u64,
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
        let left = self.0.iter().map(|(hash, (count, bytes))| {
            (*hash, (count.saturating_sub(other.count(*hash)), *bytes))
        });
        Self(left.filter(|(_, (count, _))| *count > 0).collect())
    }

    pub(super) fn is_within(&self, other: &Self) -> bool {
        self.0
            .iter()
            .all(|(hash, (count, _))| other.count(*hash) >= *count)
    }

    /// The hashes as they are stored, so they must never change.
    pub(super) fn short_hashes(&self) -> HashSet<u32> {
        self.0.keys().map(|hash| shortened(*hash)).collect()
    }

    /// A few pieces that stand for the whole.
    pub(super) fn sample(&self) -> Vec<u32> {
        let mut hashes = Vec::from_iter(self.short_hashes());
        hashes.sort_unstable();
        hashes.truncate(SAMPLE_LINES_MAX);
        hashes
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
            layout: (SEED, SEED),
            line: (SEED, 0),
            word: (SEED, 0),
            earlier: [0; 2],
            print: Self::default(),
            wanted,
        };
        let _ = for_each_chunk(content, size, |chunk| {
            chunk.iter().for_each(|&byte| reader.take(byte))
        });
        reader.take(b'\n');
        Self {
            whole: reader.whole,
            layout: reader.layout.0,
            ..reader.print
        }
    }

    pub(super) fn equals(&self, other: &Self) -> bool {
        self.whole == other.whole
    }

    pub(super) fn with_layout_of(self, other: &Self) -> Self {
        Self {
            layout: other.layout,
            ..self
        }
    }

    /// Indentation is meaning in Python, YAML and makefiles, so a change to that alone is work too.
    pub(super) fn has_same_layout(&self, other: &Self) -> bool {
        self.layout == other.layout
    }

    pub(super) fn without(&self, other: &Self) -> Self {
        Self {
            lines: self.lines.without(&other.lines),
            phrases: self.phrases.without(&other.phrases),
            ..Self::default()
        }
    }

    pub(super) fn mostly_in(&self, other: &Self) -> bool {
        self.lines.mostly_in(&other.lines) || self.phrases.mostly_in(&other.phrases)
    }

    pub(super) fn has_same_words(&self, other: &Self) -> bool {
        self.words != 0 && self.words == other.words
    }

    /// Whether the lines that `other` lacks are there all the same, broken or punctuated otherwise.
    pub(super) fn is_reflowed_in(&self, other: &Self) -> bool {
        let removed = self.lines.without(&other.lines).bytes();
        other.lines.without(&self.lines).bytes() * 2 >= removed
            && self.phrases.without(&other.phrases).bytes() * 2 <= removed
    }

    pub(super) fn has_all(&self, sample: &[u32]) -> bool {
        let present = self.lines.short_hashes();
        !sample.is_empty() && sample.iter().all(|hash| present.contains(hash))
    }
}

/// Selects every piece of a small content, and a share of a large one that keeps memory constant.
pub(super) fn sampling(size: u64) -> impl Fn(u64) -> bool + Copy {
    let mask = (size / WHOLE_BYTES_MAX + 1).next_power_of_two() - 1;
    move |hash| hash & mask == 0
}

/// Whether the line with this hash may be among those for which `sample` stands. None stands for all.
pub(super) fn may_be_sampled(hash: u64, sample: &[u32]) -> bool {
    sample.is_empty() || sample.len() >= SAMPLE_LINES_MAX || sample.contains(&shortened(hash))
}

pub(super) fn lines_of(content: &[u8]) -> Bag {
    Print::of(content, content.len() as u64, |_| true).lines
}

/// The text of the `wanted` lines of `content`, in order.
pub(super) fn lines_among(content: &[u8], mut wanted: Bag) -> Vec<&[u8]> {
    let is_wanted = |line: &&[u8]| {
        let hash = mix(line
            .iter()
            .copied()
            .filter(|byte| !byte.is_ascii_whitespace())
            .fold(SEED, extend));
        wanted
            .0
            .get_mut(&hash)
            .filter(|(count, _)| *count > 0)
            .map(|(count, _)| *count -= 1)
            .is_some()
    };
    content
        .split(|byte| byte.is_ascii_control() && *byte != b'\t')
        .filter(is_wanted)
        .collect()
}

struct Reader<F> {
    whole: u64,
    /// Up to the last visible byte, and with the white space that has come since.
    layout: (u64, u64),
    /// The hash and length so far.
    line: (u64, u64),
    word: (u64, u64),
    earlier: [u64; 2],
    print: Print,
    wanted: F,
}

impl<F: Fn(u64) -> bool> Reader<F> {
    fn take(&mut self, byte: u8) {
        let extend = |hash: u64| extend(hash, byte);
        if byte.is_ascii_alphanumeric() || !byte.is_ascii() {
            self.word = (extend(self.word.0), self.word.1 + 1);
        } else if self.word.1 > 0 {
            let (word, bytes) = std::mem::replace(&mut self.word, (SEED, 0));
            let phrase =
                mix(word ^ self.earlier[0].rotate_left(21) ^ self.earlier[1].rotate_left(42));
            self.print.words = self.print.words.wrapping_add(mix(word));
            self.earlier = [word, self.earlier[0]];
            if (self.wanted)(phrase) {
                self.print.phrases.add(phrase, bytes);
            }
        }
        self.layout.1 = extend(if byte == b'\n' {
            self.layout.0
        } else {
            self.layout.1
        });
        if !byte.is_ascii_whitespace() {
            (self.whole, self.layout.0) = (extend(self.whole), self.layout.1);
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

fn shortened(hash: u64) -> u32 {
    (hash >> 32) as u32
}

fn mix(hash: u64) -> u64 {
    let hash = (hash ^ (hash >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    hash ^ (hash >> 29)
}

fn extend(hash: u64, byte: u8) -> u64 {
    (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
}
