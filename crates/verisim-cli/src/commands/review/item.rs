//! The things that a person can decide on, and what each decision does.

use std::path::PathBuf;

use verisim_runtime::{Grant, OpenTask, Outcome, Overview, Record, Restore, Workspace};

use crate::args::Common;
use crate::error::Result;
use crate::open;
use crate::render::arrangement::Detail;
use crate::render::outcome::short_id;
use crate::render::terminal::{PLAIN, Screen};
use crate::render::{change, history};

pub(super) enum Item {
    Held(Box<Record>),
    /// What one change has lost.
    Lost {
        id: String,
        paths: Vec<String>,
    },
    Refused {
        task: OpenTask,
        host: String,
    },
    Closed {
        task: OpenTask,
        file: String,
    },
}

#[derive(Clone)]
pub(super) enum Decision {
    Approve,
    ApproveWithout(Vec<PathBuf>),
    Discard,
    Restore,
    Dismiss,
    GrantForTask,
    GrantForGood,
    Reopen,
}

/// A file or a generated directory of a held change, and whether it is to commit.
pub(super) struct Part {
    pub(super) path: String,
    pub(super) is_chosen: bool,
}

impl Item {
    pub(super) fn all(status: Overview) -> Vec<Self> {
        let mut items = Vec::from_iter(
            status
                .held
                .into_iter()
                .map(|record| Self::Held(record.into())),
        );
        for group in status.losses.chunk_by(|a, b| a.id == b.id) {
            items.push(Self::Lost {
                id: group[0].id.clone(),
                paths: group.iter().map(|loss| loss.path.clone()).collect(),
            });
        }
        for task in status.tasks {
            for host in task.refused.clone() {
                items.push(Self::Refused {
                    task: task.clone(),
                    host,
                });
            }
            if let Some(file) = task.closed_by.clone() {
                items.push(Self::Closed { task, file });
            }
        }
        items
    }

    /// A word for its kind, and the agent's text.
    pub(super) fn title(&self) -> (&'static str, String) {
        match self {
            Self::Held(record) => ("held", history::describe(record)),
            Self::Lost { paths, .. } => ("lost", paths.join(", ")),
            Self::Refused { host, .. } => ("host", host.clone()),
            Self::Closed { file, .. } => ("read", file.clone()),
        }
    }

    pub(super) fn keys(&self) -> &'static str {
        match self {
            Self::Held(_) => "a approve  p approve in part  d discard",
            Self::Lost { .. } => "r restore  d let go",
            Self::Refused { .. } => "g grant for the task  G grant for good",
            Self::Closed { .. } => "o reopen the network",
        }
    }

    pub(super) fn decision_for(&self, key: char) -> Option<Decision> {
        match (self, key) {
            (Self::Held(_), 'a') => Some(Decision::Approve),
            (Self::Held(_), 'd') => Some(Decision::Discard),
            (Self::Lost { .. }, 'r') => Some(Decision::Restore),
            (Self::Lost { .. }, 'd') => Some(Decision::Dismiss),
            (Self::Refused { .. }, 'g') => Some(Decision::GrantForTask),
            (Self::Refused { .. }, 'G') => Some(Decision::GrantForGood),
            (Self::Closed { .. }, 'o') => Some(Decision::Reopen),
            _ => None,
        }
    }

    /// As plain text, in which nothing can drive a terminal.
    pub(super) fn details(&self, workspace: &Workspace) -> String {
        Screen::capture(|screen| {
            if let Err(error) = self.describe(screen, workspace) {
                screen.failure(&error.to_string());
            }
        })
    }

    /// What was objected to is not chosen.
    pub(super) fn parts(&self, workspace: &Workspace) -> Vec<Part> {
        let Self::Held(record) = self else {
            return Vec::new();
        };
        let arrangement = change::arrange(workspace, record, Detail::Summed);
        let mut parts = Vec::new();
        for (indexes, is_chosen) in [(&arrangement.flagged, false), (&arrangement.rest, true)] {
            for effect in indexes.iter().map(|index| &record.effects()[*index]) {
                if effect.connection().is_none() {
                    let path = effect.path().into();
                    parts.push(Part { path, is_chosen });
                }
            }
        }
        parts.extend(arrangement.counted.into_keys().map(|path| Part {
            path,
            is_chosen: true,
        }));
        parts
    }

    /// Returns what has happened, in words.
    pub(super) fn decide(
        &self,
        decision: &Decision,
        workspace: &Workspace,
        common: &Common,
    ) -> Result<String> {
        match (self, decision) {
            (Self::Held(record), Decision::Approve) => Ok(ending(&workspace.approve(record.id())?)),
            (Self::Held(record), Decision::ApproveWithout(paths)) => {
                Ok(ending(&workspace.approve_without(record.id(), paths)?))
            }
            (Self::Held(record), _) => Ok(ending(&workspace.discard(record.id())?)),
            (Self::Lost { id, paths }, Decision::Restore) => {
                for path in paths {
                    let outcome =
                        workspace.restore(&Restore::new(workspace.root().join(path)).from(id))?;
                    if !outcome.committed() {
                        return Ok(ending(&outcome));
                    }
                }
                Ok(
                    "Restored. Any later edit is kept: `verisim log PATH` lists the versions."
                        .into(),
                )
            }
            (Self::Lost { id, .. }, _) => {
                workspace.dismiss(id)?;
                Ok("Its kept versions are gone.".into())
            }
            (Self::Refused { task, host }, _) => {
                let grant = Grant::new(host).always(matches!(decision, Decision::GrantForGood));
                open_task(workspace, task, common)?.grant(grant.clone())?;
                Ok(format!("{grant}."))
            }
            (Self::Closed { task, .. }, _) => {
                open_task(workspace, task, common)?.reopen()?;
                Ok("The network is open again.".into())
            }
        }
    }

    fn describe(&self, screen: &mut Screen, workspace: &Workspace) -> Result<()> {
        let name = |task: &OpenTask| {
            task.name
                .as_ref()
                .map_or("The unnamed task".into(), |name| format!("Task {name:?}"))
        };
        match self {
            Self::Held(record) => change::draw(screen, workspace, record, Detail::Summed)?,
            Self::Lost { id, .. } => {
                change::draw(screen, workspace, &workspace.find(id)?, Detail::Summed)?
            }
            Self::Refused { task, host } => {
                screen.line(
                    PLAIN,
                    format!("{} has asked for {host}, which is not granted.", name(task)),
                );
                screen.line(PLAIN, "A granted host can be sent whatever the task can read, until it reads a secret.");
            }
            Self::Closed { task, file } => {
                screen.line(
                    PLAIN,
                    format!(
                        "{} has read {file}, so only trusted hosts are reachable.",
                        name(task)
                    ),
                );
                screen.line(
                    PLAIN,
                    "If you reopen the network, it can send what it has read to any granted host.",
                );
            }
        }
        Ok(())
    }
}

impl Decision {
    /// What to ask first, if it cannot be undone.
    pub(super) fn question(&self) -> Option<&'static str> {
        match self {
            Self::Discard => Some("Throw this change away for good?"),
            Self::Dismiss => Some("Remove all versions that this change displaced, for good?"),
            _ => None,
        }
    }
}

fn open_task(workspace: &Workspace, task: &OpenTask, common: &Common) -> Result<Workspace> {
    let mut builder = open::builder_in(workspace.root(), common);
    if let Some(name) = &task.name {
        builder = builder.task(name);
    }
    Ok(builder.open()?)
}

fn ending(outcome: &Outcome) -> String {
    format!("Change {} is {}.", short_id(outcome.id()), outcome.status())
}
