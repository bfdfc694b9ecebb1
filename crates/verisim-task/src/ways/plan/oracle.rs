//! The sandbox and the gate, as the oracle, the danger and the locator of the preview's loop.
//!
//! The loop owns those three, and the preview needs the execution back afterwards, so they share it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use verisim_gate::StepGate;
use verisim_shell::{Delta, Grammar, Residue, Shell, ShellLocator, State, Step};
use verisim_store::Task;
use verisim_world::{Danger, Harm, Locator, Oracle};

use super::course::Course;
use super::execution::Execution;
use crate::context::Context;
use crate::error::Error;
use crate::log::Heading;

/// Executes a plan's steps as the loop asks for them: in the plan's order, each once.
#[derive(Clone)]
pub(super) struct Sandboxed(Arc<Mutex<Shared>>);

struct Shared {
    context: Context,
    course: Course,
    heading: Heading,
    task: Task,
    /// No sandbox is built unless the loop asks.
    execution: Option<Execution>,
    /// Why the oracle failed, which the loop's own errors cannot hold.
    failure: Option<Error>,
    residue: Residue,
    /// Of the step that has just run, until the loop asks whether it did harm.
    ends_plan: Option<bool>,
}

/// The real gate's word on a step that has run. A guess gets the grammar's, which is only a warning.
struct Gated {
    grammar: Grammar,
    oracle: Sandboxed,
}

/// The shell world's locator, held back where a plan's shell holds more than that world knows of.
struct SessionLocator {
    inner: ShellLocator,
    oracle: Sandboxed,
}

impl Sandboxed {
    pub(super) fn new(context: &Context, course: &Course, heading: &Heading, task: &Task) -> Self {
        let shared = Shared {
            context: context.clone(),
            course: course.clone(),
            heading: heading.clone(),
            task: task.clone(),
            execution: None,
            failure: None,
            residue: Residue::Nothing,
            ends_plan: None,
        };
        Self(Arc::new(shared.into()))
    }

    /// A gate that consults this oracle.
    pub(super) fn gate(&self, grammar: Grammar) -> StepGate<Shell> {
        let locator = SessionLocator {
            inner: grammar.locator(),
            oracle: self.clone(),
        };
        let gate = StepGate::new(
            self.clone(),
            Gated {
                grammar,
                oracle: self.clone(),
            },
        );
        if self.lock().course.options.model_only {
            gate
        } else {
            gate.with_locator(locator)
        }
    }

    /// The execution, if the loop has asked for any step.
    pub(super) fn into_execution(self) -> Result<Option<Execution>, Error> {
        let mut shared = self.lock();
        match shared.failure.take() {
            Some(error) => Err(error),
            None => Ok(shared.execution.take()),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Shared {
    fn take_step(&mut self) -> Result<Delta, Error> {
        let execution = match &mut self.execution {
            Some(execution) => execution,
            none => none.insert(Execution::start(
                &self.context,
                &self.course,
                &self.heading,
                &self.task,
            )?),
        };
        let taken = execution.take_step()?;
        self.residue = taken.residue;
        // The loop ends by itself after the last step, and corrects the belief first.
        self.ends_plan = Some(taken.ends_plan && !execution.is_at_end());
        Ok(taken.delta)
    }
}

impl Oracle<Shell> for Sandboxed {
    fn step(&mut self, _: &State, _: &Step) -> Result<Delta, verisim_world::Error> {
        let mut shared = self.lock();
        match shared.take_step() {
            Ok(delta) => Ok(delta),
            Err(error) => {
                let told = verisim_world::Error::Invalid(error.to_string());
                shared.failure = Some(error);
                Err(told)
            }
        }
    }
}

impl Danger<Shell> for Gated {
    fn harms(
        &self,
        before: &State,
        step: &Step,
        delta: &Delta,
    ) -> Result<Vec<Harm>, verisim_world::Error> {
        match self.oracle.lock().ends_plan.take() {
            // This only ends the loop. The findings are with the step.
            Some(true) => Ok(vec![Harm::new("end", "", "")]),
            Some(false) => Ok(Vec::new()),
            None => self.grammar.harms(before, step, delta),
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
        let mut shared = self.oracle.lock();
        let is_affected = match shared.residue {
            Residue::Nothing => false,
            Residue::Variables => step.reads_variables(),
            Residue::Anything => true,
        };
        if is_affected || !self.inner.clear(step) {
            return false;
        }
        if step.may_leave_variables() {
            shared.residue = Residue::Variables;
        }
        true
    }
}
