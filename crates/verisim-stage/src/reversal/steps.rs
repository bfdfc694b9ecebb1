//! What a series of changes did to each path.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::copies::{self, Vault};
use crate::entry::{Entry, Side};
use crate::sqlite::names::{JOURNAL, LOG, SHARED_MEMORY, beside};
use crate::staged::{Staged, rebased};
use crate::state::{State, Time};
use crate::tree::{Place, Tree};

/// Committed changes that are to be taken back.
#[derive(Debug, Default)]
pub struct Reversal {
    /// Oldest first. A path has more than one step only if somebody else changed it in between.
    pub(super) paths: BTreeMap<PathBuf, Vec<Step>>,
    /// For each file that was moved, the first name that it had.
    pub(super) moves: BTreeMap<PathBuf, PathBuf>,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) before: Option<Version>,
    pub(super) after: Option<Version>,
    /// The path is a directory in which something changed.
    pub(super) incidental: bool,
    /// The file may only have grown, so that no copy of it was left.
    pub(super) may_have_grown: bool,
}

/// What was at a path, and where its content is to be had.
#[derive(Clone, Debug)]
pub(super) struct Version {
    pub(super) state: State,
    pub(super) content: Content,
    /// If it has only grown since, the version that a later change displaced.
    pub(super) grown: Option<Box<Version>>,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    /// In the directory of a change, or else in the vault.
    Stored {
        directory: Rc<Path>,
        side: Side,
        slot: usize,
    },
    Real(PathBuf),
    Merged(Vec<u8>),
}

impl Reversal {
    /// Takes back one change.
    pub fn of(change: Staged) -> Self {
        let mut reversal = Self::default();
        reversal.add(change);
        reversal
    }

    /// Takes back `change` too, which is later than all that were added.
    pub fn add(&mut self, change: Staged) {
        let mut source_slots = HashMap::new();
        for (target, source) in change.move_sources() {
            source_slots.insert(target, change.entries[source].slot);
            let source = &change.entries[source].path;
            let first = self.moves.remove(source).unwrap_or_else(|| source.clone());
            self.moves
                .insert(change.entries[target].path.clone(), first);
        }
        let directory: Rc<Path> = change.directory.into();
        for (index, entry) in change.entries.into_iter().enumerate() {
            let mut step = Step::of(&entry, &directory);
            // The only copy of what was moved here is that of the file that left.
            if let (Some(after), Some(&slot)) = (&mut step.after, source_slots.get(&index)) {
                after.content = Content::Stored {
                    directory: directory.clone(),
                    side: Side::Before,
                    slot,
                };
            }
            // Most paths have one step, and room for four would double the memory of an undo.
            let steps = self
                .paths
                .entry(entry.path)
                .or_insert_with(|| Vec::with_capacity(1));
            match steps.last_mut() {
                Some(last)
                    if last.incidental
                        || step.incidental
                        || are_same(&last.after, &step.before) =>
                {
                    if last.may_have_grown
                        && !step.may_have_grown
                        && let Some(first) = &mut last.before
                    {
                        first.grown = step.before.map(Box::new);
                        last.may_have_grown = false;
                    }
                    last.after = step.after;
                    last.incidental &= step.incidental;
                }
                _ => steps.push(step),
            }
        }
    }

    /// Puts what `change` displaced at or below `top` at `target`, and removes nothing that it made.
    pub fn of_displaced(change: &Staged, top: &Path, target: &Path) -> Self {
        let directory: Rc<Path> = change.directory.as_path().into();
        let mut reversal = Self::default();
        for entry in change.subtree(top) {
            let stays_a_directory =
                entry.is_directory(Side::Before) && entry.is_directory(Side::After);
            if entry.before.is_some() && !stays_a_directory {
                let path = rebased(&entry.path, top, target);
                reversal
                    .paths
                    .insert(path, vec![Step::of(entry, &directory)]);
            }
        }
        reversal.add_database_files(change, top, target, &directory);
        reversal
    }

    /// Whether there is nothing to take back.
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Whether at most git's index and the times of its files would change.
    pub fn only_touches_git_index(&self) -> bool {
        self.paths.iter().all(|(path, steps)| {
            let is_untouched = |step: &Step| are_same(&step.before, &step.after);
            steps.iter().all(|step| step.incidental)
                || (is_in_git(path) && (path.ends_with("index") || steps.iter().all(is_untouched)))
        })
    }

    /// A database's log fits one version of it only, so that of the time comes back with it, and a later one goes.
    fn add_database_files(
        &mut self,
        change: &Staged,
        main: &Path,
        target: &Path,
        directory: &Rc<Path>,
    ) {
        let written = change
            .entries
            .iter()
            .filter_map(|entry| entry.after.as_ref());
        let committed = written.map(|state| state.changed).max().unwrap_or_default();
        let restores_main = self.paths.contains_key(target);
        for ending in [LOG, JOURNAL, SHARED_MEMORY] {
            let path = beside(target, ending);
            let step = match change.entry(&beside(main, ending)) {
                Some(entry) => Step::of(entry, directory),
                None if restores_main && was_written_since(&path, committed) => Step {
                    before: None,
                    after: None,
                    incidental: false,
                    may_have_grown: false,
                },
                None => continue,
            };
            self.paths.insert(path, vec![step]);
        }
    }
}

impl Step {
    fn of(entry: &Entry, directory: &Rc<Path>) -> Self {
        let version = |side| {
            Some(Version {
                state: entry.state(side)?.clone(),
                content: Content::Stored {
                    directory: directory.clone(),
                    side,
                    slot: entry.slot,
                },
                grown: None,
            })
        };
        Self {
            before: version(Side::Before),
            after: version(Side::After),
            incidental: entry.incidental,
            may_have_grown: entry.is_large_and_grows(),
        }
    }
}

impl Version {
    pub(super) fn real(path: &Path, state: State) -> Self {
        Self {
            state,
            content: Content::Real(path.into()),
            grown: None,
        }
    }

    /// The files that may have its content.
    pub(super) fn places(&self) -> Vec<Place> {
        match &self.content {
            Content::Stored {
                directory,
                side,
                slot,
            } => copies::places_of(directory, *side, *slot),
            Content::Real(path) => Vec::from_iter(Tree::real().and_then(|real| real.place(path))),
            Content::Merged(_) => Vec::new(),
        }
    }

    /// Its content, checked.
    pub(super) fn read(&self, vault: &dyn Vault) -> Option<Vec<u8>> {
        if let Content::Merged(content) = &self.content {
            return Some(content.clone());
        }
        if self.state.node.size == 0 {
            return Some(Vec::new());
        }
        let loose = self
            .places()
            .iter()
            .find_map(|place| copies::read_checked(place, &self.state));
        loose.or_else(|| vault.read(self.state.node.digest?))
    }
}

/// Equal but for times.
pub(super) fn are_same(one: &Option<Version>, other: &Option<Version>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.state.equals(&other.state),
        (None, None) => true,
        _ => false,
    }
}

pub(super) fn is_in_git(path: &Path) -> bool {
    path.iter().any(|name| name == ".git")
}

fn was_written_since(path: &Path, time: Time) -> bool {
    let found = Tree::real().and_then(|real| real.stat(path));
    matches!(found, Ok(Some(info)) if State::glance(&info).modified >= time)
}
