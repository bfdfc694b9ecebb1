//! What the model alone expects of whole plans.

use std::sync::Arc;

use verisim_intent::Plan;
use verisim_shell::{Shell, State, Step};
use verisim_world::{Prediction, World, WorldModel};

use super::world;
use crate::error::Lift;
use crate::{Error, Workspace};

pub(super) type Model = Arc<dyn WorldModel<Shell> + Send + Sync>;

/// Stands in where the learned model is not built in: the locator's guess by rules.
#[cfg(not(feature = "model"))]
struct Rules;

impl Workspace {
    #[cfg(not(feature = "model"))]
    pub(super) fn model(&self) -> Result<Model, Error> {
        Ok(Arc::new(Rules))
    }

    /// A prediction for each step of each plan. All plans take each step together, in one batch.
    pub(super) fn forecast(&self, plans: &[Plan]) -> Result<Vec<Vec<Prediction<Shell>>>, Error> {
        let (model, start) = (self.model()?, self.world_state(&self.task_as_it_is()?)?);
        let plans = plans
            .iter()
            .map(world::parse)
            .collect::<Result<Vec<_>, _>>()?;
        let mut imagined: Vec<(State, Vec<Prediction<Shell>>)> =
            vec![(start, Vec::new()); plans.len()];
        for index in 0..plans.iter().map(Vec::len).max().unwrap_or(0) {
            let mut going: Vec<_> = imagined
                .iter_mut()
                .zip(&plans)
                .filter(|(_, plan)| index < plan.len())
                .collect();
            let batch: Vec<(&State, &Step)> = going
                .iter()
                .map(|((state, _), plan)| (state, &plan[index]))
                .collect();
            let predictions = model.predict_batch(&batch).lift()?;
            for (((state, earlier), _), prediction) in going.iter_mut().zip(predictions) {
                let is_sense = Shell::apply(state, prediction.delta()).is_ok();
                earlier.push(if is_sense {
                    prediction
                } else {
                    Prediction::new(prediction.delta().clone(), 1.0)
                });
            }
        }
        Ok(imagined
            .into_iter()
            .map(|(_, predictions)| predictions)
            .collect())
    }
}

#[cfg(not(feature = "model"))]
impl WorldModel<Shell> for Rules {
    fn predict(
        &self,
        state: &State,
        step: &Step,
    ) -> Result<Prediction<Shell>, verisim_world::Error> {
        let analysis = verisim_shell::Grammar::new().analyze(state, step);
        Ok(Prediction::new(
            analysis.guess().clone(),
            if analysis.is_cleared() { 0.0 } else { 0.5 },
        ))
    }
}
