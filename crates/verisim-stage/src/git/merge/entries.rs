//! Merges lists whose entries have names: an index, packed refs, a tree.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::SystemTime;

use gix_hash::ObjectId;
use gix_index::entry::{Flags, Mode, Stat};

/// The versions of one thing. `ours` is the command's, and `theirs` is real.
#[derive(Clone, Copy)]
pub(super) struct Sides<T> {
    pub(super) base: T,
    pub(super) ours: T,
    pub(super) theirs: T,
}

/// What an index has for a path: one entry, or several during a conflict.
#[derive(Clone, Default)]
struct Indexed {
    content: Vec<(ObjectId, Mode, Flags)>,
    /// Only a cache.
    stats: Vec<Stat>,
}

impl<T> Sides<T> {
    pub(super) fn try_map<U>(self, convert: impl Fn(T) -> Option<U>) -> Option<Sides<U>> {
        Some(Sides {
            base: convert(self.base)?,
            ours: convert(self.ours)?,
            theirs: convert(self.theirs)?,
        })
    }
}

impl<V: Clone + PartialEq> Sides<BTreeMap<Vec<u8>, V>> {
    /// Each entry as the side that has changed it has it. Where both have, `both` decides, or else there is no merge.
    pub(super) fn merge(
        &self,
        mut both: impl FnMut(Sides<Option<&V>>) -> Option<V>,
    ) -> Option<BTreeMap<Vec<u8>, V>> {
        let names: BTreeSet<&Vec<u8>> = self.ours.keys().chain(self.theirs.keys()).collect();
        let mut merged = BTreeMap::new();
        for name in names {
            let [base, ours, theirs] =
                [&self.base, &self.ours, &self.theirs].map(|all| all.get(name));
            let chosen = if ours == base || ours == theirs {
                theirs.cloned()
            } else if theirs == base {
                ours.cloned()
            } else {
                Some(both(Sides { base, ours, theirs })?)
            };
            merged.extend(chosen.map(|chosen| (name.clone(), chosen)));
        }
        Some(merged)
    }
}

impl PartialEq for Indexed {
    fn eq(&self, other: &Self) -> bool {
        self.content == other.content
    }
}

/// `None` also for a split or sparse index that both sides have really changed.
pub(super) fn index(files: Sides<&[u8]>, hash: gix_hash::Kind) -> Option<Vec<u8>> {
    let sides = files.try_map(|bytes| read_index(bytes, hash))?;
    if sides.ours == sides.base {
        return Some(files.theirs.into());
    }
    let merged = sides.merge(|_| None)?;
    let mut state = gix_index::State::new(hash);
    for (path, indexed) in &merged {
        let mut slashes = (0..path.len()).filter(|at| path[*at] == b'/');
        if path.ends_with(b"/") || slashes.any(|at| merged.contains_key(&path[..at])) {
            return None;
        }
        for (&(id, mode, flags), &stat) in indexed.content.iter().zip(&indexed.stats) {
            state.dangerously_push_entry(stat, id, flags, mode, path[..].into());
        }
    }
    let mut bytes = Vec::new();
    let file = gix_index::File::from_state(state, "index");
    file.write_to(&mut bytes, Default::default()).ok()?;
    Some(bytes)
}

fn read_index(bytes: &[u8], hash: gix_hash::Kind) -> Option<BTreeMap<Vec<u8>, Indexed>> {
    let mut entries: BTreeMap<Vec<u8>, Indexed> = BTreeMap::new();
    if bytes.is_empty() {
        return Some(entries);
    }
    let time = SystemTime::UNIX_EPOCH.into();
    let (state, _) = gix_index::State::from_bytes(bytes, time, hash, Default::default()).ok()?;
    if state.link().is_some() {
        return None;
    }
    for entry in state.entries() {
        let indexed = entries.entry(entry.path(&state).to_vec()).or_default();
        indexed.content.push((entry.id, entry.mode, entry.flags));
        indexed.stats.push(entry.stat);
    }
    Some(entries)
}

pub(super) fn packed_refs(files: Sides<&[u8]>) -> Option<Vec<u8>> {
    let merged = files.try_map(read_packed_refs)?.merge(|_| None)?;
    // It claims no peeling, so git looks for itself where a tag has no such line.
    let mut text = b"# pack-refs with: sorted \n".to_vec();
    text.extend(merged.into_values().flatten());
    Some(text)
}

/// Each ref's line, with the next if that says what the ref tags.
pub(super) fn read_packed_refs(text: &[u8]) -> Option<BTreeMap<Vec<u8>, Vec<u8>>> {
    let mut refs: Vec<(Vec<u8>, Vec<u8>)> = Vec::new();
    for line in lines(text).filter(|line| !line.starts_with(b"#")) {
        if line.starts_with(b"^") {
            refs.last_mut()?.1.extend(line);
        } else {
            let name = line.splitn(2, |byte| *byte == b' ').nth(1)?;
            refs.push((name.trim_ascii_end().into(), line.into()));
        }
    }
    Some(refs.into_iter().collect())
}

/// The entries that only our reflog has.
pub(super) fn new_log_lines<'a>(ours: &'a [u8], theirs: &[u8]) -> Vec<&'a [u8]> {
    let known: HashSet<&[u8]> = lines(theirs).collect();
    lines(ours).filter(|line| !known.contains(line)).collect()
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}
