//! Previews a whole plan before any of it runs.

use std::fmt;

use verisim_gate::{Decision, StepGate};
use verisim_world::{Error, World, WorldModel};

use crate::belief::Belief;
use crate::{Preview, PreviewedStep, Schedule};

/// The most steps in a plan.
pub const PLAN_STEPS_MAX: usize = 10_000;

/// Imagines a plan with a model, and has the gate judge what the schedule asks for.
///
/// The oracle can judge a step only in the state that the earlier ones leave. A consultation therefore
/// runs, judges and counts every step since the last one.
pub struct Previewer<W: World> {
    gate: StepGate<W>,
    model: Box<dyn WorldModel<W> + Send>,
    schedule: Schedule,
}

impl<W: World> Previewer<W> {
    /// A previewer on the [targeted](Schedule::targeted) schedule.
    pub fn new(gate: StepGate<W>, model: impl WorldModel<W> + Send + 'static) -> Self {
        Self {
            gate,
            model: Box::new(model),
            schedule: Schedule::targeted(),
        }
    }

    /// Uses another schedule. One that is not targeted can leave a plan unverified.
    #[must_use]
    pub fn with_schedule(self, schedule: Schedule) -> Self {
        Self { schedule, ..self }
    }

    /// Previews `plan` from the true state `start`, and stops at the first step that is denied.
    pub fn preview(&mut self, start: &W::State, plan: &[W::Action]) -> Result<Preview<W>, Error> {
        Error::check_size("steps in a plan", plan.len(), PLAN_STEPS_MAX)?;
        self.gate.begin(start.clone());
        self.schedule.reset();
        let (before, mut belief) = (self.gate.cost(), Belief::new(start));
        let mut steps = Vec::with_capacity(plan.len());
        for action in plan {
            if self.step(action, &mut belief, &mut steps)? == Some(Decision::Unsafe) {
                break;
            }
        }
        let after = self.gate.cost();
        let (consultations, oracle_steps) = (
            after.consultations - before.consultations,
            after.oracle_steps - before.oracle_steps,
        );
        Ok(Preview {
            steps,
            consultations,
            oracle_steps,
        })
    }

    fn step(
        &mut self,
        action: &W::Action,
        belief: &mut Belief<W>,
        steps: &mut Vec<PreviewedStep<W>>,
    ) -> Result<Option<Decision>, Error> {
        let mut guess = belief.guess(self.model.as_ref(), self.gate.danger(), action)?;
        belief.advance(&mut guess);
        let due = self.schedule.is_due(guess.prediction.uncertainty());
        let verdict = if due { None } else { self.gate.clear(action) };
        let cleared = verdict.is_some();
        steps.push(PreviewedStep {
            guess,
            verdict,
            drift: None,
        });
        if !cleared && (due || self.schedule.is_targeted()) {
            self.consult(action, belief, steps)?;
        } else if !cleared {
            self.gate.defer(action);
        }
        Ok(steps.last().and_then(PreviewedStep::decision))
    }

    fn consult(
        &mut self,
        action: &W::Action,
        belief: &mut Belief<W>,
        steps: &mut Vec<PreviewedStep<W>>,
    ) -> Result<(), Error> {
        let first_unseen = steps
            .iter()
            .rposition(|step| step.truth().is_some())
            .map_or(0, |seen| seen + 1);
        let verdicts = self.gate.consult(action)?;
        steps.truncate(first_unseen + verdicts.len());
        for (step, verdict) in steps[first_unseen..].iter_mut().zip(verdicts) {
            step.verdict = Some(verdict);
        }
        if let Some(last) = steps
            .last_mut()
            .filter(|last| last.decision() == Some(Decision::Safe))
        {
            last.drift = self.gate.truth().map(|truth| belief.correct(truth));
        }
        self.schedule.reset();
        Ok(())
    }
}

impl<W: World> fmt::Debug for Previewer<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Previewer")
            .field("gate", &self.gate)
            .field("schedule", &self.schedule)
            .finish_non_exhaustive()
    }
}
