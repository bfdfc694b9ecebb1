//! Ranks candidate plans by the model, and has the oracle verify the best first.

use std::collections::BTreeMap;
use std::path::Path;

use verisim_gate::Policy;
use verisim_intent::Plan;
use verisim_shell::Shell;
use verisim_world::Prediction;

use super::{PlanOptions, PlanOutcome, world};
use crate::{Effect, EffectKind, Error, Status, Workspace};

/// The plan that [`Workspace::choose`] found.
#[derive(Clone, Debug)]
pub struct Choice {
    index: usize,
    preview: PlanOutcome,
    plans_verified: usize,
}

impl Workspace {
    /// The indices of `plans`, the most promising first, by the model alone. Nothing runs.
    ///
    /// `goal` says whether a whole plan's effects are what is wanted. Plans rank by whether they are expected
    /// to leave protected paths alone, to succeed and to meet it; then by how little they are expected to
    /// destroy, and how sure the model is.
    ///
    /// # Errors
    /// If the model or the task cannot be read.
    pub fn rank(
        &self,
        plans: &[Plan],
        goal: impl Fn(&[Effect]) -> bool,
    ) -> Result<Vec<usize>, Error> {
        let policy = self.current_policy();
        let demerits = |predictions: &Vec<Prediction<Shell>>| {
            let effects = net_effects(predictions, &policy);
            let paths = || {
                effects
                    .iter()
                    .flat_map(|effect| effect.from().into_iter().chain([effect.path()]))
            };
            let is_guarded = paths()
                .map(|path| self.root().join(path))
                .any(|path| policy.is_protected(&path) || policy.hides(&path));
            let fails = predictions
                .iter()
                .any(|prediction| !prediction.delta().success());
            let deletions = effects
                .iter()
                .filter(|effect| effect.kind() == EffectKind::Delete)
                .count();
            let confidence: f32 = predictions
                .iter()
                .map(|prediction| 1.0 - prediction.uncertainty())
                .product();
            (
                is_guarded,
                !goal(&effects),
                fails,
                deletions,
                ((1.0 - confidence) * 1e6) as u32,
            )
        };
        let mut ranked: Vec<_> = self
            .forecast(plans)?
            .iter()
            .map(demerits)
            .zip(0..)
            .collect();
        ranked.sort();
        Ok(ranked.into_iter().map(|(_, index)| index).collect())
    }

    /// The first of the [ranked](Workspace::rank) plans that the oracle finds to be safe, to succeed and to meet
    /// `goal`. The model decides only the order, so its mistakes cost time and nothing else.
    ///
    /// Each plan tried is a [preview](Workspace::preview) with every step executed. Nothing changes.
    /// There is no choice if no plan passes, or one is interrupted.
    ///
    /// # Errors
    /// If Verisim itself could not do its job.
    pub fn choose(
        &self,
        plans: &[Plan],
        goal: impl Fn(&[Effect]) -> bool,
        options: &PlanOptions,
    ) -> Result<Option<Choice>, Error> {
        let options = PlanOptions {
            rho: 1.0,
            model_only: false,
            ..options.clone()
        };
        for (earlier, index) in self.rank(plans, &goal)?.into_iter().enumerate() {
            let preview = self.preview(&plans[index], &options)?;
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

/// The steps' effects as one change, in which what is made and then removed does not appear.
fn net_effects(predictions: &[Prediction<Shell>], policy: &Policy) -> Vec<Effect> {
    let mut net: BTreeMap<Box<Path>, Effect> = BTreeMap::new();
    for effect in predictions
        .iter()
        .flat_map(|prediction| world::expectation(prediction, policy).effects)
    {
        let source = effect.from().and_then(|from| net.remove(Path::new(from)));
        let earlier = net.remove(Path::new(effect.path()));
        let kind_of = |effect: &Option<Effect>| effect.as_ref().map(Effect::kind);
        let (kind, from) = match (kind_of(&earlier), effect.kind()) {
            (Some(EffectKind::Create), EffectKind::Delete) => continue,
            (None, EffectKind::Move) if kind_of(&source) == Some(EffectKind::Create) => {
                (EffectKind::Create, None)
            }
            (Some(_), EffectKind::Move) if kind_of(&source) == Some(EffectKind::Create) => {
                (EffectKind::Modify, None)
            }
            (Some(EffectKind::Delete), EffectKind::Create) => (EffectKind::Modify, None),
            (Some(_), EffectKind::Metadata) | (Some(EffectKind::Create), EffectKind::Modify) => {
                net.extend(earlier.map(|earlier| (Path::new(effect.path()).into(), earlier)));
                continue;
            }
            (_, kind) => (kind, effect.from().map(Into::into)),
        };
        net.insert(
            Path::new(effect.path()).into(),
            Effect::expected(kind, effect.path().into(), from, effect.file_type()),
        );
    }
    net.into_values().collect()
}
