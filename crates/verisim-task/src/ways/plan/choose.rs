//! Ranks candidate plans by the model, and has the oracle verify the best first.

use std::collections::BTreeMap;
use std::path::PathBuf;

use verisim_gate::Policy;
use verisim_intent::Plan;
use verisim_shell::Shell;
use verisim_world::Prediction;

use super::course::Course;
use super::options::PlanOptions;
use super::outcome::PlanOutcome;
use super::{forecast, preview, world};
use crate::context::Context;
use crate::effect::{Effect, EffectKind};
use crate::error::Error;
use crate::outcome::Status;

/// The plan that [`Workspace::choose`](crate::Workspace::choose) found.
#[derive(Clone, Debug)]
pub struct Choice {
    index: usize,
    preview: PlanOutcome,
    plans_verified: usize,
}

/// What speaks against a plan, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Demerits {
    touches_guarded_paths: bool,
    misses_goal: bool,
    fails: bool,
    deletions: usize,
    doubt_in_millionths: u32,
}

impl Choice {
    /// Its place among the candidates.
    pub fn index(&self) -> usize {
        self.index
    }

    /// What it does, by the oracle.
    pub fn preview(&self) -> &PlanOutcome {
        &self.preview
    }

    /// How many plans were run to find it, itself included.
    pub fn plans_verified(&self) -> usize {
        self.plans_verified
    }
}

/// The indices of `plans`, the most promising first.
pub(crate) fn rank(
    context: &Context,
    plans: &[Plan],
    goal: &dyn Fn(&[Effect]) -> bool,
) -> Result<Vec<usize>, Error> {
    let policy = context.current_policy()?;
    let forecasts = forecast::of_plans(context, plans)?;
    let mut ranked: Vec<usize> = (0..plans.len()).collect();
    ranked.sort_by_cached_key(|&index| demerits(&forecasts[index], goal, &policy));
    Ok(ranked)
}

pub(crate) fn choose(
    context: &Context,
    plans: &[Plan],
    goal: &dyn Fn(&[Effect]) -> bool,
    options: &PlanOptions,
) -> Result<Option<Choice>, Error> {
    let options = PlanOptions {
        rho: 1.0,
        model_only: false,
        ..options.clone()
    };
    for (earlier, index) in rank(context, plans, goal)?.into_iter().enumerate() {
        let preview = preview::follow(context, Course::preview(&plans[index], &options))?;
        if preview.succeeded() && goal(preview.outcome.effects()) {
            return Ok(Some(Choice {
                index,
                preview,
                plans_verified: earlier + 1,
            }));
        }
        if preview.outcome.status == Status::Interrupted {
            break;
        }
    }
    Ok(None)
}

fn demerits(
    predictions: &[Prediction<Shell>],
    goal: &dyn Fn(&[Effect]) -> bool,
    policy: &Policy,
) -> Demerits {
    let effects = net_effects(predictions, policy);
    let is_guarded = |path: &str| {
        let path = policy.places().workspace().join(path);
        policy.is_protected(&path) || policy.hides(&path)
    };
    let confidence: f32 = predictions
        .iter()
        .map(|prediction| 1.0 - prediction.uncertainty())
        .product();
    Demerits {
        touches_guarded_paths: effects.iter().flat_map(Effect::paths).any(is_guarded),
        misses_goal: !goal(&effects),
        fails: predictions
            .iter()
            .any(|prediction| !prediction.delta().success()),
        deletions: effects
            .iter()
            .filter(|effect| effect.kind() == EffectKind::Delete)
            .count(),
        doubt_in_millionths: ((1.0 - confidence) * 1e6) as u32,
    }
}

/// The steps' effects as one change, in which what is made and then removed does not appear.
fn net_effects(predictions: &[Prediction<Shell>], policy: &Policy) -> Vec<Effect> {
    use EffectKind::{Create, Delete, Metadata, Modify, Move};

    let mut net: BTreeMap<PathBuf, Effect> = BTreeMap::new();
    for effect in predictions
        .iter()
        .flat_map(|prediction| world::expectation(prediction, policy).effects)
    {
        let path = PathBuf::from(effect.path());
        let source = effect
            .from()
            .and_then(|from| net.remove(&PathBuf::from(from)));
        let moves_new_file = source.is_some_and(|source| source.kind() == Create);
        let (kind, from) = match (net.get(&path).map(Effect::kind), effect.kind()) {
            (Some(Create), Delete) => {
                net.remove(&path);
                continue;
            }
            (Some(_), Metadata) | (Some(Create), Modify) => continue,
            (None, Move) if moves_new_file => (Create, None),
            (Some(_), Move) if moves_new_file => (Modify, None),
            (Some(Delete), Create) => (Modify, None),
            (_, kind) => (kind, effect.from().map(Into::into)),
        };
        net.insert(
            path,
            Effect::expected(kind, effect.path().into(), from, effect.file_type()),
        );
    }
    net.into_values().collect()
}
