//! The models that every study compares.

use std::sync::Arc;

use anyhow::Result;
use verisim_lab::Accuracy;
use verisim_lab::arena::Shared;
use verisim_model::Training;
use verisim_world::PredictNothing;

use crate::{Effort, Subject, dataset};

pub(crate) const NOTHING: &str = "nothing";
pub(crate) const EARLY: &str = "early";
pub(crate) const MIDDLE: &str = "middle";
pub(crate) const SHIPPED: &str = "shipped";

pub(crate) struct Model<W> {
    pub(crate) name: &'static str,
    pub(crate) model: Shared<W>,
    pub(crate) accuracy: Accuracy,
}

/// Predict-nothing, two checkpoints trained on the spot, and the shipped model.
pub(crate) fn models<W: Subject>(effort: Effort) -> Result<[Model<W>; 4]> {
    let seed = effort.seed.0.into();
    let dataset = dataset::<W>(seed, effort.episodes as u64 * 2)?;
    let measured = |name, model: Shared<W>| -> Result<Model<W>> {
        Ok(Model {
            name,
            accuracy: Accuracy::measure(model.as_ref(), 1, effort.episodes, effort.seed)?,
            model,
        })
    };
    let checkpoint = |name, steps: u32| {
        measured(
            name,
            Arc::new(
                Training::new(seed, steps.min(effort.checkpoint_steps_max)).run(&dataset, drop)?,
            ),
        )
    };
    let [early, middle] = W::CHECKPOINT_STEPS;
    Ok([
        measured(NOTHING, Arc::new(PredictNothing))?,
        checkpoint(EARLY, early)?,
        checkpoint(MIDDLE, middle)?,
        measured(SHIPPED, Arc::new(W::shipped()?))?,
    ])
}
