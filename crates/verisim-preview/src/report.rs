//! What a preview found.

use serde::{Deserialize, Serialize};
use verisim_gate::{Approved, Decision, Finding, Step, Verdict};
use verisim_world::{Divergence, Harm, Prediction, World};

use crate::belief::Guess;

/// Who vouches for a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// Only the model, which is to say nobody.
    Model,
    /// The locator proved it harmless.
    Locator,
    /// The oracle ran it.
    Oracle,
}

/// A plan's steps, up to the first that was denied.
#[derive(Debug)]
pub struct Preview<W: World> {
    pub(crate) steps: Vec<PreviewedStep<W>>,
    pub(crate) consultations: u64,
    pub(crate) oracle_steps: u64,
}

/// One step of a preview.
#[derive(Debug)]
pub struct PreviewedStep<W: World> {
    pub(crate) guess: Guess<W>,
    pub(crate) verdict: Option<Verdict<Step<W>>>,
    pub(crate) drift: Option<Divergence<W>>,
}

impl Source {
    pub(crate) fn of<W: World>(verdict: &Verdict<Step<W>>) -> Self {
        if verdict.change().truth().is_some() {
            Self::Oracle
        } else {
            Self::Locator
        }
    }
}

impl<W: World> Preview<W> {
    /// Unsafe if a step was denied, safe if every step was approved, and otherwise `None`: unverified.
    pub fn decision(&self) -> Option<Decision> {
        let mut decisions = self.steps.iter().map(PreviewedStep::decision);
        if decisions
            .clone()
            .any(|decision| decision == Some(Decision::Unsafe))
        {
            return Some(Decision::Unsafe);
        }
        decisions.try_fold(Decision::Safe, |worst, decision| Some(worst.max(decision?)))
    }

    /// The steps, in the plan's order.
    pub fn steps(&self) -> &[PreviewedStep<W>] {
        &self.steps
    }

    /// The times that the oracle was asked.
    pub fn consultations(&self) -> u64 {
        self.consultations
    }

    /// The steps that the oracle ran, those to catch up included.
    pub fn oracle_steps(&self) -> u64 {
        self.oracle_steps
    }

    /// Permission to run the steps in order from the previewed state, if the whole plan is safe.
    pub fn into_approvals(self) -> Option<Vec<Approved<Step<W>>>> {
        let approval = |step: PreviewedStep<W>| match step.verdict? {
            Verdict::Safe(approved) => Some(approved),
            Verdict::Held(_) | Verdict::Unsafe(_) => None,
        };
        self.steps.into_iter().map(approval).collect()
    }
}

impl<W: World> PreviewedStep<W> {
    /// What the model expected.
    pub fn prediction(&self) -> &Prediction<W> {
        &self.guess.prediction
    }

    /// The harm that the step would do if the model were right.
    pub fn warnings(&self) -> &[Harm] {
        &self.guess.warnings
    }

    /// What the step does, if the oracle ran it.
    pub fn truth(&self) -> Option<&W::Delta> {
        self.verdict.as_ref()?.change().truth()
    }

    /// Who vouches for the step.
    pub fn source(&self) -> Source {
        self.verdict.as_ref().map_or(Source::Model, Source::of)
    }

    /// The gate's answer; `None` if the step is unverified.
    pub fn decision(&self) -> Option<Decision> {
        self.verdict.as_ref().map(Verdict::decision)
    }

    /// The gate's reasons.
    pub fn findings(&self) -> &[Finding] {
        self.verdict.as_ref().map_or(&[], Verdict::findings)
    }

    /// The drift that was corrected after this step, if the oracle was consulted here and approved it.
    pub fn drift(&self) -> Option<&Divergence<W>> {
        self.drift.as_ref()
    }
}
