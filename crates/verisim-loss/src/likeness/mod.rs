//! How much of one text is still in another.
//!
//! A text is reduced to a [`Fingerprint`] in one pass, and fingerprints are compared. Only [`are_rewritten`] looks at
//! the lines themselves, and only at those that differ.

mod fingerprint;
mod hash;
mod lines;
mod rewrites;

pub use fingerprint::added_lines;
pub(crate) use fingerprint::{Fingerprint, Sampling, lines_of};
pub use lines::Lines;
pub(crate) use rewrites::are_rewritten;
