//! What an inspection asks of the ledger, and what it gives the ledger to remember.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use verisim_gate::{Digest, Ledger, Mark, Origin};

/// What is known of who wrote what.
pub trait Provenance {
    /// Marks for the paths that the change touches.
    fn ledger(&self) -> &Ledger;

    /// The marks of every file that this task wrote with this content. An ordinary edit never asks.
    fn written(&self, content: Digest) -> Vec<Mark>;

    /// The same marks, each with its path.
    fn versions(&self, _content: Digest) -> Vec<(PathBuf, Mark)> {
        Vec::new()
    }

    /// Every path that this task wrote at some time. Only a change that would lose work asks.
    fn paths(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The only files of ignore rules that count, by path, where those in the tree cannot be trusted.
    fn ignore_files(&self) -> Option<&HashMap<PathBuf, Vec<u8>>> {
        None
    }

    /// The mark of this content at this path, if an earlier or a parallel task was the last to write it there.
    fn mark_of_another_task(&self, _path: &Path, _content: Digest) -> Option<Mark> {
        None
    }

    /// The mark of this content at this path, if this task wrote it there at some time.
    fn mark_at(&self, path: &Path, content: Digest) -> Option<Mark> {
        let mut versions = self.versions(content).into_iter();
        let (_, mark) = versions.find(|(written, _)| written == path)?;
        Some(mark)
    }
}

/// What the ledger is to remember once the change has committed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewMark {
    /// What the task wrote.
    pub path: PathBuf,
    /// The hash of what it wrote there, if that is a file or a link.
    pub digest: Option<Digest>,
    /// The user's content that it was made from.
    pub origin: Option<Origin>,
}
