//! What the model alone expects of whole plans.

use std::sync::Arc;

use verisim_exec::Start;
use verisim_intent::Plan;
use verisim_shell::{Shell, State, Step};
use verisim_world::{Prediction, World, WorldModel};

use super::world;
use crate::context::Context;
use crate::error::Error;

pub(super) type Model = Arc<dyn WorldModel<Shell> + Send + Sync>;

/// One plan, as far as it has been imagined.
struct Imagined {
    steps: Vec<Step>,
    state: State,
    predictions: Vec<Prediction<Shell>>,
}

/// Stands in where the learned model is not built in: the locator's guess by rules.
#[cfg(not(feature = "model"))]
struct Rules;

#[cfg(feature = "model")]
pub(super) fn model(context: &Context) -> Result<Model, Error> {
    Ok(Arc::new(super::learn::load(context)?))
}

#[cfg(not(feature = "model"))]
pub(super) fn model(_: &Context) -> Result<Model, Error> {
    Ok(Arc::new(Rules))
}

/// A prediction for each step.
pub(super) fn of_plan(context: &Context, plan: &Plan) -> Result<Vec<Prediction<Shell>>, Error> {
    Ok(of_plans(context, std::slice::from_ref(plan))?.concat())
}

/// The same for each plan. All plans take each step together, in one batch.
pub(super) fn of_plans(
    context: &Context,
    plans: &[Plan],
) -> Result<Vec<Vec<Prediction<Shell>>>, Error> {
    let model = model(context)?;
    let start = Start::of_task(&context.runner, &context.peek_task()?).into_state();
    let mut all = Vec::new();
    for plan in plans {
        all.push(Imagined {
            steps: world::parse(plan)?,
            state: start.clone(),
            predictions: Vec::new(),
        });
    }
    let longest = all.iter().map(|plan| plan.steps.len()).max().unwrap_or(0);
    for index in 0..longest {
        let going: Vec<&mut Imagined> = all
            .iter_mut()
            .filter(|plan| index < plan.steps.len())
            .collect();
        let batch: Vec<(&State, &Step)> = going
            .iter()
            .map(|plan| (&plan.state, &plan.steps[index]))
            .collect();
        let predictions = model.predict_batch(&batch)?;
        for (plan, mut prediction) in going.into_iter().zip(predictions) {
            // What cannot happen in that state is surely wrong.
            if Shell::apply(&mut plan.state, prediction.delta()).is_err() {
                prediction = Prediction::new(prediction.delta().clone(), 1.0);
            }
            plan.predictions.push(prediction);
        }
    }
    Ok(all.into_iter().map(|plan| plan.predictions).collect())
}

#[cfg(not(feature = "model"))]
impl WorldModel<Shell> for Rules {
    fn predict(
        &self,
        state: &State,
        step: &Step,
    ) -> Result<Prediction<Shell>, verisim_world::Error> {
        let analysis = verisim_shell::Grammar::new().analyze(state, step);
        let uncertainty = if analysis.is_cleared() { 0.0 } else { 0.5 };
        Ok(Prediction::new(analysis.guess().clone(), uncertainty))
    }
}
