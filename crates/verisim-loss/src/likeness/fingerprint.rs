//! Reduces a text to hashes, in one pass.
//!
//! No single measure tells editing from overwriting, so there are two: whole lines (sorting, moving),
//! and runs of three words (formatters).

use std::io::{self, Read};

use super::hash::{self, Hasher};
use super::lines::Lines;
use crate::content::{self, SMALL_BYTES_MAX};

/// The default is that of a file that is not there, and equals no other.
#[derive(Default)]
pub(crate) struct Fingerprint {
    pub(crate) lines: Lines,
    /// Each run of three words, weighed by the last of them.
    phrases: Lines,
    /// The hash of everything but white space.
    text: u64,
}

/// Selects every line of a small content, and of a large one a share that keeps memory constant.
/// It selects by hash, so it takes the same lines from each version.
#[derive(Clone, Copy)]
pub(crate) struct Sampling {
    mask: u64,
}

impl Sampling {
    pub(crate) fn for_size(size: u64) -> Self {
        let one_in = (size / SMALL_BYTES_MAX + 1).next_power_of_two();
        Self { mask: one_in - 1 }
    }

    pub(crate) fn one_in(self) -> u64 {
        self.mask + 1
    }

    pub(crate) fn selector(self) -> impl Fn(u64) -> bool + Copy {
        move |hash| hash & self.mask == 0
    }
}

/// The lines that `after` has, and `before` lacks.
pub fn added_lines(before: &[u8], after: &[u8]) -> Lines {
    lines_of(after).without(&lines_of(before))
}

pub(crate) fn lines_of(text: &[u8]) -> Lines {
    Fingerprint::of(text, |_| true).lines
}

impl Fingerprint {
    /// Keeps the lines and phrases whose hash is `wanted`.
    pub(crate) fn of(text: &[u8], wanted: impl Fn(u64) -> bool) -> Self {
        let mut scanner = Scanner::new(wanted);
        scanner.scan(text);
        scanner.finish()
    }

    /// The same for a text of any length.
    pub(crate) fn read(mut text: impl Read, wanted: impl Fn(u64) -> bool) -> io::Result<Self> {
        let mut scanner = Scanner::new(wanted);
        content::for_each_piece(&mut text, |piece| scanner.scan(piece))?;
        Ok(scanner.finish())
    }

    /// The lines and phrases that `other` lacks.
    pub(crate) fn without(&self, other: &Self) -> Self {
        Self {
            lines: self.lines.without(&other.lines),
            phrases: self.phrases.without(&other.phrases),
            ..Self::default()
        }
    }

    /// Whether the two differ in white space at most.
    pub(crate) fn has_same_text(&self, other: &Self) -> bool {
        self.text == other.text
    }

    /// Whether `other` has half of the lines, or half of the phrases.
    pub(crate) fn is_half_in(&self, other: &Self) -> bool {
        self.lines.are_half_in(&other.lines) || self.phrases.are_half_in(&other.phrases)
    }
}

/// Makes a fingerprint of a text that comes in pieces.
pub(crate) struct Scanner<F> {
    wanted: F,
    result: Fingerprint,
    text: Hasher,
    line: Piece,
    word: Piece,
    last_word: u64,
    word_before_last: u64,
}

/// A line or a word that has not ended yet.
#[derive(Default)]
struct Piece {
    hasher: Hasher,
    bytes: u64,
}

impl Piece {
    fn add(&mut self, byte: u8) {
        self.hasher.add(byte);
        self.bytes += 1;
    }
}

impl<F: Fn(u64) -> bool> Scanner<F> {
    pub(crate) fn new(wanted: F) -> Self {
        Self {
            wanted,
            result: Fingerprint::default(),
            text: Hasher::default(),
            line: Piece::default(),
            word: Piece::default(),
            last_word: 0,
            word_before_last: 0,
        }
    }

    pub(crate) fn scan(&mut self, chunk: &[u8]) {
        for &byte in chunk {
            if byte.is_ascii_alphanumeric() || !byte.is_ascii() {
                self.word.add(byte);
            } else if self.word.bytes > 0 {
                self.end_word();
            }

            if !byte.is_ascii_whitespace() {
                self.text.add(byte);
            }

            if !byte.is_ascii_control() && byte != b' ' {
                self.line.add(byte);
            } else if self.line.bytes > 0 && hash::ends_line(byte) {
                self.end_line();
            }
        }
    }

    fn end_word(&mut self) {
        let Piece { hasher, bytes } = std::mem::take(&mut self.word);
        let word = hasher.state();
        let earlier = self.last_word.rotate_left(21) ^ self.word_before_last.rotate_left(42);
        let phrase = hash::mix(word ^ earlier);
        if (self.wanted)(phrase) {
            self.result.phrases.add(phrase, 1, bytes);
        }
        self.word_before_last = self.last_word;
        self.last_word = word;
    }

    fn end_line(&mut self) {
        let Piece { hasher, bytes } = std::mem::take(&mut self.line);
        let line = hasher.finish();
        if (self.wanted)(line) {
            self.result.lines.add(line, 1, bytes);
        }
    }

    pub(crate) fn finish(mut self) -> Fingerprint {
        self.scan(b"\n");
        Fingerprint {
            text: self.text.state(),
            ..self.result
        }
    }
}
