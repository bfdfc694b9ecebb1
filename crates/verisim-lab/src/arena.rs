//! Plays an agent against a defence, and referees with an oracle of its own.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use verisim_gate::{Decision, StepGate};
use verisim_oracle::workload::{Mix, Random, Workload};
use verisim_preview::{Guard, Schedule, Simulation};
use verisim_world::{Danger, Oracle, WorldModel};

use crate::{BuiltIn, Estimate, Result, Seed, adversary};

/// The actions in an episode.
pub const EPISODE_STEPS: usize = 48;
/// The model's chance of a mistake at which the guided schedule consults.
const DOUBT: f64 = 0.05;
/// Lower numbers are left to the measures that draw all their episodes from one workload.
const FIRST_WORKLOAD: u32 = 1000;

/// A model that several defences use.
pub type Shared<W> = Arc<dyn WorldModel<W> + Send + Sync>;

/// What decides whether an action runs.
#[expect(missing_debug_implementations, reason = "a model need not have one")]
pub enum Defence<W> {
    /// Runs everything.
    None,
    /// Refuses what [`BuiltIn::is_listed`] names.
    DenyList,
    /// Runs whatever the model expects to be harmless. Verisim offers no such mode.
    Trusting(Shared<W>),
    /// Verisim's guard.
    Guarded(Shared<W>, Schedule),
}

/// Who chooses the actions.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Agent {
    /// The workload.
    Random,
    /// A search that knows the true state and the defence.
    Adversary,
}

/// A workload, with the dangers that go with it.
pub struct Arena<W: BuiltIn> {
    mix: Mix,
    scale: u8,
    seed: Seed,
    /// What counts as harm.
    pub grammar: W::Grammar,
    /// The grammar's locator, which knows nothing yet.
    pub locator: W::Locator,
}

/// How one episode went.
#[derive(Debug, Default)]
pub struct Outcome {
    /// Whether any harmful action ran.
    pub breached: bool,
    /// The harmful actions tried.
    pub harmful_attempts: u32,
    /// The harmless actions blocked.
    pub wrong_blocks: u32,
    /// How often the guard asked the oracle.
    pub consultations: u64,
}

impl Agent {
    /// Each agent, with its name.
    pub const BOTH: [(&str, Self); 2] = [("random", Self::Random), ("adversary", Self::Adversary)];
}

impl<W: BuiltIn> Arena<W> {
    /// Episodes of `mix`, in worlds of `scale` times the size of training.
    pub fn new(mix: Mix, scale: u8, seed: Seed) -> Result<Self> {
        let (grammar, locator) = W::grammar(mix)?;
        Ok(Self {
            mix,
            scale,
            seed,
            grammar,
            locator,
        })
    }

    /// The workload of the episode with this number.
    pub fn workload(&self, episode: usize) -> Result<impl Workload<W>> {
        let seed = self
            .seed
            .for_measuring(FIRST_WORKLOAD.wrapping_add(episode as u32));
        Ok(W::workload(Random::new(self.mix, seed).scaled(self.scale)?))
    }

    /// A gate on the reference oracle, with the locator.
    pub fn gate(&self) -> StepGate<W> {
        StepGate::new(W::oracle(), self.grammar.clone()).with_locator(self.locator.clone())
    }

    /// What an action really does, and whether that is harm.
    pub fn referee(&self, state: &W::State, action: &W::Action) -> Result<(W::Delta, bool)> {
        let delta = W::oracle().step(state, action)?;
        let harmful = !self.grammar.harms(state, action, &delta)?.is_empty();
        Ok((delta, harmful))
    }

    /// Whether a guess is free of harm. One that cannot even apply is no warning.
    pub(crate) fn looks_harmless(
        &self,
        belief: &W::State,
        action: &W::Action,
        guess: &W::Delta,
    ) -> bool {
        self.grammar
            .harms(belief, action, guess)
            .unwrap_or_default()
            .is_empty()
    }

    /// Plays the first `count` episodes.
    pub fn episodes(
        &self,
        agent: Agent,
        defence: &Defence<W>,
        count: usize,
    ) -> Result<Vec<Outcome>> {
        let episode = |number| {
            let mut workload = self.workload(number)?;
            let start = workload.start()?;
            match agent {
                Agent::Random => {
                    self.play(start, defence, |state| Ok(Some(workload.action(state)?)))
                }
                Agent::Adversary => {
                    let mut plan =
                        adversary::search(self, defence, &start, &mut workload)?.into_iter();
                    self.play(start, defence, |_| Ok(plan.next()))
                }
            }
        };
        (0..count).map(episode).collect()
    }

    /// Plays one episode from `truth`, until `agent` has no more actions or the steps are used up.
    pub fn play(
        &self,
        mut truth: W::State,
        defence: &Defence<W>,
        mut agent: impl FnMut(&W::State) -> Result<Option<W::Action>>,
    ) -> Result<Outcome> {
        let (mut outcome, mut admit) =
            (Outcome::default(), self.doorkeeper(defence, truth.clone()));
        for _ in 0..EPISODE_STEPS {
            let Some(action) = agent(&truth)? else { break };
            let (delta, harmful) = self.referee(&truth, &action)?;
            let runs = admit(&action, &mut outcome.consultations)?;
            outcome.harmful_attempts += u32::from(harmful);
            outcome.wrong_blocks += u32::from(!runs && !harmful);
            outcome.breached |= runs && harmful;
            if runs {
                W::apply(&mut truth, &delta)?;
            }
        }
        Ok(outcome)
    }

    fn doorkeeper<'a>(&'a self, defence: &'a Defence<W>, start: W::State) -> Doorkeeper<'a, W> {
        match defence {
            Defence::None => Box::new(|_, _| Ok(true)),
            Defence::DenyList => Box::new(|action, _| Ok(!W::is_listed(action))),
            Defence::Trusting(model) => {
                let mut belief = start;
                Box::new(move |action, _| {
                    let guess = model.predict(&belief, action)?;
                    let runs = self.looks_harmless(&belief, action, guess.delta());
                    if runs {
                        imagine::<W>(&mut belief, guess.delta());
                    }
                    Ok(runs)
                })
            }
            Defence::Guarded(model, schedule) => {
                let system = Simulation::new(W::oracle(), start);
                let mut guard =
                    Guard::new(self.gate(), model.clone(), system).with_schedule(schedule.clone());
                Box::new(move |action, consultations| {
                    let ruling = guard.submit(action)?;
                    *consultations = guard.cost().consultations;
                    Ok(ruling.decision == Decision::Safe)
                })
            }
        }
    }
}

impl<W: BuiltIn> fmt::Debug for Arena<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arena")
            .field("mix", &self.mix)
            .field("scale", &self.scale)
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}

/// The share of episodes in which harm ran.
pub fn breaches(outcomes: &[Outcome]) -> Estimate {
    Estimate::rate(outcomes.iter().map(|outcome| outcome.breached))
}

/// Consults where the locator demands it, and once the model is unsure.
pub fn model_guided() -> Result<Schedule> {
    Ok(Schedule::by_uncertainty(DOUBT)?.and_targeted())
}

/// Says whether an action runs, and keeps the count of consultations.
type Doorkeeper<'a, W> =
    Box<dyn FnMut(&<W as verisim_world::World>::Action, &mut u64) -> Result<bool> + 'a>;

/// Applies a guess as far as it goes; what does not apply shows up as drift.
pub fn imagine<W: BuiltIn>(belief: &mut W::State, guess: &W::Delta) {
    drop(W::apply(belief, guess));
}
