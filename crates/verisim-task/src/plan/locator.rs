//! The shell world's locator, held back where a plan's shell holds more than that world knows of.

use verisim_shell::{Grammar, Residue, Shell, ShellLocator, State, Step};
use verisim_world::Locator;

use super::oracle::Notes;

pub(super) struct SessionLocator {
    inner: ShellLocator,
    notes: Notes,
}

impl SessionLocator {
    pub(super) fn new(grammar: Grammar, notes: Notes) -> Self {
        Self {
            inner: grammar.locator(),
            notes,
        }
    }
}

impl Locator<Shell> for SessionLocator {
    fn trust(&mut self, state: &State) {
        self.inner.trust(state);
    }

    fn forget(&mut self) {
        self.inner.forget();
    }

    fn clear(&mut self, step: &Step) -> bool {
        let residue = self.notes.lock().residue;
        let is_affected = match residue {
            Residue::Nothing => false,
            Residue::Variables => step.reads_variables(),
            Residue::Anything => true,
        };
        let is_cleared = !is_affected && self.inner.clear(step);
        if is_cleared && step.may_leave_variables() {
            self.notes.lock().residue = Residue::Variables;
        }
        is_cleared
    }
}
