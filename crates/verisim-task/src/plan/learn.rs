//! Adapts the learned model to a workspace's history, and keeps the result in the state directory.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use verisim_model::{Precedent, ShellModel};
use verisim_shell::{self as shell, Delta};

use super::forecast::Model;
use super::world::file_type;
use crate::error::Doing;
use crate::evidence::RecordedStep;
use crate::store::Scratch;
use crate::{Effect, EffectKind, Error, ErrorKind, Status, Workspace};

const EVENTS_MAX: usize = 50_000;

/// What [`Workspace::train`] learned from.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Training {
    runs: usize,
    commands: usize,
}

/// What an event says of commands that ran.
#[derive(Deserialize)]
struct Account {
    action: Asked,
    state: Status,
    exit_code: Option<i32>,
    effects: Vec<Effect>,
    #[serde(default)]
    steps: Vec<RecordedStep>,
}

#[derive(Deserialize)]
struct Asked {
    kind: String,
    text: String,
    directory: Option<String>,
}

impl Workspace {
    /// Adapts the built-in model to what commands really did in this workspace, committed or not, so that it
    /// learns what `make clean` does here. Previews use the result from then on. It replaces any earlier one.
    ///
    /// # Errors
    /// If the log cannot be read, or the model cannot be stored.
    pub fn train(&self) -> Result<Training, Error> {
        self.recover()?;
        let precedents = self.precedents()?;
        let runs = precedents.len();
        let model = ShellModel::shipped().map_err(broken)?.adapted(precedents);
        let (scratch, path) = (Scratch::new(&self.state)?, self.state.model(self.root()));
        let (draft, bytes) = (
            scratch.path().join("model"),
            model.to_bytes().map_err(broken)?,
        );
        let store = || {
            fs::write(&draft, bytes)?;
            fs::File::open(&draft)?.sync_all()?;
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::rename(&draft, &path)
        };
        store().doing("store", &path).map(|()| Training {
            runs,
            commands: model.remembered(),
        })
    }

    pub(super) fn model(&self) -> Result<Model, Error> {
        let path = self.state.model(self.root());
        let unusable = |error| {
            Error::new(
                ErrorKind::Storage,
                format!("cannot use {path:?}: {error}; run `verisim train` again"),
            )
        };
        let model = match fs::read(&path) {
            Err(error) if error.kind() == NotFound => ShellModel::shipped().map_err(broken)?,
            bytes => ShellModel::from_bytes(&bytes.doing("read", &path)?).map_err(unusable)?,
        };
        Ok(Arc::new(model))
    }

    /// Oldest first.
    fn precedents(&self) -> Result<Vec<Precedent>, Error> {
        let scope = self.scope();
        let mut newest_first = Vec::new();
        self.with_log(|log| {
            for event in log.history(&scope).take(EVENTS_MAX) {
                let steps = event?
                    .predicate()
                    .map(Account::into_steps)
                    .unwrap_or_default();
                newest_first.extend(
                    steps
                        .into_iter()
                        .rev()
                        .filter_map(|step| self.precedent(step)),
                );
            }
            Ok(())
        })?;
        newest_first.reverse();
        Ok(newest_first)
    }

    fn precedent(&self, step: RecordedStep) -> Option<Precedent> {
        let effect = |effect: &Effect| {
            let (path, file_type) = (
                self.root().join(effect.path()),
                file_type(effect.file_type()),
            );
            let kind = match (effect.from(), effect.kind()) {
                (Some(from), _) => {
                    return Some(shell::Effect::moved(
                        self.root().join(from),
                        path,
                        file_type,
                    ));
                }
                (_, EffectKind::Create) => shell::EffectKind::Create,
                (_, EffectKind::Modify) => shell::EffectKind::Modify,
                (_, EffectKind::Delete) => shell::EffectKind::Delete,
                (_, EffectKind::Metadata) => shell::EffectKind::Metadata,
                _ => return None,
            };
            Some(shell::Effect::new(kind, path, file_type))
        };
        let delta =
            Delta::new(step.exit_code == 0).with_effects(step.effects?.iter().filter_map(effect));
        Some(Precedent::new(
            step.command,
            self.root()
                .join(step.directory)
                .components()
                .collect::<std::path::PathBuf>(),
            delta,
        ))
    }
}

impl Account {
    fn into_steps(self) -> Vec<RecordedStep> {
        let Asked {
            kind,
            text: command,
            directory,
        } = self.action;
        // One that broke a limit was refused with no effects known.
        let was_seen = !matches!(self.state, Status::TimedOut | Status::Interrupted)
            && (self.state != Status::Refused || !self.effects.is_empty());
        match directory.zip(self.exit_code) {
            Some((directory, exit_code)) if was_seen && matches!(&*kind, "shell" | "program") => {
                vec![RecordedStep {
                    command,
                    directory,
                    exit_code,
                    effects: Some(self.effects),
                }]
            }
            _ => self.steps,
        }
    }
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

fn broken(error: verisim_model::ModelError) -> Error {
    Error::new(
        ErrorKind::Storage,
        format!("the built-in model is unusable: {error}; install Verisim again"),
    )
}
