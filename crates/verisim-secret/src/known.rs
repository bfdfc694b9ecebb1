//! Secrets whose values are known, and so are recognised with nothing to introduce them.

use std::collections::BTreeMap;
use std::fmt;

use memchr::memmem;

use crate::redact::replaced;
use crate::search::{find_in_text, secrets_in};
use crate::sort::Sort;
use crate::stand_ins::is_throwaway;

/// A shorter one may be in any text by chance.
const BYTES_MIN: usize = 8;
/// Each is searched for by itself.
const VALUES_MAX: usize = 1000;
/// The first lines of all keys of one kind are alike, so a key is known by this one.
const TELLING_LINE: usize = 3;

/// Values, each with where it is from.
#[derive(Default)]
pub struct Known(BTreeMap<String, String>);

impl Known {
    /// Adds the secrets of a file.
    pub fn add_file(&mut self, source: &str, content: &[u8], sort: Sort) {
        for secret in secrets_in(content, sort) {
            let unescaped = secret.replace("\\n", "\n");
            let lines: Vec<&str> = unescaped.split_whitespace().collect();
            let line = lines.get(TELLING_LINE).or(lines.first());
            self.add(source, line.unwrap_or(&""));
        }
    }

    /// Adds one value, unless anybody could guess it.
    pub fn add(&mut self, source: &str, value: &str) {
        if value.len() >= BYTES_MIN && self.0.len() < VALUES_MAX && !is_throwaway(value) {
            self.0.entry(value.into()).or_insert_with(|| source.into());
        }
    }

    /// The values that `content` has, each with its source.
    pub fn within<'a>(&'a self, content: &'a [u8]) -> impl Iterator<Item = (&'a str, &'a str)> {
        let all = self
            .0
            .iter()
            .map(|(value, source)| (value.as_str(), source.as_str()));
        all.filter(|(value, _)| memmem::find(content, value.as_bytes()).is_some())
    }

    /// `text` with each of them hidden, in any case as in a host's name, and any other secret that is plainly one.
    pub fn mask(&self, text: &str) -> String {
        let mut text = replaced(text, &find_in_text(text, Sort::Text));
        let mut lower = text.to_ascii_lowercase();
        for value in self.0.keys() {
            let value = value.to_ascii_lowercase();
            let places: Vec<_> = lower
                .match_indices(&value)
                .map(|(at, _)| at..at + value.len())
                .collect();
            if !places.is_empty() {
                text = replaced(&text, &places);
                lower = text.to_ascii_lowercase();
            }
        }
        text
    }
}

/// It does not show them.
impl fmt::Debug for Known {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Known").finish_non_exhaustive()
    }
}
