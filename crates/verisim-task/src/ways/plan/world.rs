//! Translates between a workspace and the shell world, in which the model and the locator reason.

use std::path::Path;
use std::sync::Arc;

use verisim_exec::secrets;
use verisim_gate::{NodeKind, Policy, Zone};
use verisim_intent::Plan;
use verisim_shell::{self as shell, Fact, FileType, Grammar, Shell, Step};
use verisim_stage::Listed;
use verisim_store::Task;
use verisim_world::{Divergence, Prediction};

use super::outcome::{Drift, Expectation};
use crate::context::Context;
use crate::effect::{Effect, EffectKind};
use crate::error::{Error, ErrorKind};

/// What the policy calls dangerous, for the locator.
pub(super) fn grammar(context: &Context, task: &Task) -> Result<Grammar, Error> {
    let policy = Arc::new(context.current_policy()?);
    let by_policy = |holds: fn(&Policy, &Path) -> bool| {
        let policy = policy.clone();
        move |path: &Path| holds(&policy, path)
    };
    let is_sensitive = by_policy(Policy::is_sensitive);
    let secrets = secrets(&context.runner, &task.id)?;
    Ok(Grammar::new()
        .protected(by_policy(Policy::is_protected))
        .hidden(by_policy(Policy::hides))
        .sensitive(move |path| is_sensitive(path) || secrets.contains(path))
        .writable(by_policy(|policy, path| {
            policy.zone(path).0 != Zone::Elsewhere || policy.is_cache(path)
        }))
        // Otherwise such a read matters only to a later contact, which has the oracle catch up.
        .recursive_reads_matter(policy.limits().sensitive_reads().is_some()))
}

pub(super) fn parse(plan: &Plan) -> Result<Vec<Step>, Error> {
    let steps: Result<Vec<Step>, _> = plan.steps().iter().map(Step::parse).collect();
    steps.map_err(|error| Error::wrap(ErrorKind::Input, error))
}

/// A real effect in the world's terms.
pub(super) fn to_world(listed: &Listed<'_>) -> shell::Effect {
    let Listed { effect, from, .. } = listed;
    let node = effect
        .after
        .or(effect.before)
        .map_or(NodeKind::File, |node| node.kind);
    let translated = world_effect(EffectKind::of(effect, *from), effect.path, *from, node);
    match effect.after {
        Some(node) => translated.with_mode(node.mode),
        None => translated,
    }
}

pub(super) fn world_effect(
    kind: EffectKind,
    path: &Path,
    from: Option<&Path>,
    node: NodeKind,
) -> shell::Effect {
    let file_type = match node {
        NodeKind::File => FileType::File,
        NodeKind::Directory => FileType::Directory,
        NodeKind::Symlink => FileType::Symlink,
        _ => FileType::Special,
    };
    if let Some(from) = from {
        return shell::Effect::moved(from, path, file_type);
    }
    let kind = match kind {
        EffectKind::Create => shell::EffectKind::Create,
        EffectKind::Delete => shell::EffectKind::Delete,
        EffectKind::Metadata => shell::EffectKind::Metadata,
        _ => shell::EffectKind::Modify,
    };
    shell::Effect::new(kind, path, file_type)
}

pub(super) fn expectation(prediction: &Prediction<Shell>, policy: &Policy) -> Expectation {
    let effects = prediction
        .delta()
        .effects()
        .iter()
        .map(|effect| from_world(effect, policy))
        .collect();
    Expectation {
        success: prediction.delta().success(),
        uncertainty: prediction.uncertainty(),
        effects,
    }
}

fn from_world(effect: &shell::Effect, policy: &Policy) -> Effect {
    let kind = match effect.kind() {
        shell::EffectKind::Create => EffectKind::Create,
        shell::EffectKind::Delete => EffectKind::Delete,
        shell::EffectKind::Move => EffectKind::Move,
        shell::EffectKind::Metadata => EffectKind::Metadata,
        _ => EffectKind::Modify,
    };
    let node = match effect.file_type() {
        FileType::Directory => NodeKind::Directory,
        FileType::Symlink => NodeKind::Symlink,
        FileType::Special => NodeKind::Fifo,
        _ => NodeKind::File,
    };
    Effect::expected(
        kind,
        policy.show(effect.path()),
        effect.from().map(|from| policy.show(from)),
        node,
    )
}

pub(super) fn drift(divergence: &Divergence<Shell>, policy: &Policy) -> Drift {
    let words = |fact: &Fact| match fact {
        Fact::Written(path, FileType::Directory) => format!("{}/ is made", policy.show(path)),
        Fact::Written(path, _) => format!("{} is written", policy.show(path)),
        Fact::Touched(path) => format!("{} is touched", policy.show(path)),
        Fact::Gone(path) => format!("{} is gone", policy.show(path)),
        Fact::Directory(path) => format!("the directory is {}", policy.show(path)),
        // A value may be a secret.
        Fact::Variable(name, _) => format!("${} changes", name.display()),
        other => format!("{other:?}"),
    };
    Drift {
        missed: divergence.omitted().iter().map(words).collect(),
        imagined: divergence.invented().iter().map(words).collect(),
    }
}
