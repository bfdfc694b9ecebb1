//! Adds up what the commands of a step do, into effects that compare its end with its start.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use verisim_shell::{Effect, EffectKind, FileType, State, Tree};

/// What a path has come to.
#[derive(Clone, Debug)]
pub(super) enum Change {
    Gone,
    Touched,
    Written {
        file_type: FileType,
        moved_from: Option<PathBuf>,
        target: Option<PathBuf>,
    },
}

/// What one command is believed to do.
pub(super) struct Outcome {
    pub(super) changes: Vec<(PathBuf, Change)>,
    pub(super) succeeds: bool,
    /// The chance that all of this is right.
    pub(super) confidence: f32,
}

#[derive(Default)]
pub(super) struct Changes(BTreeMap<PathBuf, Change>);

impl Change {
    pub(super) fn written(file_type: FileType) -> Self {
        Self::Written {
            file_type,
            moved_from: None,
            target: None,
        }
    }
}

impl Changes {
    /// Adds the changes of the next command.
    pub(super) fn add(&mut self, mut changes: Vec<(PathBuf, Change)>) {
        let mut vacated = Vec::new();
        for (_, change) in &mut changes {
            let Change::Written { moved_from, .. } = change else {
                continue;
            };
            vacated.extend(moved_from.clone().map(|source| (source, Change::Gone)));
            if let Some(Change::Written {
                moved_from: first, ..
            }) = moved_from.as_ref().and_then(|from| self.0.get(from))
            {
                moved_from.clone_from(first);
            }
        }
        for (path, change) in vacated.into_iter().chain(changes) {
            if !matches!(change, Change::Touched) || !self.0.contains_key(&path) {
                self.0.insert(path, change);
            }
        }
    }

    /// The effects as the sandbox would list them, which leaves out the deletion of what was moved.
    pub(super) fn effects(&self, start: &State) -> Vec<Effect> {
        let (mut effects, mut moved) = (Vec::new(), BTreeSet::new());
        for (path, change) in &self.0 {
            let before = start
                .lstat(path)
                .ok()
                .flatten()
                .map(|node| node.file_type());
            effects.push(match (change, before) {
                (Change::Gone, Some(before)) => Effect::new(EffectKind::Delete, path, before),
                (Change::Touched, Some(before)) => Effect::new(EffectKind::Metadata, path, before),
                (Change::Gone | Change::Touched, None)
                | (
                    Change::Written {
                        file_type: FileType::Directory,
                        ..
                    },
                    Some(FileType::Directory),
                ) => {
                    continue;
                }
                (
                    Change::Written {
                        file_type,
                        moved_from,
                        target,
                    },
                    _,
                ) => {
                    let kind = if before.is_some() {
                        EffectKind::Modify
                    } else {
                        EffectKind::Create
                    };
                    let effect = match moved_from {
                        Some(from)
                            if matches!(self.0.get(from), Some(Change::Gone))
                                && moved.insert(&**from) =>
                        {
                            Effect::moved(from, path, *file_type)
                        }
                        _ => Effect::new(kind, path, *file_type),
                    };
                    target.iter().fold(effect, Effect::with_target)
                }
            });
        }
        effects.retain(|effect| !moved.contains(effect.path()));
        effects
    }
}
