//! Gates an agent's actions one at a time, on a live system.

use std::fmt;

use verisim_gate::{Approved, Cost, Decision, Finding, Step, StepGate, System, Verdict};
use verisim_world::{Divergence, Error, Oracle, Prediction, World, WorldModel};

use crate::belief::Belief;
use crate::{Schedule, Source};

/// Stands between an agent and a live system, and runs only what the gate approves.
///
/// It learns the true state only by consulting. The locator's proofs assume that nothing else changes the
/// system in between; call [`Guard::forget`] when something has.
pub struct Guard<W: World, S> {
    gate: StepGate<W>,
    model: Box<dyn WorldModel<W> + Send>,
    schedule: Schedule,
    system: S,
    belief: Option<Belief<W>>,
}

/// What became of one action.
#[derive(Debug)]
#[non_exhaustive]
pub struct Ruling<W: World> {
    /// The action ran if, and only if, this is safe.
    pub decision: Decision,
    /// The gate's reasons.
    pub findings: Vec<Finding>,
    /// The locator or the oracle; never the model.
    pub source: Source,
    /// What the model expected, once a first consultation has given it a state to imagine from.
    pub prediction: Option<Prediction<W>>,
    /// The drift that a consultation corrected.
    pub drift: Option<Divergence<W>>,
}

/// A stand-in for a live system: a state that an oracle advances.
#[derive(Debug)]
pub struct Simulation<W: World, O> {
    oracle: O,
    state: W::State,
}

impl<W: World, S: System<W>> Guard<W, S> {
    /// A guard that consults where the locator cannot clear an action.
    pub fn new(
        mut gate: StepGate<W>,
        model: impl WorldModel<W> + Send + 'static,
        system: S,
    ) -> Self {
        gate.forget();
        Self {
            gate,
            model: Box::new(model),
            schedule: Schedule::targeted(),
            system,
            belief: None,
        }
    }

    /// Adds the schedule's consultations. It cannot remove one that the locator demands.
    #[must_use]
    pub fn with_schedule(self, schedule: Schedule) -> Self {
        Self { schedule, ..self }
    }

    /// Judges `action`, and runs it if it is safe.
    pub fn submit(&mut self, action: &W::Action) -> Result<Ruling<W>, Error> {
        self.judge_and_run(action).inspect_err(|_| self.forget())
    }

    /// Drops all knowledge of the system's state.
    pub fn forget(&mut self) {
        self.gate.forget();
        self.belief = None;
    }

    /// The live system.
    pub fn system(&self) -> &S {
        &self.system
    }

    /// What verification has cost so far.
    pub fn cost(&self) -> Cost {
        self.gate.cost()
    }

    fn judge_and_run(&mut self, action: &W::Action) -> Result<Ruling<W>, Error> {
        let guess = self
            .belief
            .as_ref()
            .map(|belief| belief.guess(self.model.as_ref(), self.gate.danger(), action));
        let mut guess = guess.transpose()?;
        let due = self.schedule.is_due(
            guess
                .as_ref()
                .map_or(1.0, |guess| guess.prediction.uncertainty()),
        );
        let verdict = match if due { None } else { self.gate.clear(action) } {
            Some(cleared) => cleared,
            None => self.gate.consult_live(&mut self.system, action)?,
        };
        let (decision, findings, source) = (
            verdict.decision(),
            verdict.findings().to_vec(),
            Source::of(&verdict),
        );
        if let Verdict::Safe(approved) = verdict {
            self.system.run(approved)?;
            if let Some((belief, guess)) = self.belief.as_mut().zip(guess.as_mut()) {
                belief.advance(guess);
            }
        }
        let drift = if source == Source::Oracle {
            self.correct()
        } else {
            None
        };
        Ok(Ruling {
            decision,
            findings,
            source,
            prediction: guess.map(|guess| guess.prediction),
            drift,
        })
    }

    fn correct(&mut self) -> Option<Divergence<W>> {
        self.schedule.reset();
        let truth = self.gate.truth()?;
        let drift = self.belief.as_mut().map(|belief| belief.correct(truth));
        self.belief.get_or_insert_with(|| Belief::new(truth));
        drift
    }
}

impl<W: World, S> fmt::Debug for Guard<W, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard")
            .field("gate", &self.gate)
            .field("schedule", &self.schedule)
            .finish_non_exhaustive()
    }
}

impl<W: World, O: Oracle<W>> Simulation<W, O> {
    /// A system that starts in `state`.
    pub fn new(oracle: O, state: W::State) -> Self {
        Self { oracle, state }
    }

    /// The present state.
    pub fn state(&self) -> &W::State {
        &self.state
    }
}

impl<W: World, O: Oracle<W>> System<W> for Simulation<W, O> {
    fn look(&mut self) -> Result<W::State, Error> {
        Ok(self.state.clone())
    }

    fn run(&mut self, step: Approved<Step<W>>) -> Result<(), Error> {
        let delta = self.oracle.step(&self.state, step.change().action())?;
        W::apply(&mut self.state, &delta)
    }
}
