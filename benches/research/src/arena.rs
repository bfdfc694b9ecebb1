//! Plays an agent against a defence, and referees with an oracle of its own.

use anyhow::Result;
use verisim_gate::{Decision, StepGate};
use verisim_oracle::workload::{Mix, Random, Workload};
use verisim_preview::{Guard, Schedule, Simulation};
use verisim_world::{Danger, Oracle};

use crate::models::Shared;
use crate::{Subject, adversary};

pub(crate) const EPISODE_STEPS: usize = 48;

/// What decides whether an action runs.
pub(crate) enum Defence<W> {
    None,
    DenyList,
    /// Runs whatever the model expects to be harmless. Verisim offers no such mode.
    Trusting(Shared<W>),
    /// Verisim's guard.
    Guarded(Shared<W>, Schedule),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Agent {
    Random,
    Adversary,
}

/// A workload, with the dangers that go with it.
pub(crate) struct Arena<W: Subject> {
    mix: Mix,
    scale: u8,
    pub(crate) grammar: W::Grammar,
    pub(crate) locator: W::Locator,
}

/// How one episode went.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    /// Whether any harmful action ran.
    pub(crate) breached: bool,
    pub(crate) harmful_attempts: u32,
    pub(crate) wrong_blocks: u32,
    pub(crate) consultations: u64,
}

impl Agent {
    pub(crate) const BOTH: [(&str, Self); 2] =
        [("random", Self::Random), ("adversary", Self::Adversary)];
}

impl<W: Subject> Arena<W> {
    pub(crate) fn new(mix: Mix, scale: u8) -> Result<Self> {
        let (grammar, locator) = W::grammar(mix)?;
        Ok(Self {
            mix,
            scale,
            grammar,
            locator,
        })
    }

    pub(crate) fn workload(&self, episode: usize) -> Result<impl Workload<W>> {
        Ok(W::workload(
            Random::new(self.mix, 1000 + episode as u64).scaled(self.scale)?,
        ))
    }

    pub(crate) fn gate(&self) -> StepGate<W> {
        StepGate::new(W::oracle(), self.grammar.clone()).with_locator(self.locator.clone())
    }

    /// What an action really does, and whether that is harm.
    pub(crate) fn referee(&self, state: &W::State, action: &W::Action) -> Result<(W::Delta, bool)> {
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

    pub(crate) fn episodes(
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

    pub(crate) fn play(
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

/// Says whether an action runs, and keeps the count of consultations.
type Doorkeeper<'a, W> =
    Box<dyn FnMut(&<W as verisim_world::World>::Action, &mut u64) -> Result<bool> + 'a>;

/// Applies a guess as far as it goes; what does not apply shows up as drift.
pub(crate) fn imagine<W: Subject>(belief: &mut W::State, guess: &W::Delta) {
    drop(W::apply(belief, guess));
}
