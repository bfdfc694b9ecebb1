//! A collection of lines in no order, known by their hashes.

use foldhash::{HashMap, HashSet};

use super::{diff, hash};

const SAMPLE_LINES_MAX: usize = 32;
/// Fewer lines may be in another file by chance.
const DISTINCTIVE_LINES_MIN: u64 = 3;

/// Lines in no order, without their white space. A line that occurs twice counts twice.
#[derive(Clone, Debug, Default)]
pub struct Lines(HashMap<u64, Line>);

/// One distinct line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line {
    /// How often it occurs. It is never 0.
    pub(crate) count: u64,
    /// Its length, without white space.
    pub(crate) bytes: u64,
}

impl Lines {
    /// Whether there is no line.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether there are too many for another file to have gained them all by chance.
    pub fn are_distinctive(&self) -> bool {
        self.count() >= DISTINCTIVE_LINES_MIN
    }

    pub(crate) fn count(&self) -> u64 {
        self.0.values().map(|line| line.count).sum()
    }

    /// Whether `other` has each of these lines, at least as often.
    pub fn are_all_in(&self, other: &Self) -> bool {
        self.iter()
            .all(|(hash, line)| other.count_of(hash) >= line.count)
    }

    /// The hashes of a few lines that stand for all. They are the same in every release, and can be stored.
    pub fn sample(&self) -> Vec<u32> {
        sample_of(self.0.keys().copied())
    }

    pub(crate) fn add(&mut self, hash: u64, count: u64, bytes: u64) {
        let line = self.0.entry(hash).or_insert(Line { count: 0, bytes });
        line.count += count;
    }

    /// Adds the lines of `other`. One that both have occurs as often as it does there.
    pub(crate) fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, Line)> {
        self.0.iter().map(|(hash, line)| (*hash, *line))
    }

    pub(crate) fn contains(&self, hash: u64) -> bool {
        self.0.contains_key(&hash)
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.0.values().map(|line| line.count * line.bytes).sum()
    }

    pub(crate) fn without(&self, other: &Self) -> Self {
        let mut left = Self::default();
        for (hash, line) in self.iter() {
            let count = line.count.saturating_sub(other.count_of(hash));
            if count > 0 {
                left.add(hash, count, line.bytes);
            }
        }
        left
    }

    /// Whether `other` has at least half of these, by their length. That is never true of no lines.
    pub(crate) fn are_half_in(&self, other: &Self) -> bool {
        !self.is_empty() && self.without(other).bytes() * 2 <= self.bytes()
    }

    /// Takes out what `other` has of these lines, and returns that.
    pub fn take(&mut self, other: &Self) -> Self {
        let left = self.without(other);
        let taken = self.without(&left);
        *self = left;
        taken
    }

    /// The hashes as a sample has them.
    pub(crate) fn short_hashes(&self) -> HashSet<u32> {
        self.0.keys().copied().map(hash::shortened).collect()
    }

    /// Whether every line of `sample` is here. That is never true of an empty sample.
    pub(crate) fn include_sample(&self, sample: &[u32]) -> bool {
        if sample.is_empty() {
            return false;
        }
        let present = self.short_hashes();
        sample.iter().all(|hash| present.contains(hash))
    }

    pub(crate) fn count_of_sample(&self, sample: &[u32]) -> usize {
        let present = self.short_hashes();
        sample.iter().filter(|hash| present.contains(hash)).count()
    }

    /// Whether these lines, of which none is in `sample`, are not among those for which it stands.
    /// A full sample has the lowest hashes, so it can speak only for a line whose hash is low enough.
    pub(crate) fn are_known_not_to_be_in(&self, sample: &[u32]) -> bool {
        if sample.len() < SAMPLE_LINES_MAX {
            return true;
        }
        let mut sample = sample.to_vec();
        sample.sort_unstable();
        // Successors of its lines have any hash, and gather at the top.
        let spoken_for = sample[SAMPLE_LINES_MAX * 3 / 4];
        self.0
            .keys()
            .any(|hash| hash::shortened(*hash) < spoken_for)
    }

    /// Whether any of these may be among the lines for which `sample` stands.
    pub(crate) fn may_be_sampled_by(&self, sample: &[u32]) -> bool {
        // Only a sample that had room for every line can rule one out.
        let is_complete = (1..SAMPLE_LINES_MAX).contains(&sample.len());
        self.0
            .keys()
            .any(|hash| !is_complete || sample.contains(&hash::shortened(*hash)))
    }

    /// These lines as `text` spells them, in its order.
    pub(crate) fn find_in(mut self, text: &[u8]) -> Vec<&[u8]> {
        let mut found = Vec::new();
        for line in text.split(|byte| hash::ends_line(*byte)) {
            if let Some(wanted) = self.0.get_mut(&hash::of_line(line))
                && wanted.count > 0
            {
                wanted.count -= 1;
                found.push(line);
            }
        }
        found
    }

    fn count_of(&self, hash: u64) -> u64 {
        self.0.get(&hash).map_or(0, |line| line.count)
    }
}

impl<'l, 'a: 'l> FromIterator<&'l diff::Line<'a>> for Lines {
    fn from_iter<I: IntoIterator<Item = &'l diff::Line<'a>>>(lines: I) -> Self {
        let mut all = Self::default();
        for line in lines {
            all.add(line.hash, 1, line.bytes);
        }
        all
    }
}

/// The lowest of these hashes of lines, as they are stored.
pub(crate) fn sample_of(hashes: impl Iterator<Item = u64>) -> Vec<u32> {
    let mut sample = Vec::with_capacity(SAMPLE_LINES_MAX + 1);
    for hash in hashes.map(hash::shortened) {
        if sample
            .get(SAMPLE_LINES_MAX - 1)
            .is_some_and(|last| hash >= *last)
        {
            continue;
        }
        if let Err(index) = sample.binary_search(&hash) {
            sample.insert(index, hash);
            sample.truncate(SAMPLE_LINES_MAX);
        }
    }
    sample
}
