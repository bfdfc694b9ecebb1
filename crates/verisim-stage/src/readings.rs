//! Remembers the hashes of files, so that a scan need not read one twice.

use std::cell::RefCell;
use std::collections::HashMap;

use rustix::fs::Statx;

use crate::state::{OverlayMarks, State};

/// The files that have been hashed, by device and inode, so that only those that change are read again.
#[derive(Default)]
pub(crate) struct Readings {
    known: RefCell<HashMap<(u64, u64), (State, OverlayMarks)>>,
    only_linked: bool,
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
