//! Joins the workspace's private layer to its stages: tools find their state there, and what they write goes there.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use verisim_gate::{Finding, Policy, Rule, Zone};
use verisim_stage::{Claims, Layers, PrivateWrites, Writers, is_private};
use verisim_store::{Intake, PrivateLayer, Store};

use crate::error::Error;
use crate::home::around_private;
use crate::layout::Layout;
use crate::runner::Runner;

const OVERLAY_FILE_SYSTEM: rustix::fs::FsWord = 0x794c_7630;

/// The layer of one workspace, with the policy that says what belongs in it.
#[derive(Clone, Debug)]
pub(crate) struct Private {
    layer: PrivateLayer,
    policy: Arc<Policy>,
}

impl Private {
    /// `None` where there can be none. A layer within home takes an overlay of its own, and the kernel stacks only two.
    pub(crate) fn of(runner: &Runner) -> Option<Self> {
        let is_within_home = runner
            .store
            .root()
            .starts_with(runner.policy.places().home()?);
        if is_within_home && is_on_overlay(&runner.store) {
            return None;
        }
        Some(Self {
            layer: runner.store.private_layer(runner.root()),
            policy: runner.policy.clone(),
        })
    }

    pub(crate) fn has(&self, path: &Path) -> bool {
        is_private(&self.policy, path)
    }

    /// Keeps a refresh from taking it for the refused writes of a command.
    pub(crate) fn add_to(&self, claims: &mut Claims) {
        claims.add_private(self.policy.clone());
    }

    pub(crate) fn show_in(&self, layout: &mut Layout) {
        let (tree, home) = (self.layer.tree(), self.policy.places().home());
        let around = |closed: &PathBuf| match home.map(|home| closed.strip_prefix(home)) {
            Some(Ok(relative)) => around_private(closed, &tree.join(relative)),
            _ => vec![closed.clone()],
        };
        if tree.exists() {
            layout.absent = layout.absent.iter().flat_map(around).collect();
        }
        for layer in &mut layout.layers {
            let Some(Ok(relative)) = home.map(|home| layer.root().strip_prefix(home)) else {
                continue;
            };
            let below: PathBuf = tree.join(relative).components().collect();
            if self.policy.zone(layer.root()).0 == Zone::Home && is_real_directory(&below) {
                layer.lay_over(below);
            }
        }
    }

    /// Returns what the agent should know. The command has run, so a failure here is no more than that.
    /// Real files that were moved to a private place are not kept, but added to `moved`.
    pub(crate) fn keep(
        &self,
        layers: &Layers<'_>,
        writers: Writers,
        moved: &mut HashSet<PathBuf>,
    ) -> Option<Finding> {
        let (message, tops) = match self.take_in(layers, writers, moved) {
            Ok(Intake::Stored(new)) if new.is_empty() => return None,
            Ok(Intake::Stored(new)) => (
                "Go on. Later commands here find these again, but the user's own home has them only after \
                 `verisim home promote PATH`."
                    .into(),
                new,
            ),
            Ok(Intake::TooLarge(tops)) => (
                "The user can make room with `verisim home drop PATH`, or raise `limits.private_mib`. The private \
                 layer over home is full, so what was written to these is not kept."
                    .into(),
                tops,
            ),
            Err(error) => (format!("What tools wrote in home was not all kept: {error}."), Vec::new()),
        };
        let shown = tops.iter().map(|top| self.policy.show(top));
        Some(Finding::worded(Rule::PrivateState, message).about_files(shown))
    }

    fn take_in(
        &self,
        layers: &Layers<'_>,
        writers: Writers,
        moved: &mut HashSet<PathBuf>,
    ) -> Result<Intake, Error> {
        let tree = self.layer.tree();
        let mut writes = Vec::new();
        for upper in layers.uppers {
            if let Some(mut found) =
                PrivateWrites::find(*upper, layers.baseline, &tree, &self.policy)?
            {
                moved.extend(found.take_moved(layers, &self.policy)?);
                writes.push(found);
            }
        }
        if writes.is_empty() {
            return Ok(Intake::Stored(Vec::new()));
        }
        Ok(self.layer.take_in(&writes, writers, &self.policy)?)
    }
}

/// A tool may have left a link there, which may lead anywhere.
fn is_real_directory(path: &Path) -> bool {
    path.is_dir() && path.canonicalize().is_ok_and(|real| real == path)
}

fn is_on_overlay(store: &Store) -> bool {
    rustix::fs::statfs(store.root()).is_ok_and(|info| info.f_type == OVERLAY_FILE_SYSTEM)
}
