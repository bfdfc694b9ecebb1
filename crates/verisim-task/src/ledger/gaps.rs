//! Finds changes that were made outside Verisim, and puts them into the lineage as gaps.

use std::path::{Path, PathBuf};

use verisim_gate::{Change, FileEffect, Node, Policy, Zone};
use verisim_stage::Staged;
use verisim_store::Known;

use super::lock::Lock;
use crate::effect::Effect;
use crate::error::Error;
use crate::log::{ActionKind, Actor, Entry, Heading, Summary, sign};
use crate::outcome::Status;

/// Keeps an event small, and lets other commits in between the parts of a scan.
pub(crate) const PATHS_AT_ONCE: u32 = 1000;

/// What to do with a path that no event has named, outside the directories that a scan has been through.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unnamed {
    PassOver,
    AddToBaseline,
}

/// Notes the gaps at the paths that `change` is about to touch.
pub(crate) fn note_before(lock: &Lock, change: &Staged, policy: &Policy) -> Result<(), Error> {
    let found = change.effects().map(|effect| (effect.path, effect.before));
    compare(lock, found, Unnamed::PassOver, policy)?;
    Ok(())
}

/// Reads `paths`, notes their gaps, and returns the ids of those. What cannot be read is passed over.
pub(crate) fn look_at(
    lock: &Lock,
    paths: &[PathBuf],
    unnamed: Unnamed,
    policy: &Policy,
) -> Result<Vec<String>, Error> {
    compare(
        lock,
        verisim_stage::read_nodes(paths)?.into_iter(),
        unnamed,
        policy,
    )
}

fn compare<'a>(
    lock: &Lock,
    found: impl Iterator<Item = (&'a Path, Option<Node>)>,
    unnamed: Unnamed,
    policy: &Policy,
) -> Result<Vec<String>, Error> {
    let surveyed = lock.database.surveyed()?;
    let is_surveyed = |path: &Path| {
        surveyed
            .iter()
            .any(|root| path.starts_with(root) && path != root)
    };
    let mut gaps = Vec::new();
    let mut baseline = Vec::new();
    let inside =
        found.filter(|(path, _)| policy.zone(path).0 == Zone::Inside && !policy.hides(path));
    lock.database
        .with_known(inside, |path, after, known| match known {
            Known::Was(before) if before != after => gaps.push(FileEffect {
                path,
                before,
                after,
            }),
            Known::Nothing if after.is_some() => {
                let effect = FileEffect {
                    path,
                    before: None,
                    after,
                };
                if is_surveyed(path) {
                    gaps.push(effect);
                } else if unnamed == Unnamed::AddToBaseline {
                    baseline.push(effect);
                }
            }
            _ => {}
        })?;
    sign_found(lock, ActionKind::Baseline, &baseline)?;
    sign_found(lock, ActionKind::Gap, &gaps)
}

fn sign_found(
    lock: &Lock,
    kind: ActionKind,
    effects: &[FileEffect<'_>],
) -> Result<Vec<String>, Error> {
    let policy = lock.context.policy();
    let mut ids = Vec::new();
    for part in effects.chunks(PATHS_AT_ONCE as usize) {
        let heading = Heading::new(
            Actor::Automation,
            lock.context.task_name(),
            Summary::new(kind, ""),
        )?;
        let mut entry = Entry::bare(heading, Status::Committed);
        entry.trace.effects = part
            .iter()
            .map(|effect| Effect::new(effect, None, policy))
            .collect();
        // The event comes first, since a gap told twice is better than one never told.
        sign::gap(&lock.context, &entry)?;
        lock.database.learn(part.iter().copied())?;
        ids.push(entry.heading.id);
    }
    Ok(ids)
}
