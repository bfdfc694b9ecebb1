//! How much of one text is still in another.
//!
//! A text that fits in memory is split into lines, and [`hunks`] finds where it changes. Content of any size and kind
//! can be reduced to a [`Fingerprint`] in one pass. Both know a line by the same hash.

mod diff;
mod fingerprint;
mod hash;
mod lines;
mod rewrites;
mod words;

pub(crate) use diff::{Hunk, Line, hunks, split_lines};
pub use fingerprint::added_lines;
pub(crate) use fingerprint::{Fingerprint, Sampling, Scanner, lines_of};
pub(crate) use hash::shortened;
pub use lines::Lines;
pub(crate) use lines::sample_of;
pub(crate) use rewrites::are_rewritten;
pub(crate) use words::{Vocabulary, WordFinder, is_in_word, word_hash, words};
