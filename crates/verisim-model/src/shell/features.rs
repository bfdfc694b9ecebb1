//! Features are hashes of short phrases, such as "the program is `cp` and a flag is `r`".

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// A phrase that occurs in fewer commands than this is forgotten, so that names of files are not learned.
const OCCURRENCES_MIN: usize = 8;

/// The FNV-1a hash of a phrase. Stored models hold these, so the function can never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Feature(u32);

/// The features that a model knows, in the order of its table's rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Vocabulary(Vec<Feature>);

impl Feature {
    pub(super) fn of(text: &str) -> Self {
        Self(0x811c_9dc5).and(text)
    }

    pub(super) fn and(self, text: &str) -> Self {
        self.absorb(text.as_bytes()).absorb(&[0])
    }

    pub(super) fn with(self, other: Self) -> Self {
        self.absorb(&other.0.to_le_bytes())
    }

    /// Adds a number, of which all from `most` upward are alike.
    pub(super) fn count(self, number: usize, most: u8) -> Self {
        self.absorb(&[number.min(most.into()) as u8])
    }

    fn absorb(self, bytes: &[u8]) -> Self {
        Self(bytes.iter().fold(self.0, |hash, &byte| {
            (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
        }))
    }
}

impl Vocabulary {
    /// The features that many of `commands` have.
    pub(super) fn of(commands: impl Iterator<Item = Vec<Feature>>) -> Self {
        let mut counts: HashMap<Feature, usize> = HashMap::new();
        for features in commands {
            set(features)
                .into_iter()
                .for_each(|feature| *counts.entry(feature).or_default() += 1);
        }
        counts.retain(|_, count| *count >= OCCURRENCES_MIN);
        Self(set(counts.into_keys().collect()))
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// The rows of those features that are known.
    pub(super) fn indices(&self, features: &[Feature]) -> impl Iterator<Item = u32> {
        features
            .iter()
            .filter_map(|feature| Some(self.0.binary_search(feature).ok()? as u32))
    }

    pub(super) fn knows(&self, feature: Feature) -> bool {
        self.0.binary_search(&feature).is_ok()
    }
}

/// Sorted, and without repeats.
pub(super) fn set<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}
