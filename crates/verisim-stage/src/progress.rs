//! Looks at a stage that is still in use, again and again, without copying or altering it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rustix::fs::Statx;

use crate::entry::Entry;
use crate::error::Context;
use crate::scan::scan_remembering;
use crate::state::{OverlayMarks, State};
use crate::tree::Tree;
use crate::{Baseline, Error, Staged, Upper};

/// What a stage held at the last look.
#[derive(Default)]
pub struct Progress {
    entries: Vec<Entry>,
    readings: Readings,
}

/// The files that have been hashed, by device and inode, so that only those that change are read again.
#[derive(Default)]
pub(crate) struct Readings {
    known: RefCell<HashMap<(u64, u64), (State, OverlayMarks)>>,
    only_linked: bool,
}

impl Progress {
    /// Shows `look` the whole change so far, and the part of it since the last look. Neither may be
    /// committed: a write through `mmap` can escape this, though not [`Staged::seal`].
    ///
    /// `directory` holds the `uppers` under their numbers. Their processes must be frozen meanwhile, and an
    /// [`Epoch`](crate::Epoch) must pass before they go on.
    ///
    /// # Errors
    /// If the change is over `bytes_max` or cannot be read.
    pub fn look<T>(
        &mut self,
        directory: &Path,
        uppers: &[Upper<'_>],
        baseline: &Baseline,
        bytes_max: u64,
        look: impl FnOnce(Staged, Staged) -> T,
    ) -> Result<T, Error> {
        let (entries, unlocked) = scan_remembering(uppers, baseline, bytes_max, &self.readings)?;
        let latest = Staged::new(directory, uppers, difference(&self.entries, &entries));
        self.entries.clone_from(&entries);
        let seen = look(Staged::new(directory, uppers, entries), latest);
        let (staged, store) = (
            Staged::new(directory, uppers, Vec::new()),
            Tree::open(directory).doing("open", directory)?,
        );
        for (path, mode) in unlocked.into_iter().rev() {
            let entry = Entry::new(path, None, None);
            let place = staged.new_place(&store, &entry);
            place
                .and_then(|place| place.set_mode(mode))
                .doing("restore the mode of the staged", &entry.path)?;
        }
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

impl Readings {
    /// For a single look, in which only a file with several names comes up twice.
    pub(crate) fn of_linked_files() -> Self {
        Self {
            only_linked: true,
            ..Self::default()
        }
    }

    pub(crate) fn is_worth_asking(&self) -> bool {
        !self.known.borrow().is_empty()
    }

    pub(crate) fn recall(&self, info: &Statx) -> Option<(State, OverlayMarks)> {
        let now = State::glance(info);
        let is_current =
            |(then, _): &&(State, _)| then.changed == now.changed && then.resembles(&now);
        self.known
            .borrow()
            .get(&now.identity)
            .filter(is_current)
            .cloned()
    }

    pub(crate) fn note(&self, state: &State, marks: OverlayMarks) {
        if state.is_file() && (state.links > 1 || !self.only_linked) {
            self.known
                .borrow_mut()
                .insert(state.identity, (state.clone(), marks));
        }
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
