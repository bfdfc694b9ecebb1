//! Lists a change for people, pairing each deletion with a creation of the same content.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::Path;

use verisim_gate::{Digest, FileEffect, NodeKind};

use crate::entry::{Entry, Side};
use crate::staged::Staged;

/// An effect, which is a move if it has a source.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Listed<'a> {
    /// What becomes of the path.
    pub effect: FileEffect<'a>,
    /// The deleted path that had the same content. Its deletion is not listed again.
    pub from: Option<&'a Path>,
}

impl Staged {
    /// The effects, with moves paired.
    pub fn listed(&self) -> impl Iterator<Item = Listed<'_>> {
        let sources = self.move_sources();
        let moved: HashSet<usize> = sources.values().copied().collect();
        let shown = self
            .entries
            .iter()
            .enumerate()
            .filter(move |(index, entry)| !entry.incidental && !moved.contains(index));
        shown.map(move |(index, entry)| Listed {
            effect: entry.effect(),
            from: sources
                .get(&index)
                .map(|&source| self.entries[source].path.as_path()),
        })
    }

    /// For each entry that is the target of a move, its source. Equal names are paired first.
    pub(crate) fn move_sources(&self) -> HashMap<usize, usize> {
        type Key<'a> = (NodeKind, Digest, Option<&'a OsStr>);
        fn key(entry: &Entry, side: Side, by_name: bool) -> Option<Key<'_>> {
            let node = entry.stored(side)?.node;
            // Empty files are all alike, so only their names can pair them.
            let telling = by_name || node.size > 0;
            Some((
                node.kind,
                node.digest.filter(|_| telling)?,
                entry.path.file_name().filter(|_| by_name),
            ))
        }
        let (mut sources, mut taken) = (HashMap::new(), HashSet::new());
        for by_name in [true, false] {
            let mut deleted: HashMap<Key<'_>, Vec<usize>> = HashMap::new();
            for (index, entry) in self.entries.iter().enumerate().rev() {
                if let Some(key) = key(entry, Side::Before, by_name)
                    .filter(|_| entry.after.is_none() && !taken.contains(&index))
                {
                    deleted.entry(key).or_default().push(index);
                }
            }
            for (index, entry) in self.entries.iter().enumerate() {
                let digest = |side| entry.state(side).map(|state| state.node.digest);
                if !sources.contains_key(&index)
                    && digest(Side::Before) != digest(Side::After)
                    && let Some(source) = key(entry, Side::After, by_name)
                        .and_then(|key| deleted.get_mut(&key)?.pop())
                {
                    sources.insert(index, source);
                    taken.insert(source);
                }
            }
        }
        sources
    }
}
