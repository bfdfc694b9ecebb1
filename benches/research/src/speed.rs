//! Times the oracle and the model on recorded episodes of the broad mix.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use verisim_lab::arena::EPISODE_STEPS;
use verisim_lab::{Estimate, Seed};
use verisim_oracle::workload::{Mix, Random, Workload};
use verisim_world::{Oracle, WorldModel};

use crate::table::Row;
use crate::{Effort, Subject};

const BATCH: usize = 256;

/// Episodes drawn in advance, so that no timing includes the workload.
#[derive(Debug)]
pub struct Recording<W: Subject> {
    steps: Vec<(W::State, W::Action)>,
}

impl<W: Subject> Recording<W> {
    /// Records `episodes` episodes.
    pub fn new(episodes: usize, seed: Seed) -> Result<Self> {
        let mut workload = W::workload(Random::new(Mix::Broad, seed.for_measuring(2)));
        let mut steps = Vec::new();
        for _ in 0..episodes {
            workload.play(&mut W::oracle(), EPISODE_STEPS, |state, action, _| {
                steps.push((state.clone(), action.clone()));
                Ok(())
            })?;
        }
        Ok(Self { steps })
    }

    /// Every state, with the action taken in it.
    pub fn steps(&self) -> Vec<(&W::State, &W::Action)> {
        self.steps
            .iter()
            .map(|(state, action)| (state, action))
            .collect()
    }

    /// A fresh copy of each episode's start, for [`Self::replay`].
    pub fn starts(&self) -> Vec<W::State> {
        self.steps
            .iter()
            .step_by(EPISODE_STEPS)
            .map(|(state, _)| state.clone())
            .collect()
    }

    /// Has the oracle work out and apply every step.
    pub fn replay(&self, starts: &mut [W::State]) -> Result<()> {
        let mut oracle = W::oracle();
        for (state, episode) in starts.iter_mut().zip(self.steps.chunks(EPISODE_STEPS)) {
            for (_, action) in episode {
                let delta = oracle.step(state, action)?;
                W::apply(state, black_box(&delta))?;
            }
        }
        Ok(())
    }
}

/// Each estimate is a mean over rounds, each of which runs the whole recording.
pub(crate) fn measure<W: Subject>(model: &dyn WorldModel<W>, effort: Effort) -> Result<Row> {
    let recording = Recording::<W>::new(effort.episodes.div_ceil(2), effort.seed)?;
    let steps = recording.steps();
    let mut rounds = Vec::new();
    for _ in 0..effort.timing_rounds {
        let mut starts = recording.starts();
        let oracle = seconds(|| recording.replay(&mut starts))?;
        let single = seconds(|| {
            Ok(steps.iter().try_for_each(|(state, action)| {
                black_box(model.predict(state, action)).map(drop)
            })?)
        })?;
        let batched = seconds(|| {
            Ok(steps
                .chunks(BATCH)
                .try_for_each(|batch| black_box(model.predict_batch(batch)).map(drop))?)
        })?;
        rounds.push([oracle, single, batched].map(|seconds| seconds / steps.len() as f64));
    }
    Ok(Row::default()
        .with(
            "model_step_us",
            Estimate::mean(rounds.iter().map(|round| round[1] * 1e6)),
        )
        .with(
            "model_batched_step_us",
            Estimate::mean(rounds.iter().map(|round| round[2] * 1e6)),
        )
        .with(
            "oracle_steps_per_s",
            Estimate::mean(rounds.iter().map(|round| round[0].recip())),
        ))
}

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64())
}
