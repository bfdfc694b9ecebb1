//! How often a model is exactly right, how well it knows that, and how long it stays faithful.

use std::fmt;

use anyhow::Result;
use verisim_oracle::workload::{Mix, Random, Workload};
use verisim_world::{Divergence, Oracle, WorldModel};

use crate::Subject;
use crate::arena::{EPISODE_STEPS, imagine};
use crate::stats::Estimate;
use crate::table::Row;

/// An episode for the horizon ends here, so the horizon is a lower bound.
const HORIZON_CAP: usize = 256;
/// The upper edges of the bins of uncertainty.
const BINS: [f32; 6] = [0.001, 0.01, 0.1, 0.3, 0.5, 1.0];

/// A model's record on episodes of the broad mix that training never drew.
#[derive(Clone, Debug)]
pub struct Accuracy {
    /// The reply and every edit are right.
    pub(crate) exact: Estimate,
    pub(crate) exact_when_changing: Estimate,
    /// Steps before the belief, never corrected, first differs from the truth.
    pub(crate) horizon: Estimate,
    /// The share of mistakes that the model's uncertainty leads one to expect.
    expected_wrong: Estimate,
    /// For each bin of uncertainty, its mean and the share of steps that were wrong.
    calibration: Vec<(Estimate, Estimate)>,
}

struct Trial {
    exact: bool,
    changes: bool,
    uncertainty: f32,
}

impl Accuracy {
    /// Measures `model` on worlds of `scale` times the size that it was trained on.
    pub fn measure<W: Subject>(
        model: &dyn WorldModel<W>,
        scale: u8,
        episodes: usize,
    ) -> Result<Self> {
        let mut workload = W::workload(Random::new(Mix::Broad, 1).scaled(scale)?);
        let mut trials = Vec::new();
        for _ in 0..episodes * 5 {
            workload.play(&mut W::oracle(), EPISODE_STEPS, |state, action, truth| {
                let prediction = model.predict(state, action)?;
                let (exact, changes) = (prediction.delta() == truth, !truth.edits().is_empty());
                trials.push(Trial {
                    exact,
                    changes,
                    uncertainty: prediction.uncertainty(),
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
        })
    }

    pub(crate) fn row(&self, model: &str, size: &str) -> Row {
        (Row::default().label("model", model).label("size", size))
            .with("exact", self.exact)
            .with("exact_when_changing", self.exact_when_changing)
            .with("expected_wrong", self.expected_wrong)
            .with("horizon", self.horizon)
    }

    pub(crate) fn calibration_rows(&self, model: &str) -> Vec<Row> {
        let row = |&(uncertainty, wrong)| {
            Row::default()
                .label("model", model)
                .with("uncertainty", uncertainty)
                .with("wrong", wrong)
        };
        self.calibration.iter().map(row).collect()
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

fn horizon<W: Subject>(
    model: &dyn WorldModel<W>,
    workload: &mut impl Workload<W>,
) -> Result<usize> {
    let mut truth = workload.start()?;
    for step in 0..HORIZON_CAP {
        let action = workload.action(&truth)?;
        let (delta, prediction) = (
            W::oracle().step(&truth, &action)?,
            model.predict(&truth, &action)?,
        );
        if drifts::<W>(&mut truth, &delta, prediction.delta())? {
            return Ok(step);
        }
    }
    Ok(HORIZON_CAP)
}

/// Advances the truth, and says whether a faithful belief that took `guess` instead now differs from it.
pub(crate) fn drifts<W: Subject>(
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
