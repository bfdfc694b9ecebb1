//! Makes what the frozen processes of a shared stage see agree with the real tree.

use std::collections::HashSet;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use verisim_sandbox::{HELD_FILES_MAX, LiveLayer, Sandbox};
use verisim_stage::{Baseline, Claims, Edits};

use crate::error::Error;
use crate::stage::{Stage, view_of};

/// One layer's cache, and what must stay in it.
struct Cache<'a> {
    sandbox: &'a Sandbox,
    root: &'a Path,
    layer: &'a LiveLayer,
    /// The inodes that processes watch, if this is the workspace's layer.
    watched: Option<HashSet<u64>>,
}

impl Stage {
    /// Makes the view equal the real tree but for what is `claimed`, and takes a new baseline.
    pub(super) fn reconcile(&mut self, workspace: &Path, claimed: &Claims) -> Result<(), Error> {
        let Some(sandbox) = &self.sandbox else {
            return Ok(());
        };
        let epoch = self.epoch()?;
        let in_use = self.files_in_use()?.into_iter();
        let in_use: Vec<PathBuf> = in_use.map(|file| file.path).collect();
        for (index, root) in self.roots.iter().enumerate() {
            let layer = sandbox.layer(index)?;
            let cache = Cache {
                sandbox,
                root,
                layer: &layer,
                watched: (root == workspace)
                    .then(|| sandbox.watched_inodes())
                    .transpose()?,
            };
            let forget = || cache.forget(&self.baseline);
            view_of(root, &layer).reconcile(&self.baseline, claimed, &in_use, &forget)?;
        }
        let directories = self.upper_directories()?;
        self.baseline = self
            .baseline
            .next(epoch, &self.uppers(&directories), claimed)?;
        // Whatever the processes write after this bears a later time than the baseline has noted.
        self.epoch()?;
        Ok(())
    }

    /// Those of `paths`, in the `workspace`, that the view may show otherwise than the real tree.
    pub(super) fn outdated(
        &self,
        workspace: &Path,
        paths: &[PathBuf],
    ) -> Result<Vec<PathBuf>, Error> {
        let layer = self.layer_at(workspace)?;
        Ok(view_of(workspace, &layer).outdated(paths, &self.baseline)?)
    }

    /// Repeats `edits` in the view of the `workspace`.
    pub(super) fn replay(&mut self, workspace: &Path, edits: Edits<'_>) -> Result<(), Error> {
        let layer = self.layer_at(workspace)?;
        let sandbox = self.sandbox.as_ref().ok_or(verisim_sandbox::Error::Gone)?;
        let cache = Cache {
            sandbox,
            root: workspace,
            layer: &layer,
            watched: Some(sandbox.watched_inodes()?),
        };
        let forget = |baseline: &Baseline| cache.forget(baseline);
        view_of(workspace, &layer).replay(edits, &mut self.baseline, &forget)?;
        self.epoch()?;
        Ok(())
    }
}

impl Cache<'_> {
    fn forget(&self, baseline: &Baseline) -> io::Result<()> {
        if let Some(watched) = &self.watched {
            let mut files = Vec::new();
            if !watched.is_empty() {
                files = view_of(self.root, self.layer).watched_copies(
                    watched,
                    baseline,
                    HELD_FILES_MAX,
                );
            }
            let files: Vec<_> = files.iter().map(AsFd::as_fd).collect();
            self.sandbox.hold(&files).map_err(io::Error::other)?;
        }
        self.layer.forget_cache().map_err(io::Error::other)
    }
}
