//! Keeps a secret sensitive under another name, and tells running tasks of new sensitive files.
//!
//! A move or a hard link does not open the file, so it is known by its content.

use std::collections::BTreeSet;
use std::path::Path;

use verisim_gate::{Change, Digest, FileEffect, Node, NodeKind};
use verisim_stage::Staged;
use verisim_store::{Error, Note, TaskId};

use super::exposure::Exposure;
use super::index::secrets_with;
use crate::runner::Runner;

/// Where a change is about to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// On a stage, or perhaps in the tree.
    Tentative,
    /// In the tree. Only such a change makes a path ordinary again.
    Committed,
}

/// Notes where `change` takes the secrets. Call it before the change shows anywhere.
pub fn follow_secrets(
    runner: &Runner,
    task: &TaskId,
    change: &Staged,
    visibility: Visibility,
) -> Result<(), Error> {
    let policy = &runner.policy_with_work_trees();
    let commits = visibility == Visibility::Committed;
    let exposure = Exposure::load(runner, task)?;
    let known = secrets_with(runner, task, &exposure);
    // The budget counts files, not names: what has been read stays so, and nothing else becomes so.
    let was_read =
        |path: &Path| !exposure.read.is_empty() && exposure.read.contains(&policy.show(path));

    let mut secret_contents = exposure.moved_contents.clone();
    let mut read_contents = BTreeSet::new();
    for FileEffect { path, before, .. } in change.effects() {
        let Some(digest) = content(before) else {
            continue;
        };
        if known.contains(path) || policy.is_sensitive(path) {
            secret_contents.insert(digest);
        }
        if was_read(path) {
            read_contents.insert(digest);
        }
    }

    let mut for_workspace = Vec::new();
    let mut for_task = Vec::new();
    for FileEffect {
        path,
        before,
        after,
    } in change.effects()
    {
        let added = exposure.added.get(path).copied();
        let gained = content(after)
            .filter(|new| Some(*new) != content(before) && secret_contents.contains(new));
        if let Some(secret) = gained {
            if added != Some(true) {
                for_workspace.push(Note::Secret {
                    path: path.into(),
                    content: Some(secret),
                });
            }
            let is_read = commits && read_contents.contains(&secret);
            if is_read != was_read(path) {
                for_task.push(Note::Holds {
                    file: policy.show(path),
                    is_read,
                });
            }
            continue;
        }
        let is_file = after.is_some_and(|node| node.kind != NodeKind::Directory);
        if is_file && policy.is_sensitive(path) {
            if added.is_none() && !known.contains(path) {
                for_workspace.push(Note::Secret {
                    path: path.into(),
                    content: None,
                });
            }
        } else if added.is_some() && commits && (!is_file || before.is_none()) {
            for_workspace.push(Note::NoSecret { path: path.into() });
        }
    }
    exposure.workspace.notes.add(&for_workspace)?;
    exposure.task.notes.add(&for_task)
}

fn content(node: Option<Node>) -> Option<Digest> {
    node.filter(|node| node.kind == NodeKind::File && node.size > 0)?
        .digest
}
