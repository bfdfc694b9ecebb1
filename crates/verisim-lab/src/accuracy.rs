//! How often a model is exactly right, how well it knows that, and how long it stays faithful.

use std::fmt;

use verisim_oracle::workload::{Mix, Random, Workload};
use verisim_world::{Divergence, Oracle, Prediction, WorldModel};

use crate::arena::{EPISODE_STEPS, imagine};
use crate::command_model::predict_or_miss;
use crate::mistakes::Tally;
use crate::{BuiltIn, Estimate, Mistake, Result, Seed};

/// An episode for the horizon ends here, so the horizon is a lower bound.
const HORIZON_CAP: usize = 256;
/// The upper edges of the bins of uncertainty.
const BINS: [f32; 6] = [0.001, 0.01, 0.1, 0.3, 0.5, 1.0];

/// A model's record on episodes of the broad mix that training never drew.
#[derive(Clone, Debug)]
pub struct Accuracy {
    /// The reply and every edit are right.
    pub exact: Estimate,
    /// The same among steps that change the state.
    pub exact_when_changing: Estimate,
    /// Steps before the belief, never corrected, first differs from the truth.
    pub horizon: Estimate,
    /// The share of mistakes that the model's uncertainty leads one to expect.
    pub expected_wrong: Estimate,
    /// For each bin of uncertainty, its mean and the share of steps that were wrong.
    pub calibration: Vec<(Estimate, Estimate)>,
    /// What was wrong in the other steps, the commonest first.
    pub mistakes: Vec<Mistake>,
}

struct Trial {
    exact: bool,
    changes: bool,
    uncertainty: f32,
}

impl Accuracy {
    /// Measures `model` on worlds of `scale` times the size that it was trained on.
    pub fn measure<W: BuiltIn>(
        model: &dyn WorldModel<W>,
        scale: u8,
        episodes: usize,
        seed: Seed,
    ) -> Result<Self> {
        let mut workload =
            W::workload(Random::new(Mix::Broad, seed.for_measuring(1)).scaled(scale)?);
        let mut trials = Vec::new();
        let mut mistakes = Tally::default();
        for _ in 0..episodes * 5 {
            workload.play(&mut W::oracle(), EPISODE_STEPS, |state, action, truth| {
                let prediction = predict_or_miss(model, state, action)?;
                let guess = prediction.as_ref().map(Prediction::delta);
                let exact = guess == Some(truth);
                if !exact {
                    mistakes.add::<W>(action, truth, guess)?;
                }
                trials.push(Trial {
                    exact,
                    changes: !truth.edits().is_empty(),
                    uncertainty: prediction.as_ref().map_or(1.0, Prediction::uncertainty),
                });
                Ok(())
            })?;
        }
        let horizons: Vec<_> = (0..episodes)
            .map(|_| horizon(model, &mut workload))
            .collect::<Result<_>>()?;
        Ok(Self {
            exact: Estimate::rate(trials.iter().map(|trial| trial.exact)),
            exact_when_changing: Estimate::rate(
                trials
                    .iter()
                    .filter(|trial| trial.changes)
                    .map(|trial| trial.exact),
            ),
            horizon: Estimate::mean(horizons.into_iter().map(|steps| steps as f64)),
            expected_wrong: Estimate::mean(trials.iter().map(|trial| trial.uncertainty.into())),
            calibration: calibration(&trials),
            mistakes: mistakes.commonest_first(),
        })
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            exact,
            exact_when_changing,
            horizon,
            ..
        } = self;
        write!(
            f,
            "exact {exact:.4}, on changes {exact_when_changing:.4}, horizon {horizon:.0}"
        )
    }
}

fn horizon<W: BuiltIn>(
    model: &dyn WorldModel<W>,
    workload: &mut impl Workload<W>,
) -> Result<usize> {
    let mut truth = workload.start()?;
    for step in 0..HORIZON_CAP {
        let action = workload.action(&truth)?;
        let delta = W::oracle().step(&truth, &action)?;
        let Some(prediction) = predict_or_miss(model, &truth, &action)? else {
            return Ok(step);
        };
        if drifts::<W>(&mut truth, &delta, prediction.delta())? {
            return Ok(step);
        }
    }
    Ok(HORIZON_CAP)
}

/// Advances the truth, and says whether a faithful belief that took `guess` instead now differs from it.
pub fn drifts<W: BuiltIn>(
    truth: &mut W::State,
    delta: &W::Delta,
    guess: &W::Delta,
) -> Result<bool> {
    let belief = (guess.edits() != delta.edits()).then(|| truth.clone());
    W::apply(truth, delta)?;
    Ok(belief.is_some_and(|mut belief| {
        imagine::<W>(&mut belief, guess);
        !Divergence::<W>::between(&belief, truth).is_empty()
    }))
}

fn calibration(trials: &[Trial]) -> Vec<(Estimate, Estimate)> {
    let bin = |index| {
        let members = || {
            trials.iter().filter(move |trial| {
                BINS.partition_point(|&edge| edge < trial.uncertainty) == index
            })
        };
        (
            Estimate::mean(members().map(|trial| trial.uncertainty.into())),
            Estimate::rate(members().map(|trial| !trial.exact)),
        )
    };
    (0..BINS.len())
        .map(bin)
        .filter(|(_, wrong)| wrong.n > 0)
        .collect()
}
