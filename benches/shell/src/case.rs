//! A recorded command, in the terms of the shell world.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use verisim_runtime as runtime;
use verisim_shell::{Delta, Effect, EffectKind, FileType, RealTree, State, Step};

use crate::project::environment;
use crate::record::{Change, Recorded};
use crate::template::template;

pub(crate) struct Case {
    pub(crate) family: String,
    pub(crate) template: String,
    pub(crate) is_simple: bool,
    pub(crate) state: State,
    pub(crate) step: Step,
    pub(crate) truth: Delta,
}

impl Case {
    pub(crate) fn of(recorded: Recorded, cache: &Path) -> Result<Self> {
        let Recorded {
            family,
            root,
            directory,
            command,
            succeeded,
            changes,
        } = recorded;
        let directory: std::path::PathBuf = root.join(directory).components().collect();
        let state = State::new(Arc::new(RealTree::new()), directory, environment(cache));
        let step = Step::parse(command)?;
        let templates: Vec<_> = step.commands(&state).iter().map(template).collect();
        let truth =
            Delta::new(succeeded).with_effects(changes.iter().map(|change| effect(change, &root)));
        Ok(Self {
            family,
            template: templates.join("; "),
            is_simple: templates.len() == 1,
            state,
            step,
            truth,
        })
    }
}

fn effect(change: &Change, root: &Path) -> Effect {
    let file_type = match change.node {
        runtime::NodeKind::File => FileType::File,
        runtime::NodeKind::Directory => FileType::Directory,
        runtime::NodeKind::Symlink => FileType::Symlink,
        _ => FileType::Special,
    };
    let kind = match change.kind {
        runtime::EffectKind::Create => EffectKind::Create,
        runtime::EffectKind::Delete => EffectKind::Delete,
        runtime::EffectKind::Metadata => EffectKind::Metadata,
        _ => EffectKind::Modify,
    };
    match &change.from {
        Some(from) => Effect::moved(root.join(from), root.join(&change.path), file_type),
        None => Effect::new(kind, root.join(&change.path), file_type),
    }
}
