//! The learned model of the shell world.
//!
//! Each simple command becomes a scene of candidate paths, each path a row of features, and the network
//! gives each row a fate. A rollout joins the commands of a step.

mod arguments;
mod bags;
mod changes;
mod description;
mod features;
mod habits;
mod lessons;
mod named;
mod net;
mod patterns;
mod rollout;
mod rows;
mod scene;
mod site;
mod stored;
mod training;

use std::fmt;
use std::sync::{Arc, OnceLock};

use verisim_shell::{Delta, Shell, State, Step};
use verisim_world::{Error, Prediction, WorldModel};

use self::features::Vocabulary;
use self::habits::Habits;
pub use self::habits::Precedent;
use self::net::{ANSWERS, Batch, Net};
use self::patterns::Patterns;
use self::rollout::Rollout;
use self::rows::Chances;
use crate::ModelError;
use crate::error::tensor_error;

const SHIPPED: &[u8] = include_bytes!("../../weights/shell.safetensors");
/// A batch runs in pieces of this many steps, whose rows stay in the processor's cache.
const STEPS_PER_PASS: usize = 32;
const LESSONS_MIN: usize = 16;

/// Predicts what a bash step does to files, and whether it succeeds, without running it. Clones are cheap.
///
/// ```
/// use std::sync::Arc;
/// use verisim_model::ShellModel;
/// use verisim_shell::{MemoryTree, State, Step};
/// use verisim_world::WorldModel;
///
/// let state = State::new(Arc::new(MemoryTree::new().file("/work/a.txt")), "/work", [("PATH", "/usr/bin")]);
/// let prediction = ShellModel::shipped()?.predict(&state, &Step::parse("gzip -k a.txt")?)?;
/// assert_eq!(prediction.delta().effects()[0].path(), "/work/a.txt.gz");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ShellModel {
    trained: Arc<Trained>,
    habits: Arc<Habits>,
}

struct Trained {
    net: Net,
    vocabulary: Vocabulary,
    patterns: Patterns,
}

impl ShellModel {
    /// The model that is built in. Its weights are decoded by the first call.
    pub fn shipped() -> Result<Self, ModelError> {
        static MODEL: OnceLock<ShellModel> = OnceLock::new();
        match MODEL.get() {
            Some(model) => Ok(model.clone()),
            None => Self::from_bytes(SHIPPED).map(|model| MODEL.get_or_init(|| model).clone()),
        }
    }

    /// Loads what [`Self::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ModelError> {
        stored::load(bytes)
    }

    /// The whole model as safetensors, with a version and a checksum. An adapted one holds the text of
    /// its commands and their paths, so keep it as private as the history.
    pub fn to_bytes(&self) -> Result<Vec<u8>, ModelError> {
        stored::store(self)
    }

    /// This model, which also remembers `history`, given oldest first.
    ///
    /// The memory answers where the network is unsure, and the network's weights stay as they are. It keeps
    /// the last 8 runs of at most 4,096 commands, and passes over commands longer than 1,024 bytes.
    #[must_use]
    pub fn adapted(&self, history: impl IntoIterator<Item = Precedent>) -> Self {
        let mut model = self.clone();
        Arc::make_mut(&mut model.habits).learn(history);
        model
    }

    /// How many distinct commands it remembers from histories.
    pub fn remembered(&self) -> usize {
        self.habits.len()
    }

    /// Trains a new model on steps, each with the state before it and what it really did.
    ///
    /// Only steps of one simple command count. `progress` is told the loss of every gradient step. On one
    /// kind of CPU, the same arguments give the same weights.
    pub fn train(
        recorded: &[(State, Step, Delta)],
        seed: u64,
        gradient_steps: u32,
        mut progress: impl FnMut(f32),
    ) -> Result<Self, ModelError> {
        let (vocabulary, patterns, lessons) = lessons::prepare(recorded);
        if lessons.len() < LESSONS_MIN {
            return Err(ModelError::TooFewTransitions {
                found: lessons.len(),
                wanted: LESSONS_MIN,
            });
        }
        let net = training::fit(
            &lessons,
            vocabulary.len(),
            seed,
            gradient_steps,
            &mut progress,
        );
        let trained = Trained {
            net: net.map_err(tensor_error)?,
            vocabulary,
            patterns,
        };
        Ok(Self {
            trained: Arc::new(trained),
            habits: Arc::default(),
        })
    }

    fn vocabulary(&self) -> &Vocabulary {
        &self.trained.vocabulary
    }

    fn patterns(&self) -> &Patterns {
        &self.trained.patterns
    }

    /// Advances all rollouts together, with one pass of the network for each round of questions.
    fn complete(&self, rollouts: &mut [Rollout<'_>]) -> Result<(), Error> {
        while rollouts.iter().any(|rollout| rollout.question().is_some()) {
            let mut batch = Batch::default();
            for rows in rollouts.iter().filter_map(Rollout::question) {
                rows.add_to(&mut batch, self.vocabulary());
            }
            let logits = self
                .trained
                .net
                .logits(batch)
                .and_then(|logits| logits.flatten_all()?.to_vec1());
            let logits = logits.map_err(|cause| Error::backend(tensor_error(cause)))?;
            let mut start = 0;
            for rollout in rollouts.iter_mut() {
                let end = start
                    + rollout
                        .question()
                        .map_or(0, |rows| rows.distinct.len() * ANSWERS);
                rollout.answer(&Chances::of(&logits[start..end]))?;
                start = end;
            }
        }
        Ok(())
    }
}

impl WorldModel<Shell> for ShellModel {
    fn predict(&self, state: &State, step: &Step) -> Result<Prediction<Shell>, Error> {
        let mut rollout = Rollout::new(self, state, step);
        self.complete(std::slice::from_mut(&mut rollout))?;
        Ok(rollout.finish())
    }

    fn predict_batch(&self, steps: &[(&State, &Step)]) -> Result<Vec<Prediction<Shell>>, Error> {
        let mut predictions = Vec::with_capacity(steps.len());
        for piece in steps.chunks(STEPS_PER_PASS) {
            let mut rollouts: Vec<_> = piece
                .iter()
                .map(|(state, step)| Rollout::new(self, state, step))
                .collect();
            self.complete(&mut rollouts)?;
            predictions.extend(rollouts.into_iter().map(Rollout::finish));
        }
        Ok(predictions)
    }
}

impl fmt::Debug for ShellModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (features, remembered) = (self.vocabulary().len(), self.remembered());
        f.debug_struct("ShellModel")
            .field("features", &features)
            .field("remembered", &remembered)
            .finish()
    }
}
