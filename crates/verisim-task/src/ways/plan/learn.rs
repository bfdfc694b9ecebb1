//! Adapts the learned model to a workspace's history, and keeps the result in the state directory.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use verisim_exec::Scratch;
use verisim_model::{ModelError, Precedent, ShellModel};
use verisim_shell::Delta;
use verisim_store::Doing;

use super::world::world_effect;
use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::ledger;
use crate::log::{ActionKind, Data, RecordedStep};
use crate::outcome::Status;

const EVENTS_MAX: usize = 50_000;

/// What [`Workspace::train`](crate::Workspace::train) learned from.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Training {
    runs: usize,
    commands: usize,
}

impl Training {
    /// The runs of commands and steps that the log holds.
    pub fn runs(&self) -> usize {
        self.runs
    }

    /// The distinct commands that the model now remembers.
    pub fn commands(&self) -> usize {
        self.commands
    }
}

pub(crate) fn train(context: &Context) -> Result<Training, Error> {
    ledger::recover(context)?;
    let precedents = precedents(context)?;
    let runs = precedents.len();
    let model = ShellModel::shipped().map_err(broken)?.adapted(precedents);
    let bytes = model.to_bytes().map_err(broken)?;
    let scratch = Scratch::new(context.store())?;
    let path = context.store().model(context.root());
    replace(&path, &scratch.path().join("model"), &bytes).doing("store", &path)?;
    Ok(Training {
        runs,
        commands: model.remembered(),
    })
}

/// The workspace's own model, or else the built-in one.
pub(super) fn load(context: &Context) -> Result<ShellModel, Error> {
    let path = context.store().model(context.root());
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return ShellModel::shipped().map_err(broken);
        }
        bytes => bytes.doing("read", &path)?,
    };
    ShellModel::from_bytes(&bytes).map_err(|error| {
        let problem = format!("cannot use {path:?}: {error}; run `verisim train` again");
        Error::new(ErrorKind::Storage, problem).because(error)
    })
}

fn replace(path: &Path, draft: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::create(draft)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(draft, path)
}

/// Oldest first.
fn precedents(context: &Context) -> Result<Vec<Precedent>, Error> {
    let scope = context.scope();
    let mut precedents = Vec::new();
    context.store().with_log(|log| {
        for event in log.history(&scope).take(EVENTS_MAX) {
            // An embedder may have put events of its own there.
            let steps = event?.predicate().map(steps_of).unwrap_or_default();
            precedents.extend(
                steps
                    .into_iter()
                    .rev()
                    .filter_map(|step| precedent(step, context.root())),
            );
        }
        Ok(())
    })?;
    precedents.reverse();
    Ok(precedents)
}

/// The commands that an event says have run.
fn steps_of(data: Data<'_>) -> Vec<RecordedStep> {
    let are_effects_known = match data.state {
        Status::TimedOut | Status::Interrupted => false,
        // One that broke a limit was refused with none.
        Status::Refused => !data.effects.is_empty(),
        _ => true,
    };
    if are_effects_known
        && matches!(data.action.kind, ActionKind::Shell | ActionKind::Program)
        && let Some(directory) = data.action.directory
        && let Some(exit_code) = data.exit_code
    {
        let effects = Some(data.effects.into_owned());
        return vec![RecordedStep {
            command: data.action.text,
            directory,
            exit_code,
            effects,
        }];
    }
    data.steps.into_owned()
}

fn precedent(step: RecordedStep, root: &Path) -> Option<Precedent> {
    let mut effects = Vec::new();
    for effect in step.effects?.iter().filter(|effect| effect.is_to_file()) {
        let from = effect.from().map(|from| root.join(from));
        effects.push(world_effect(
            effect.kind(),
            &root.join(effect.path()),
            from.as_deref(),
            effect.file_type(),
        ));
    }
    let directory: PathBuf = root.join(step.directory).components().collect();
    Some(Precedent::new(
        step.command,
        directory,
        Delta::new(step.exit_code == 0).with_effects(effects),
    ))
}

fn broken(error: ModelError) -> Error {
    let problem = format!("the built-in model is unusable: {error}; install Verisim again");
    Error::new(ErrorKind::Storage, problem).because(error)
}
