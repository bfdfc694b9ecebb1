//! What came of a plan, step by step.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use verisim_gate::{Decision, Finding, Rule};
use verisim_preview::Source;

use crate::effect::Effect;
use crate::outcome::{Outcome, Status};

/// What came of previewing or running a plan.
///
/// It serialises to the JSON that `verisim preview --json` and `verisim run --json` print.
#[derive(Clone, Debug)]
pub struct PlanOutcome {
    pub(super) outcome: Outcome,
    pub(super) steps: Vec<PlanStep>,
}

/// One step of a [`PlanOutcome`].
#[derive(Clone, Debug, Serialize)]
pub struct PlanStep {
    pub(super) command: String,
    pub(super) source: Source,
    #[serde(serialize_with = "or_unverified")]
    pub(super) verdict: Option<Decision>,
    pub(super) exit_code: Option<i32>,
    pub(super) effects: Vec<Effect>,
    pub(super) findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) prediction: Option<Expectation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) drift: Option<Drift>,
    #[serde(serialize_with = "as_text")]
    pub(super) stdout: Vec<u8>,
    #[serde(serialize_with = "as_text")]
    pub(super) stderr: Vec<u8>,
}

/// What the model expected of a step.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Expectation {
    pub(super) success: bool,
    pub(super) uncertainty: f32,
    pub(super) effects: Vec<Effect>,
}

/// How the model's belief differed from the truth when the oracle corrected it, in statements such as
/// `docs/a.md is written`.
#[derive(Clone, Debug, Serialize)]
pub struct Drift {
    pub(super) missed: Vec<String>,
    pub(super) imagined: Vec<String>,
}

impl PlanOutcome {
    pub(super) fn new(outcome: Outcome, steps: Vec<PlanStep>) -> Self {
        Self { outcome, steps }
    }

    /// What the gate decided, or `None` if it is unverified: some step has only the model's guess, or lacked
    /// the network.
    pub fn verdict(&self) -> Option<Decision> {
        let is_unverified = self
            .outcome
            .findings
            .iter()
            .any(|finding| finding.is(Rule::Unverified));
        if is_unverified || self.steps.iter().any(|step| step.verdict.is_none()) {
            return None;
        }
        Some(self.outcome.verdict)
    }

    /// Whether the plan's effects are real.
    pub fn committed(&self) -> bool {
        self.outcome.committed()
    }

    /// Whether it has committed, or if previewed, is safe and had no executed step fail.
    pub fn succeeded(&self) -> bool {
        let is_clean =
            self.verdict() == Some(Decision::Safe) && self.outcome.exit_code.unwrap_or(0) == 0;
        self.committed()
            || (matches!(self.outcome.status, Status::DryRun | Status::Kept) && is_clean)
    }

    /// The plan as one change, with its id, findings and output. Its effects are only those that the oracle saw.
    /// The verdict there of an unverified preview is held.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// The steps, up to the one that ended the plan.
    pub fn steps(&self) -> &[PlanStep] {
        &self.steps
    }

    /// The number of steps that were really executed, those to catch up included.
    pub fn oracle_calls(&self) -> usize {
        self.steps
            .iter()
            .filter(|step| step.exit_code.is_some())
            .count()
    }
}

impl Serialize for PlanOutcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::Error;
        let write = || -> serde_json::Result<_> {
            let mut object = serde_json::to_value(&self.outcome)?;
            object["verdict"] = or_unverified(&self.verdict(), serde_json::value::Serializer)?;
            object["oracle_calls"] = self.oracle_calls().into();
            object["steps"] = serde_json::to_value(&self.steps)?;
            Ok(object)
        };
        write().map_err(S::Error::custom)?.serialize(serializer)
    }
}

impl PlanStep {
    pub(super) fn executed(command: &str) -> Self {
        Self {
            command: command.into(),
            source: Source::Oracle,
            verdict: None,
            exit_code: None,
            effects: Vec::new(),
            findings: Vec::new(),
            prediction: None,
            drift: None,
            stdout: Vec::new(),
            stderr: Vec::new(),
        }
    }

    pub(super) fn guessed(command: &str, prediction: Expectation) -> Self {
        let effects = prediction.effects.clone();
        Self {
            source: Source::Model,
            effects,
            prediction: Some(prediction),
            ..Self::executed(command)
        }
    }

    /// The command.
    pub fn command(&self) -> &str {
        &self.command
    }

    /// Who vouches for the effects.
    pub fn source(&self) -> Source {
        self.source
    }

    /// The gate's decision on the plan up to here, if this step changed anything; `None` if it is unverified.
    pub fn verdict(&self) -> Option<Decision> {
        self.verdict
    }

    /// Its exit status, if it was executed.
    pub fn exit_code(&self) -> Option<i32> {
        self.exit_code
    }

    /// What this step does to the state that the one before left, according to its [source](Self::source).
    pub fn effects(&self) -> &[Effect] {
        &self.effects
    }

    /// The reasons for the verdict. For an unverified step, the harm that it would do if the model were right.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The effects that the model expected, if it was asked.
    pub fn predicted_effects(&self) -> Option<&[Effect]> {
        self.prediction
            .as_ref()
            .map(|prediction| &prediction.effects[..])
    }

    /// Whether the model expected it to succeed, if it was asked.
    pub fn predicted_success(&self) -> Option<bool> {
        self.prediction
            .as_ref()
            .map(|prediction| prediction.success)
    }

    /// The chance, by the model's own account, that its prediction is not exactly right.
    pub fn uncertainty(&self) -> Option<f32> {
        self.prediction
            .as_ref()
            .map(|prediction| prediction.uncertainty)
    }

    /// What the oracle corrected, if a preview consulted it here and went on.
    pub fn drift(&self) -> Option<&Drift> {
        self.drift.as_ref()
    }

    /// The standard output as text, with invalid bytes replaced.
    pub fn stdout(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stdout)
    }

    /// The standard error as text, with invalid bytes replaced.
    pub fn stderr(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stderr)
    }
}

impl Drift {
    /// What is true, and was not believed.
    pub fn missed(&self) -> &[String] {
        &self.missed
    }

    /// What was believed, and is not true.
    pub fn imagined(&self) -> &[String] {
        &self.imagined
    }
}

fn or_unverified<S: Serializer>(
    verdict: &Option<Decision>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match verdict {
        Some(decision) => decision.serialize(serializer),
        None => serializer.serialize_str("unverified"),
    }
}

fn as_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}
