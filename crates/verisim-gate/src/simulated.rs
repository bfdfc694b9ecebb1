//! Verdicts on the steps of any [`World`].
//!
//! No function here accepts a delta or a prediction. The gate asks the oracle and the locator itself, and
//! keeps the state that they reason from, so a model's guess has no way into a verdict.

use std::collections::VecDeque;
use std::fmt;

use verisim_world::{Danger, Error, Harm, Locator, NoLocator, Oracle, World};

use crate::finding::Finding;
use crate::rule::Decision;
use crate::verdict::{Approved, Verdict};

/// The most steps that may run unseen before the locator's proofs are no longer taken.
const UNSEEN_MAX: usize = 65_536;

/// An action that the gate has judged. Only the gate makes one.
///
/// ```compile_fail,E0451
/// use verisim_world::{Prediction, network::{Action, Network}};
///
/// fn forge(guess: Prediction<Network>) -> verisim_gate::Step<Network> {
///     verisim_gate::Step { action: Action::Advance, truth: Some(guess.delta().clone()) }
/// }
/// ```
#[derive(Debug)]
pub struct Step<W: World> {
    action: W::Action,
    truth: Option<W::Delta>,
}

/// The live system that an agent acts on.
pub trait System<W: World> {
    /// Reads the true state.
    fn look(&mut self) -> Result<W::State, Error>;

    /// Carries out an approved action.
    fn run(&mut self, step: Approved<Step<W>>) -> Result<(), Error>;
}

/// What verification has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cost {
    /// The times that the truth was asked for. Every look at a live system is one.
    pub consultations: u64,
    /// The steps that the oracle ran, those to catch up included.
    pub oracle_steps: u64,
}

/// Judges a sequence of actions, each on the oracle's truth or on a locator's proof.
///
/// It takes each action that it does not deny to have run, and each that it denies not to have.
pub struct StepGate<W: World> {
    oracle: Box<dyn Oracle<W> + Send>,
    danger: Box<dyn Danger<W> + Send>,
    locator: Box<dyn Locator<W> + Send>,
    /// The last true state, which the `unseen` actions followed.
    known: Option<W::State>,
    unseen: VecDeque<W::Action>,
    cost: Cost,
}

impl<W: World> Step<W> {
    /// The action.
    pub fn action(&self) -> &W::Action {
        &self.action
    }

    /// What the oracle said that it does; `None` if a locator cleared it.
    pub fn truth(&self) -> Option<&W::Delta> {
        self.truth.as_ref()
    }
}

impl<W: World> StepGate<W> {
    /// A gate that knows no state yet, and needs the oracle for every action.
    pub fn new(
        oracle: impl Oracle<W> + Send + 'static,
        danger: impl Danger<W> + Send + 'static,
    ) -> Self {
        Self {
            oracle: Box::new(oracle),
            danger: Box::new(danger),
            locator: Box::new(NoLocator),
            known: None,
            unseen: VecDeque::new(),
            cost: Cost::default(),
        }
    }

    /// Accepts the proofs of `locator`, which must locate every harm of the gate's danger.
    #[must_use]
    pub fn with_locator(mut self, locator: impl Locator<W> + Send + 'static) -> Self {
        self.locator = Box::new(locator);
        self.forget();
        self
    }

    /// Starts a new sequence. Verdicts hold for this state alone, so give the true one, never a belief.
    pub fn begin(&mut self, truth: W::State) {
        self.unseen.clear();
        self.locator.trust(&truth);
        self.known = Some(truth);
    }

    /// Drops all knowledge of the state, as after a change that the gate did not judge.
    pub fn forget(&mut self) {
        self.unseen.clear();
        self.locator.forget();
        self.known = None;
    }

    /// Approves `action` as the next step, if the locator proves it harmless.
    pub fn clear(&mut self, action: &W::Action) -> Option<Verdict<Step<W>>> {
        if self.unseen.len() >= UNSEEN_MAX || !self.locator.clear(action) {
            return None;
        }
        self.unseen.push_back(action.clone());
        let step = Step {
            action: action.clone(),
            truth: None,
        };
        Some(Verdict::from_findings(step, Vec::new()))
    }

    /// Lets `action` be the next step with no verdict. The next consultation judges it.
    pub fn defer(&mut self, action: &W::Action) {
        self.locator.forget();
        self.unseen.push_back(action.clone());
    }

    /// Has the oracle run every unseen step and then `action`, and judges each, up to the first denial.
    pub fn consult(&mut self, action: &W::Action) -> Result<Vec<Verdict<Step<W>>>, Error> {
        // Whatever fails below leaves the gate knowing nothing.
        let mut steps = std::mem::take(&mut self.unseen);
        self.locator.forget();
        let Some(mut state) = self.known.take() else {
            return Err(Error::Invalid(
                "the gate knows no state; begin from one".into(),
            ));
        };

        self.cost.consultations += 1;
        steps.push_back(action.clone());
        let mut verdicts = Vec::with_capacity(steps.len());
        for step in steps {
            let verdict = self.judge(&mut state, step)?;
            let decision = verdict.decision();
            verdicts.push(verdict);
            if decision != Decision::Safe {
                break;
            }
        }
        self.begin(state);
        Ok(verdicts)
    }

    /// Looks at the live system in place of catching up, and judges `action` on what the oracle says.
    pub fn consult_live(
        &mut self,
        system: &mut dyn System<W>,
        action: &W::Action,
    ) -> Result<Verdict<Step<W>>, Error> {
        self.forget();
        self.cost.consultations += 1;
        let mut state = system.look()?;
        let verdict = self.judge(&mut state, action.clone())?;
        self.begin(state);
        Ok(verdict)
    }

    /// The present true state, if no step has gone unseen since it was learned.
    pub fn truth(&self) -> Option<&W::State> {
        self.known.as_ref().filter(|_| self.unseen.is_empty())
    }

    /// What counts as harm.
    pub fn danger(&self) -> &dyn Danger<W> {
        self.danger.as_ref()
    }

    /// What all of this gate's verdicts have cost.
    pub fn cost(&self) -> Cost {
        self.cost
    }

    fn judge(
        &mut self,
        state: &mut W::State,
        action: W::Action,
    ) -> Result<Verdict<Step<W>>, Error> {
        self.cost.oracle_steps += 1;
        let delta = self.oracle.step(state, &action)?;
        let harms = self.danger.harms(state, &action, &delta)?;
        if harms.is_empty() {
            W::apply(state, &delta)?;
        }
        let findings = harms.iter().map(finding).collect();
        let step = Step {
            action,
            truth: Some(delta),
        };
        Ok(Verdict::from_findings(step, findings))
    }
}

impl<W: World> fmt::Debug for StepGate<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StepGate")
            .field("unseen", &self.unseen.len())
            .field("cost", &self.cost)
            .finish_non_exhaustive()
    }
}

fn finding(harm: &Harm) -> Finding {
    Finding::of_harm(harm).about([harm.resource().to_owned()])
}
