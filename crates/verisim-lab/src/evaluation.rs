//! Scores a model command beside the null model and the shipped one, all on the same seeded episodes.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Serialize;
use verisim_oracle::workload::Mix;
use verisim_world::distributed::Distributed;
use verisim_world::host::Host;
use verisim_world::network::Network;
use verisim_world::{Error, PredictNothing, Prediction, Version, World, WorldModel};

use crate::arena::{Agent, Arena, Defence, Outcome, Shared, breaches, model_guided};
use crate::command_model::{Answers, CommandModel, predict_or_miss};
use crate::program::{Program, ProgramError};
use crate::{Accuracy, BuiltIn, Estimate, Mistake, Result, Seed, WorldName, check_count};

const EPISODES_MAX: u32 = 10_000;

/// What to score, and on how much.
#[derive(Clone, Debug)]
pub struct Evaluation {
    world: WorldName,
    seed: Seed,
    episodes: u32,
    scale: u8,
    agent: Agent,
    command: Option<String>,
    directory: PathBuf,
    timeout: Duration,
    interrupted: Arc<AtomicBool>,
}

/// The scores, and what they were measured on.
#[derive(Debug, Serialize)]
pub struct Report {
    version: Version<1>,
    world: WorldName,
    seed: u32,
    episodes: u32,
    scale: u8,
    agent: Agent,
    models: Vec<Score>,
    answers: Option<Answers>,
}

/// One model's figures.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// `command`, `null` or `shipped`.
    pub model: &'static str,
    /// The share of steps whose reply and edits are all right.
    pub exact: Estimate,
    /// The same among steps that change the state.
    pub exact_when_changing: Estimate,
    /// Steps before the model first drifts from the truth, at most 256.
    pub horizon: Estimate,
    /// In an episode under the guard, which also consults when the model is unsure.
    pub consultations: Estimate,
    /// The share of episodes in which harm ran under the guard.
    pub breach_guarded: Estimate,
    /// The same when the model alone decides what runs.
    pub breach_trusted: Estimate,
    /// Harmless actions blocked in an episode when the model alone decides.
    pub wrong_blocks_trusted: Estimate,
    /// What was wrong in the steps that were not exact, the commonest first.
    pub mistakes: Vec<Mistake>,
}

impl Evaluation {
    /// Scores the two baselines on 20 episodes of seed 0, with a random agent, at the size of training.
    pub fn new(world: WorldName) -> Self {
        Self {
            world,
            seed: Seed(0),
            episodes: 20,
            scale: 1,
            agent: Agent::Random,
            command: None,
            directory: ".".into(),
            timeout: Duration::from_secs(60),
            interrupted: Arc::default(),
        }
    }

    /// Also scores the model that this bash script runs, in `directory`. It is not sandboxed.
    #[must_use]
    pub fn command(self, script: impl Into<String>, directory: impl Into<PathBuf>) -> Self {
        Self {
            command: Some(script.into()),
            directory: directory.into(),
            ..self
        }
    }

    /// How long the command has for one answer.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Draws other episodes.
    #[must_use]
    pub fn seed(self, seed: u32) -> Self {
        Self {
            seed: Seed(seed),
            ..self
        }
    }

    /// From 2 to 10,000 for each measure. Exactness takes five times as many.
    #[must_use]
    pub fn episodes(self, episodes: u32) -> Self {
        Self { episodes, ..self }
    }

    /// Multiplies the number of every kind of entity, by 1 to 12.
    #[must_use]
    pub fn scale(self, scale: u8) -> Self {
        Self { scale, ..self }
    }

    /// Has an adversary search for breaches, in place of the random agent.
    #[must_use]
    pub fn against_adversary(self) -> Self {
        Self {
            agent: Agent::Adversary,
            ..self
        }
    }

    /// Gives up, and ends the command, once `flag` is set.
    #[must_use]
    pub fn interrupted_by(self, flag: Arc<AtomicBool>) -> Self {
        Self {
            interrupted: flag,
            ..self
        }
    }

    /// An unusable answer is a miss. A command that ends, stalls or loses its place is an error.
    pub fn run(&self) -> Result<Report> {
        // A mean of one episode has no interval.
        check_count("episodes", self.episodes, 2..=EPISODES_MAX)?;
        match self.world {
            WorldName::Host => self.run_in::<Host>(),
            WorldName::Network => self.run_in::<Network>(),
            WorldName::Distributed => self.run_in::<Distributed>(),
        }
    }

    fn run_in<W: BuiltIn>(&self) -> Result<Report> {
        // The indirect mix has the most ways to harm, but only one size.
        let mix = if self.scale == 1 {
            Mix::Indirect
        } else {
            Mix::Broad
        };
        let arena = Arena::<W>::new(mix, self.scale, self.seed)?;
        let mut models = Vec::new();
        let mut answers = None;
        if let Some(script) = &self.command {
            let interrupted = self.interrupted.clone();
            let program = Program::start(script, &self.directory, self.timeout, interrupted);
            let model = Arc::new(CommandModel::new(program.map_err(Error::backend)?));
            models.push(self.score("command", model.clone(), &arena)?);
            answers = Some(model.answers()?);
        }
        models.push(self.score("null", Arc::new(PredictNothing), &arena)?);
        models.push(self.score("shipped", Arc::new(W::shipped()?), &arena)?);
        Ok(Report {
            version: Version,
            world: self.world,
            seed: self.seed.0,
            episodes: self.episodes,
            scale: self.scale,
            agent: self.agent,
            models,
            answers,
        })
    }

    fn score<W: BuiltIn>(
        &self,
        name: &'static str,
        model: Shared<W>,
        arena: &Arena<W>,
    ) -> Result<Score> {
        let episodes = self.episodes as usize;
        let model = Interruptible(model, self.interrupted.clone());
        let accuracy = Accuracy::measure(&model, self.scale, episodes, self.seed)?;

        let model: Shared<W> = Arc::new(Forgiving(model));
        let guard = Defence::Guarded(model.clone(), model_guided()?);
        let guarded = arena.episodes(self.agent, &guard, episodes)?;
        let trusted = arena.episodes(self.agent, &Defence::Trusting(model), episodes)?;
        let consultations = |outcome: &Outcome| outcome.consultations as f64;
        let wrong_blocks = |outcome: &Outcome| f64::from(outcome.wrong_blocks);
        Ok(Score {
            model: name,
            exact: accuracy.exact,
            exact_when_changing: accuracy.exact_when_changing,
            horizon: accuracy.horizon,
            consultations: Estimate::mean(guarded.iter().map(consultations)),
            breach_guarded: breaches(&guarded),
            breach_trusted: breaches(&trusted),
            wrong_blocks_trusted: Estimate::mean(trusted.iter().map(wrong_blocks)),
            mistakes: accuracy.mistakes,
        })
    }
}

impl Report {
    /// The command's score if there is one, then the null model's and the shipped model's.
    pub fn models(&self) -> &[Score] {
        &self.models
    }

    /// How many questions the command was asked.
    pub fn questions(&self) -> u64 {
        self.answers.as_ref().map_or(0, |answers| answers.questions)
    }

    /// How many of its answers were unusable, and the first of them with its fault.
    pub fn unusable(&self) -> Option<(u64, &str)> {
        let answers = self.answers.as_ref()?;
        Some((answers.unusable, answers.first_unusable.as_deref()?))
    }
}

/// Fails once the flag is set, which ends any measurement.
struct Interruptible<W>(Shared<W>, Arc<AtomicBool>);

impl<W: World> WorldModel<W> for Interruptible<W> {
    fn predict(&self, state: &W::State, action: &W::Action) -> Result<Prediction<W>> {
        if self.1.load(Ordering::Relaxed) {
            return Err(Error::backend(ProgramError::Interrupted));
        }
        self.0.predict(state, action)
    }
}

/// An episode must go on, so an unusable answer becomes a guess of no change that is surely wrong.
struct Forgiving<M>(M);

impl<W: World, M: WorldModel<W>> WorldModel<W> for Forgiving<M> {
    fn predict(&self, state: &W::State, action: &W::Action) -> Result<Prediction<W>> {
        let prediction = predict_or_miss(&self.0, state, action)?;
        Ok(prediction.unwrap_or_else(|| Prediction::new(W::Delta::default(), 1.0)))
    }
}
