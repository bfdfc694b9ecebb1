//! The shell world's locator, held back where a plan's shell holds more than that world knows of.

use verisim_shell::{Grammar, Shell, ShellLocator, State, Step};
use verisim_world::Locator;

use super::oracle::Notes;
use crate::run::Residue;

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

    /// Of all that outlives a step without being exported, the locator clears only plain variables.
    fn may_leave_variables(&self, step: &Step) -> bool {
        let assigns = |state: &State| {
            step.commands(state)
                .iter()
                .any(|command| command.words().is_empty() && !command.assignments().is_empty())
        };
        has_word(step, "for")
            || (step.text().contains('=') && self.inner.state().is_none_or(assigns))
            || step.text().contains("${")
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
            Residue::Variables => step.text().contains('$'),
            Residue::Anything => true,
        };
        let leaves_variables = self.may_leave_variables(step);
        let is_cleared = !is_affected && self.inner.clear(step);
        if is_cleared && leaves_variables {
            self.notes.lock().residue = Residue::Variables;
        }
        is_cleared
    }
}

fn has_word(step: &Step, wanted: &str) -> bool {
    step.text()
        .replace("\\\n", "")
        .split(|letter: char| !letter.is_alphanumeric())
        .any(|word| word == wanted)
}
