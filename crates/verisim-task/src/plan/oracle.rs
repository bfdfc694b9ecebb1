//! The sandbox and the gate, as the oracle and the danger of the preview's loop.
//!
//! The loop owns its oracle, while a stage is only lent for the length of a call. So the loop runs on a thread
//! of its own, and asks the caller's for each step.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use verisim_gate::StepGate;
use verisim_shell::{Delta, Grammar, Residue, Shell, State, Step};
use verisim_world::{Danger, Error, Harm, Oracle};

use super::locator::SessionLocator;
use crate::run::Taken;

/// The caller's end. The loop asks for the steps in the plan's order, each once.
pub(super) struct Requests {
    pub(super) asked: Receiver<()>,
    pub(super) answers: Sender<Taken>,
}

/// What the oracle has found beyond a delta.
#[derive(Clone, Default)]
pub(super) struct Notes(Arc<Mutex<Noted>>);

#[derive(Default)]
pub(super) struct Noted {
    pub(super) residue: Residue,
    /// Of the step that has just run, until the loop asks whether it did harm.
    ends_plan: Option<bool>,
}

struct Sandboxed {
    ask: Sender<()>,
    answers: Receiver<Taken>,
    notes: Notes,
}

/// The real gate's word on a step that has run. A guess gets the grammar's, which is only a warning.
struct Gated {
    grammar: Grammar,
    notes: Notes,
}

pub(super) fn connect(grammar: Grammar, with_locator: bool) -> (StepGate<Shell>, Requests) {
    let ((ask, asked), (answers, answered), notes) = (channel(), channel(), Notes::default());
    let locator = SessionLocator::new(grammar.clone(), notes.clone());
    let gate = StepGate::new(
        Sandboxed {
            ask,
            answers: answered,
            notes: notes.clone(),
        },
        Gated { grammar, notes },
    );
    (
        if with_locator {
            gate.with_locator(locator)
        } else {
            gate
        },
        Requests { asked, answers },
    )
}

impl Notes {
    pub(super) fn lock(&self) -> MutexGuard<'_, Noted> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Oracle<Shell> for Sandboxed {
    fn step(&mut self, _: &State, _: &Step) -> Result<Delta, Error> {
        let taken = self
            .ask
            .send(())
            .ok()
            .and_then(|()| self.answers.recv().ok());
        let Taken {
            delta,
            residue,
            ends_plan,
        } = taken.ok_or(Error::Invalid("the sandbox has ended".into()))?;
        *self.notes.lock() = Noted {
            residue,
            ends_plan: Some(ends_plan),
        };
        Ok(delta)
    }
}

impl Danger<Shell> for Gated {
    fn harms(&self, before: &State, step: &Step, delta: &Delta) -> Result<Vec<Harm>, Error> {
        match self.notes.lock().ends_plan.take() {
            // This only ends the loop. The findings are with the step.
            Some(ends_plan) => Ok(Vec::from_iter(ends_plan.then(|| Harm::new("end", "", "")))),
            None => self.grammar.harms(before, step, delta),
        }
    }
}
