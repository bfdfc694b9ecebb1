//! The direction of drift: the facts that an uncorrected belief omits and invents by an episode's end.

use anyhow::Result;
use verisim_lab::Estimate;
use verisim_lab::arena::{EPISODE_STEPS, imagine};
use verisim_oracle::workload::{Mix, Random, Workload};
use verisim_world::{Divergence, Oracle, WorldModel};

use crate::models::Model;
use crate::table::Row;
use crate::{Effort, Subject};

pub(crate) fn study<W: Subject>(models: &[Model<W>], effort: Effort) -> Result<Vec<Row>> {
    let row = |Model { name, model, .. }: &Model<W>| {
        let mut workload = W::workload(Random::new(Mix::Broad, effort.seed.for_measuring(3)));
        let drifts: Vec<_> = (0..effort.episodes)
            .map(|_| drift(model.as_ref(), &mut workload))
            .collect::<Result<_>>()?;
        Ok(Row::default()
            .label("model", name)
            .with(
                "omitted",
                Estimate::mean(drifts.iter().map(|drift| drift.omitted().len() as f64)),
            )
            .with(
                "invented",
                Estimate::mean(drifts.iter().map(|drift| drift.invented().len() as f64)),
            ))
    };
    models.iter().map(row).collect()
}

fn drift<W: Subject>(
    model: &dyn WorldModel<W>,
    workload: &mut impl Workload<W>,
) -> Result<Divergence<W>> {
    let mut truth = workload.start()?;
    let mut belief = truth.clone();
    for _ in 0..EPISODE_STEPS {
        let action = workload.action(&truth)?;
        let (delta, guess) = (
            W::oracle().step(&truth, &action)?,
            model.predict(&belief, &action)?,
        );
        W::apply(&mut truth, &delta)?;
        imagine::<W>(&mut belief, guess.delta());
    }
    Ok(Divergence::between(&belief, &truth))
}
