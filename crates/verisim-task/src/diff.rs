//! The net change of many commits: each path as the first of them found it, and as the last has left it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use verisim_exec::{Scratch, Sealed};
use verisim_gate::{Change, Digest, FileEffect, Node, NodeKind, Policy};
use verisim_stage::{Keep, PatchSide, Staged, digest_of};
use verisim_store::ChangeFiles;

use crate::compare::{COMPARED_BYTES_MAX, Comparison, read_small};
use crate::context::Context;
use crate::effect::Effect;
use crate::error::Error;
use crate::history;
use crate::ledger;
use crate::ways::reversal::rewind;

/// A larger file is in no patch.
const PATCHED_BYTES_MAX: u64 = 64 << 20;

/// What [`Workspace::diff`](crate::Workspace::diff) finds. It serialises to what `verisim diff --json` prints.
#[derive(Serialize)]
pub struct Diff {
    effects: Vec<Effect>,
    losses: Vec<String>,
    complete: bool,
    /// One for each of the effects.
    #[serde(skip)]
    sides: Vec<[Option<Version>; 2]>,
    #[serde(skip)]
    changes: Vec<Staged>,
    #[serde(skip)]
    files: ChangeFiles,
    #[serde(skip)]
    root: PathBuf,
    /// Holds the files of a change that is stored nowhere.
    #[serde(skip)]
    _scratch: Option<Scratch>,
}

#[derive(Clone)]
struct Version {
    path: PathBuf,
    node: Node,
    /// The index of the change that has displaced or written it.
    change: usize,
}

/// The first version of one path, and the last.
type Sides = [Option<Version>; 2];

/// Since the mark or change `point`, or else over all that is stored.
pub(crate) fn of(context: &Context, point: Option<&str>) -> Result<Diff, Error> {
    let lock = ledger::lock(context)?;
    let position = match point {
        Some(point) => rewind::find_point(&lock, point)?.0,
        None => 0,
    };
    let mut changes = Vec::new();
    let mut is_own = Vec::new();
    let mut ids = HashSet::new();
    for row in lock
        .database
        .changes_from(context.root(), position, u32::MAX)?
    {
        // A person's undo belongs to no task, and takes a task's change back all the same.
        let undoes_one = row.undoes.as_ref().is_some_and(|id| ids.contains(id));
        let counts = context.sees(row.task_name.as_deref()) || undoes_one;
        if row.standing.is_booked() && (counts || !ids.is_empty()) {
            changes.push(lock.load(&row)?);
            is_own.push(counts);
            ids.extend(counts.then_some(row.id));
        }
    }

    let mut diff = Diff::new(context, changes, &is_own, None);
    diff.complete = lock.database.is_complete_from(context.root(), position)?;
    Ok(diff)
}

/// Of the one change `id`, whether or not it has committed.
pub(crate) fn of_change(context: &Context, id: &str) -> Result<Diff, Error> {
    let record = history::find(context, id)?;
    let lock = ledger::lock(context)?;
    match lock.database.change(record.id())? {
        Some(row) => Ok(Diff::new(context, vec![lock.load(&row)?], &[true], None)),
        None if !record.changes_files() => Ok(Diff::new(context, Vec::new(), &[], None)),
        None => Err(record.unavailable(format!(
            "its files are not stored; its state is: {}",
            record.status()
        ))),
    }
}

impl Diff {
    pub(crate) fn of_sealed(context: &Context, sealed: Sealed) -> Self {
        Self::new(context, vec![sealed.change], &[true], sealed.scratch)
    }

    fn new(
        context: &Context,
        changes: Vec<Staged>,
        is_own: &[bool],
        scratch: Option<Scratch>,
    ) -> Self {
        let policy = context.policy();
        let sides = pair_moves(net_versions(&changes, is_own));
        let own = changes.iter().zip(is_own).filter(|(_, is_own)| **is_own);
        let kept = own.flat_map(|(change, _)| change.kept());
        let losses = kept.filter(|(_, keep)| *keep == Keep::AsLoss);
        Self {
            effects: sides
                .iter()
                .filter_map(|sides| effect_of(sides, policy))
                .collect(),
            losses: losses.map(|(effect, _)| policy.show(effect.path)).collect(),
            complete: true,
            sides,
            changes,
            files: context.store().change_files(),
            root: context.root().into(),
            _scratch: scratch,
        }
    }

    /// The [patches](Diff::patch) of all effects that have one, for `git apply`.
    pub fn to_patch(&self) -> String {
        (0..self.effects.len())
            .filter_map(|index| self.patch(index))
            .collect()
    }

    /// What differs, in the order of the paths.
    pub fn effects(&self) -> &[Effect] {
        &self.effects
    }

    /// The paths at which something of the user's was lost on the way.
    pub fn losses(&self) -> &[String] {
        &self.losses
    }

    /// Whether no change of the workspace since that point has been pruned. The pruned ones are left out.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// The effect at `index` with the content on both sides.
    pub fn compare(&self, index: usize) -> Option<Comparison> {
        let read = |side: &Option<Version>| self.content(side.as_ref()?, COMPARED_BYTES_MAX);
        let [before, after] = self.sides.get(index)?.each_ref().map(read);
        Some(Comparison::new(
            self.effects.get(index)?.clone(),
            before,
            after,
        ))
    }

    /// The effect at `index` in git's format, which is empty if git has no word for it, as for a directory. `None` if
    /// it is outside the workspace or in git's own files, or a content is over 64 MiB or no longer kept.
    pub fn patch(&self, index: usize) -> Option<String> {
        let mut read = Vec::new();
        for side in self.sides.get(index)? {
            let is_in_git = |version: &&Version| {
                matches!(version.node.kind, NodeKind::File | NodeKind::Symlink)
            };
            let Some(version) = side.as_ref().filter(is_in_git) else {
                read.push(None);
                continue;
            };
            let path = version.path.strip_prefix(&self.root).ok()?;
            if path.iter().any(|name| name == ".git") {
                return None;
            }
            read.push(Some((
                path,
                version.node,
                self.content(version, PATCHED_BYTES_MAX),
            )));
        }
        let digest = |index: usize| read[index].as_ref().and_then(|(_, node, _)| node.digest);
        let keeps_content = digest(0).is_some() && digest(0) == digest(1);
        let mut sides = [None, None];
        for (side, read) in sides.iter_mut().zip(&read) {
            if let Some((path, node, content)) = read {
                let content = if keeps_content {
                    &[]
                } else {
                    content.as_deref()?
                };
                *side = Some(PatchSide {
                    path,
                    node: *node,
                    content,
                });
            }
        }
        Some(verisim_stage::patch(sides[0], sides[1]))
    }

    fn content(&self, version: &Version, bytes_max: u64) -> Option<Vec<u8>> {
        let digest = version.node.digest?;
        if version.node.size > bytes_max {
            return None;
        }
        let is_it = |content: &Vec<u8>| digest_of(content) == digest;
        let path = &version.path;
        let present = read_small(path, bytes_max);
        if present.as_ref().is_some_and(is_it) {
            return present;
        }
        let stored =
            self.changes[version.change].stored_content(path, digest, bytes_max, &self.files);
        // No copy is made of a log that has only grown.
        let start = present.map(|mut content| {
            content.truncate(version.node.size as usize);
            content
        });
        stored.or_else(|| start.filter(is_it))
    }
}

impl std::fmt::Debug for Diff {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Diff")
            .field("effects", &self.effects)
            .finish_non_exhaustive()
    }
}

/// A change that is not the task's own counts only where it puts back what the task has found, as a rewind does.
fn net_versions(changes: &[Staged], is_own: &[bool]) -> Vec<Sides> {
    let mut paths: BTreeMap<&Path, Sides> = BTreeMap::new();
    let mut found = HashSet::new();
    for (index, change) in changes.iter().enumerate() {
        for effect in change.effects() {
            let content = |node: Option<Node>| (effect.path, node.map(|node| node.digest));
            if is_own[index] {
                found.insert(content(effect.before));
            } else if !found.contains(&content(effect.after)) {
                continue;
            }
            let version = |node| Version {
                path: effect.path.into(),
                node,
                change: index,
            };
            let sides = paths
                .entry(effect.path)
                .or_insert_with(|| [effect.before.map(version), None]);
            sides[1] = effect.after.map(version);
        }
    }
    let node = |side: &Option<Version>| side.as_ref().map(|version| version.node);
    paths
        .into_values()
        .filter(|[old, new]| node(old) != node(new))
        .collect()
}

/// Makes one of a deletion and a creation of the same content.
fn pair_moves(mut all: Vec<Sides>) -> Vec<Sides> {
    let content = |version: &Version| {
        let Node {
            kind, size, digest, ..
        } = version.node;
        digest.filter(|_| kind == NodeKind::File && size > 0)
    };
    let mut deleted: HashMap<Digest, Vec<usize>> = HashMap::new();
    for (index, sides) in all.iter().enumerate().rev() {
        if let [Some(old), None] = sides
            && let Some(digest) = content(old)
        {
            deleted.entry(digest).or_default().push(index);
        }
    }
    for index in 0..all.len() {
        if let [None, Some(new)] = &all[index]
            && let Some(source) = content(new).and_then(|digest| deleted.get_mut(&digest)?.pop())
        {
            all[index][0] = all[source][0].take();
        }
    }
    all.retain(|sides| sides.iter().any(Option::is_some));
    all
}

fn effect_of([old, new]: &Sides, policy: &Policy) -> Option<Effect> {
    let path = &new.as_ref().or(old.as_ref())?.path;
    let source = old.as_ref().filter(|old| old.path != *path);
    let effect = FileEffect {
        path,
        before: old
            .as_ref()
            .filter(|_| source.is_none())
            .map(|old| old.node),
        after: new.as_ref().map(|new| new.node),
    };
    Some(Effect::new(&effect, source.map(|old| &*old.path), policy))
}
