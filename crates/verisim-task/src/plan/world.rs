//! Translates between a workspace and the shell world, in which the model and the locator reason.

use std::path::Path;
use std::sync::Arc;

use verisim_gate::{FileEffect, Node, NodeKind, Policy, Zone};
use verisim_intent::Plan;
use verisim_shell::{self as shell, Fact, FileType, Grammar, RealTree, Shell, State, Step};
use verisim_stage::Listed;
use verisim_world::{Divergence, Prediction};

use super::Drift;
use super::outcome::Expectation;
use crate::error::Lift;
use crate::store::TaskState;
use crate::{Effect, EffectKind, Error, ErrorKind, Workspace};

impl Workspace {
    /// The true state in which the task's next command would start.
    pub(super) fn world_state(&self, task: &TaskState) -> Result<State, Error> {
        let (directory, variables) = self.surroundings(task)?;
        Ok(State::new(Arc::new(RealTree::new()), directory, variables))
    }

    pub(super) fn grammar(&self, task: &TaskState) -> Result<Grammar, Error> {
        let policy = Arc::new(self.current_policy());
        let by = |holds: fn(&Policy, &Path) -> bool| {
            let policy = policy.clone();
            move |path: &Path| holds(&policy, path)
        };
        let (hides, state) = (by(Policy::hides), self.state.root().to_owned());
        let (is_sensitive, secrets) = (by(Policy::is_sensitive), self.secrets_of(&task.life)?);
        Ok(Grammar::new()
            .protected(by(Policy::is_protected))
            .hidden(move |path| hides(path) || path.starts_with(&state))
            .sensitive(move |path| is_sensitive(path) || secrets.contains(path))
            .writable(by(|policy, path| {
                policy.zone(path).0 != Zone::Elsewhere || policy.is_cache(path)
            }))
            // Otherwise such a read matters only to a later contact, which has the oracle catch up.
            .recursive_reads_matter(policy.limits().sensitive_reads().is_some()))
    }
}

impl<T> Lift<T> for Result<T, verisim_world::Error> {
    fn lift(self) -> Result<T, Error> {
        self.map_err(|error| Error::new(ErrorKind::Input, error))
    }
}

pub(super) fn parse(plan: &Plan) -> Result<Vec<Step>, Error> {
    plan.steps()
        .iter()
        .map(|step| Step::parse(step).map_err(|error| Error::new(ErrorKind::Input, error)))
        .collect()
}

pub(crate) fn to_world(listed: &Listed<'_>) -> shell::Effect {
    let FileEffect {
        path,
        before,
        after,
    } = listed.effect;
    let file_type = file_type(after.or(before).map_or(NodeKind::File, |node| node.kind));
    let content = |node: Node| (node.kind, node.digest, node.size);
    let effect = match (listed.from, before, after) {
        (Some(from), ..) => shell::Effect::moved(from, path, file_type),
        (_, None, _) => shell::Effect::new(shell::EffectKind::Create, path, file_type),
        (_, _, None) => shell::Effect::new(shell::EffectKind::Delete, path, file_type),
        _ if before.map(content) == after.map(content) => {
            shell::Effect::new(shell::EffectKind::Metadata, path, file_type)
        }
        _ => shell::Effect::new(shell::EffectKind::Modify, path, file_type),
    };
    after
        .into_iter()
        .fold(effect, |effect, node| effect.with_mode(node.mode))
}

pub(super) fn file_type(kind: NodeKind) -> FileType {
    match kind {
        NodeKind::File => FileType::File,
        NodeKind::Directory => FileType::Directory,
        NodeKind::Symlink => FileType::Symlink,
        _ => FileType::Special,
    }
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
