//! The paths that commands have written on a stage that others write to as well.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use verisim_gate::Policy;

use crate::private::is_private;

/// Paths that some commands answer for.
#[derive(Clone, Debug, Default)]
pub struct Claims {
    paths: BTreeSet<PathBuf>,
    /// Those that were renamed, and so stand for all below them.
    trees: BTreeSet<PathBuf>,
    /// If there is one, all that is private under it is claimed too.
    private: Option<Arc<Policy>>,
    /// The real files and directories that commands are not shown as they are.
    closed: BTreeSet<PathBuf>,
    masked: BTreeSet<PathBuf>,
}

impl Claims {
    /// Claims one path.
    pub fn add(&mut self, path: PathBuf) {
        self.paths.insert(path);
    }

    /// Claims a path and all below it.
    pub fn add_tree(&mut self, top: PathBuf) {
        self.paths.insert(top.clone());
        self.trees.insert(top);
    }

    /// Claims whatever is [private](is_private) under `policy`.
    pub fn add_private(&mut self, policy: Arc<Policy>) {
        self.private = Some(policy);
    }

    /// Keeps a refresh from bringing in the real files at and below `closed`, and the `masked` ones.
    pub fn add_veiled(&mut self, closed: BTreeSet<PathBuf>, masked: BTreeSet<PathBuf>) {
        (self.closed, self.masked) = (closed, masked);
    }

    /// Claims all that `other` does.
    pub fn extend(&mut self, other: Self) {
        self.paths.extend(other.paths);
        self.trees.extend(other.trees);
    }

    /// Whether `path` is claimed.
    pub fn covers(&self, path: &Path) -> bool {
        self.paths.contains(path)
            || self.covers_tree(path)
            || self
                .private
                .as_ref()
                .is_some_and(|policy| is_private(policy, path))
    }

    pub(crate) fn is_closed(&self, path: &Path) -> bool {
        !self.closed.is_empty() && path.ancestors().any(|above| self.closed.contains(above))
    }

    pub(crate) fn is_closed_folder(&self, path: &Path) -> bool {
        self.closed.contains(path) && path.is_dir()
    }

    pub(crate) fn is_masked(&self, path: &Path) -> bool {
        self.masked.contains(path)
    }

    pub(crate) fn covers_tree(&self, top: &Path) -> bool {
        !self.trees.is_empty() && top.ancestors().any(|above| self.trees.contains(above))
    }

    pub(crate) fn has_any_below(&self, directory: &Path) -> bool {
        let later = (Bound::Excluded(directory), Bound::Unbounded);
        let next = self.paths.range::<Path, _>(later).next();
        next.is_some_and(|path| path.starts_with(directory))
    }
}
