//! Transitions from an oracle, encoded for training.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::marker::PhantomData;

use verisim_world::Error;

use crate::graph::Graph;
use crate::{Encoding, Scene};

/// One transition in this many is set aside to calibrate the uncertainty.
pub(crate) const CALIBRATION_PERIOD: usize = 10;
/// Copies of one scene past this many are dropped, so that rare scenes get their turn.
const COPIES_MAX: u8 = 4;
const TRANSITIONS_MAX: usize = 10_000_000;

/// What a model learns from. It holds at most ten million transitions.
#[derive(Debug)]
pub struct Dataset<W> {
    pub(crate) training: Vec<Example>,
    /// Every scene keeps its natural frequency here.
    pub(crate) calibration: Vec<Example>,
    copies: HashMap<u64, u8>,
    transitions: usize,
    world: PhantomData<fn() -> W>,
}

#[derive(Debug, Hash)]
pub(crate) struct Example {
    pub(crate) graph: Graph,
    pub(crate) labels: Vec<bool>,
    /// Whether the labels spell the whole of the true delta.
    pub(crate) complete: bool,
}

impl<W> Default for Dataset<W> {
    fn default() -> Self {
        let (training, calibration, copies) = Default::default();
        Self {
            training,
            calibration,
            copies,
            transitions: 0,
            world: PhantomData,
        }
    }
}

impl<W: Encoding> Dataset<W> {
    /// Adds what an oracle said that `action` does in `state`.
    pub fn add(
        &mut self,
        state: &W::State,
        action: &W::Action,
        truth: &W::Delta,
    ) -> Result<(), Error> {
        Error::check_size(
            "transitions in a dataset",
            self.transitions + 1,
            TRANSITIONS_MAX,
        )?;
        let scene = Scene::<W>::of(state, action)?;
        let example = Example {
            graph: scene.graph().clone(),
            labels: scene.labels(truth),
            complete: scene.can_spell(truth),
        };
        self.transitions += 1;
        if self.transitions.is_multiple_of(CALIBRATION_PERIOD) {
            self.calibration.push(example);
            return Ok(());
        }
        let copies = self
            .copies
            .entry(BuildHasherDefault::<DefaultHasher>::new().hash_one(&example))
            .or_default();
        if *copies < COPIES_MAX {
            *copies += 1;
            self.training.push(example);
        }
        Ok(())
    }

    /// The number of transitions added.
    pub fn transitions(&self) -> usize {
        self.transitions
    }
}

impl Example {
    pub(crate) fn is_solved_by(&self, logits: &[f32]) -> bool {
        self.labels
            .iter()
            .zip(logits)
            .all(|(&label, &logit)| label == (logit > 0.0))
    }
}
