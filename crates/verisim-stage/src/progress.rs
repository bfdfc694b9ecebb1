//! Looks at a stage that is still in use, again and again, without copying or altering it.

use std::collections::BTreeMap;
use std::path::Path;

use crate::entry::Entry;
use crate::error::Error;
use crate::layers::Layers;
use crate::readings::Readings;
use crate::scan::{Found, scan};
use crate::staged::Staged;
use crate::state::State;

/// What a stage held at the last look.
#[derive(Default)]
pub struct Progress {
    entries: Vec<Entry>,
    readings: Readings,
}

impl Progress {
    /// Shows `look` the whole change so far, and the part of it since the last look. Neither may be
    /// committed: a write through `mmap` can escape this, though not [`Staged::seal`].
    ///
    /// `directory` holds the upper directories under their numbers. Their processes must be frozen meanwhile, and an
    /// [`Epoch`](crate::Epoch) must pass before they go on.
    ///
    /// # Errors
    /// If the change is too large or cannot be read.
    pub fn look<T>(
        &mut self,
        directory: &Path,
        layers: &Layers<'_>,
        look: impl FnOnce(Staged, Staged) -> T,
    ) -> Result<T, Error> {
        let uppers = layers.uppers;
        let Found {
            entries, unlocked, ..
        } = scan(layers, &self.readings)?;
        let latest = Staged::new(directory, uppers, difference(&self.entries, &entries));
        self.entries.clone_from(&entries);
        let seen = look(Staged::new(directory, uppers, entries), latest);
        layers.lock_again(&unlocked)?;
        Ok(seen)
    }
}

impl std::fmt::Debug for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Progress")
            .field("entries", &self.entries.len())
            .finish_non_exhaustive()
    }
}

/// Both lists are changes to the real tree, so a path that one of them lacks is as it really is there.
fn difference(earlier: &[Entry], later: &[Entry]) -> Vec<Entry> {
    let mut sides: BTreeMap<&Path, [&Option<State>; 2]> = BTreeMap::new();
    for entry in earlier.iter().filter(|entry| !entry.incidental) {
        sides.insert(&entry.path, [&entry.after, &entry.before]);
    }
    for entry in later.iter().filter(|entry| !entry.incidental) {
        sides.entry(&entry.path).or_insert([&entry.before; 2])[1] = &entry.after;
    }
    let differs = |(_, sides): &(_, [&Option<State>; 2])| match sides {
        [Some(old), Some(new)] => {
            !old.equals(new)
                || (!old.is_directory() && (old.modified, old.links) != (new.modified, new.links))
        }
        [old, new] => old.is_some() != new.is_some(),
    };
    sides
        .into_iter()
        .filter(differs)
        .map(|(path, [old, new])| Entry::new(path.into(), old.clone(), new.clone()))
        .collect()
}
