//! The words of a text, which outlast a change of its layout or format.

use foldhash::HashSet;

use super::hash::Hasher;

/// The first byte of a character from U+3000 on, in UTF-8. Scripts that have no spaces lie there.
const IDEOGRAPH_START_MIN: u8 = 0xe3;
/// A shorter word is in any text.
const TELLING_BYTES_MIN: usize = 3;
const SAMPLE_MAX: usize = 256;
/// Fewer words may be in another file by chance.
const DISTINCTIVE_WORDS_MIN: usize = 5;

/// Runs of letters and digits. An ideograph is a word by itself.
pub(crate) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|a, b| is_in_word(*a) && is_in_word(*b) && *b < IDEOGRAPH_START_MIN)
        .filter(|word| is_in_word(word[0]))
}

/// Case is no part of a word's hash.
pub(crate) fn word_hash(word: &[u8]) -> u64 {
    let mut hasher = Hasher::default();
    for byte in word {
        hasher.add(byte.to_ascii_lowercase());
    }
    hasher.finish()
}

pub(crate) fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

/// A fair sample of the distinct words of any amount of text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Vocabulary(std::collections::BTreeSet<u64>);

impl Vocabulary {
    pub(crate) fn add(&mut self, text: &[u8]) {
        for word in words(text).filter(|word| word.len() >= TELLING_BYTES_MIN) {
            self.add_hash(word_hash(word));
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }

    pub(crate) fn hashes(&self) -> impl Iterator<Item = u64> {
        self.0.iter().copied()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_distinctive(&self) -> bool {
        self.len() >= DISTINCTIVE_WORDS_MIN
    }

    pub(crate) fn count_in(&self, found: &HashSet<u64>) -> usize {
        self.hashes().filter(|hash| found.contains(hash)).count()
    }

    /// The lowest hashes are the sample, in whatever order the words come.
    fn add_hash(&mut self, hash: u64) {
        if self.0.len() >= SAMPLE_MAX && self.0.last().is_some_and(|last| hash >= *last) {
            return;
        }
        self.0.insert(hash);
        if self.0.len() > SAMPLE_MAX {
            self.0.pop_last();
        }
    }
}

/// Notes which of some words are in the text that is written to it.
pub(crate) struct WordFinder<'a> {
    wanted: &'a HashSet<u64>,
    found: HashSet<u64>,
    /// The word that the last piece of text has begun.
    word: Hasher,
}

impl<'a> WordFinder<'a> {
    pub(crate) fn new(wanted: &'a HashSet<u64>) -> Self {
        Self {
            wanted,
            found: HashSet::default(),
            word: Hasher::default(),
        }
    }

    pub(crate) fn scan(&mut self, text: &[u8]) {
        if self.wanted.is_empty() {
            return;
        }
        for &byte in text {
            if !is_in_word(byte) || byte >= IDEOGRAPH_START_MIN {
                self.end_word();
            }
            if is_in_word(byte) {
                self.word.add(byte.to_ascii_lowercase());
            }
        }
    }

    pub(crate) fn end_word(&mut self) {
        let hash = std::mem::take(&mut self.word).finish();
        if self.wanted.contains(&hash) {
            self.found.insert(hash);
        }
    }

    pub(crate) fn finish(mut self) -> HashSet<u64> {
        self.end_word();
        self.found
    }
}
