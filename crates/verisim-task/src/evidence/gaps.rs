//! Finds changes that were made outside Verisim, and puts them into the lineage as gaps.

use std::fs;
use std::path::{Path, PathBuf};

use verisim_gate::{FileEffect, Node, Zone};

use super::{Actor, Deed, Report};
use crate::error::Lift;
use crate::settle::Turn;
use crate::store::{Known, entries, new_id};
use crate::{Effect, Error, Record, Status, Workspace};

pub(crate) const GAP: &str = "gap";
/// What a first scan finds and no event has named. Nobody can say since when it has been so.
pub(crate) const BASELINE: &str = "baseline";
/// Keeps an event small, and lets other commits in between the parts of a scan.
const PATHS_AT_ONCE: u32 = 1000;

impl Workspace {
    /// Compares every file in the workspace and its `roots` with what the log last said of it, and records
    /// each difference as a gap. Returns the gaps. It reads every file that is not hidden.
    ///
    /// The first scan also records, as a baseline, the files that no event has named.
    ///
    /// # Errors
    /// If the state cannot be written.
    pub fn scan(&self) -> Result<Vec<Record>, Error> {
        self.policies.check_workspace()?;
        let mut gaps = Vec::new();
        for root in self
            .policy()
            .roots()
            .iter()
            .map(PathBuf::as_path)
            .chain([self.root()])
        {
            self.scan_present(root, &mut gaps)?;
            self.scan_missing(root, &mut gaps)?;
        }
        gaps.iter().map(|id| self.find(id)).collect()
    }

    fn scan_present(&self, root: &Path, gaps: &mut Vec<String>) -> Result<(), Error> {
        let is_visible = |path: &PathBuf| !self.policy().hides(path) && path != self.state.root();
        let (mut pending, mut batch): (Vec<_>, Vec<_>) =
            (entries(root).filter(is_visible).collect(), Vec::new());
        while let Some(path) = pending.pop() {
            if fs::symlink_metadata(&path).is_ok_and(|info| info.is_dir()) {
                pending.extend(entries(&path).filter(is_visible));
            }
            batch.push(path);
            if batch.len() == PATHS_AT_ONCE as usize || pending.is_empty() {
                batch.sort();
                gaps.extend(
                    self.take_turn()?
                        .look_at(&std::mem::take(&mut batch), true)?,
                );
            }
        }
        self.take_turn()?.database.mark_surveyed(root)
    }

    fn scan_missing(&self, root: &Path, gaps: &mut Vec<String>) -> Result<(), Error> {
        let mut last = PathBuf::new();
        loop {
            let turn = self.take_turn()?;
            let mut paths = turn.database.known_below(root, &last, PATHS_AT_ONCE)?;
            let Some(end) = paths.last().cloned() else {
                return Ok(());
            };
            paths.retain(|path| verisim_stage::is_missing(path));
            gaps.extend(turn.look_at(&paths, false)?);
            last = end;
        }
    }
}

impl Turn<'_> {
    /// Notes the gaps at the paths that a change is about to touch.
    pub(crate) fn note_gaps<'a>(
        &self,
        effects: impl Iterator<Item = FileEffect<'a>>,
    ) -> Result<(), Error> {
        self.compare(effects.map(|effect| (effect.path, effect.before)), false)
            .map(drop)
    }

    /// Reads `paths`, notes their gaps, and returns the ids of those. What cannot be read is passed over.
    pub(crate) fn look_at(&self, paths: &[PathBuf], adopt: bool) -> Result<Vec<String>, Error> {
        let nodes = verisim_stage::read_nodes(paths).lift()?;
        self.compare(nodes.into_iter(), adopt)
    }

    /// With `adopt`, paths that no event has named join the baseline.
    fn compare<'a>(
        &self,
        found: impl Iterator<Item = (&'a Path, Option<Node>)>,
        adopt: bool,
    ) -> Result<Vec<String>, Error> {
        let (policy, surveyed) = (self.workspace.policy(), self.database.surveyed()?);
        let (mut gaps, mut adopted) = (Vec::new(), Vec::new());
        let inside =
            found.filter(|(path, _)| policy.zone(path).0 == Zone::Inside && !policy.hides(path));
        self.database.with_known(inside, |path, after, known| {
            let is_surveyed = || {
                surveyed
                    .iter()
                    .any(|root| path.starts_with(root) && path != root)
            };
            match known {
                Known::Was(before) if before != after => gaps.push(FileEffect {
                    path,
                    before,
                    after,
                }),
                Known::Nothing if after.is_some() && is_surveyed() => {
                    gaps.push(FileEffect {
                        path,
                        before: None,
                        after,
                    });
                }
                Known::Nothing if after.is_some() && adopt => adopted.push(FileEffect {
                    path,
                    before: None,
                    after,
                }),
                _ => {}
            }
        })?;
        self.sign_found(BASELINE, &adopted)?;
        self.sign_found(GAP, &gaps)
    }

    /// The event comes first, since a gap told twice is better than one never told.
    fn sign_found(&self, kind: &str, effects: &[FileEffect<'_>]) -> Result<Vec<String>, Error> {
        let sign = |part: &[FileEffect<'_>]| {
            let mut report = Report::new(new_id()?, Actor::Automation, Deed::new(kind, ""));
            report.outcome.status = Status::Committed;
            report.outcome.effects = part
                .iter()
                .map(|effect| Effect::new(effect, None, self.workspace.policy()))
                .collect();
            self.workspace.sign_gap(&report)?;
            self.database
                .learn(part.iter().copied())
                .map(|()| report.outcome.id)
        };
        effects.chunks(PATHS_AT_ONCE as usize).map(sign).collect()
    }
}
