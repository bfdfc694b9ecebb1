//! Follows whole files through a change by their hashes, as they are moved or copied.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use verisim_gate::Digest;

use crate::entry::{Entry, Side};

pub(super) struct Copies<'a> {
    /// The paths at which each content newly arrives.
    arriving: HashMap<Digest, Vec<&'a Path>>,
    /// The contents that leave some path.
    leaving: HashSet<Digest>,
}

impl<'a> Copies<'a> {
    pub(super) fn among(entries: &[&'a Entry]) -> Self {
        let mut arriving: HashMap<Digest, Vec<&Path>> = HashMap::new();
        let mut leaving = HashSet::new();
        for entry in entries {
            let before = entry.digest(Side::Before);
            let after = entry.digest(Side::After);
            if before == after {
                continue;
            }
            leaving.extend(before);
            if let Some(after) = after {
                arriving.entry(after).or_default().push(&entry.path);
            }
        }
        Self { arriving, leaving }
    }

    /// Whether the new content of `entry` has left another path.
    pub(super) fn is_moved_in(&self, entry: &Entry) -> bool {
        let after = entry.digest(Side::After);
        after.is_some_and(|after| self.leaving.contains(&after))
    }

    /// Whether the old content of `entry` leaves it, and arrives at another path.
    pub(super) fn has_copy_of(&self, entry: &Entry) -> bool {
        leaving_content(entry).is_some_and(|before| self.arriving.contains_key(&before))
    }

    /// Those paths. Of several equal files the first gets them all, so that the work stays linear.
    pub(super) fn take_copies_of(&mut self, entry: &Entry) -> Vec<&'a Path> {
        let Some(before) = leaving_content(entry) else {
            return Vec::new();
        };
        match self.arriving.get_mut(&before) {
            Some(paths) => std::mem::take(paths),
            None => Vec::new(),
        }
    }
}

fn leaving_content(entry: &Entry) -> Option<Digest> {
    let before = entry.digest(Side::Before)?;
    if entry.digest(Side::After) == Some(before) {
        return None;
    }
    Some(before)
}
