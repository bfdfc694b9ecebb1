//! The work as git has it, where that is not as the tree has it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use crate::material::has_grown;
use crate::{ChangeKind, Changed, Check, Entry, Ran, Side, Work, tree};

/// Only for contracts that run no check.
pub(crate) struct AsSaved<'a> {
    work: &'a dyn Work,
    contents: BTreeMap<&'a Path, Option<&'a [u8]>>,
    changes: Vec<Changed>,
}

impl<'a> AsSaved<'a> {
    /// None if git has nothing that the tree does not show.
    pub(crate) fn of(work: &'a dyn Work) -> io::Result<Option<Self>> {
        let mut contents = BTreeMap::new();
        let mut changes = Vec::new();
        for saved in work.saved() {
            let (path, content) = (saved.path.as_path(), saved.content.as_deref());
            // What the tree had is the user's, and what it has is judged there.
            if contents.contains_key(path)
                || has(work, Side::Before, path, content)?
                || has(work, Side::After, path, content)?
            {
                continue;
            }
            let kind = match (work.entry(Side::Before, path)?, content) {
                (None, _) => ChangeKind::Created,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            contents.insert(path, content);
            changes.push(Changed::new(path, kind));
        }
        if changes.is_empty() {
            return Ok(None);
        }
        let others = work.changes().iter();
        let others = others.filter(|change| !contents.contains_key(change.path()));
        changes.extend(others.cloned());
        Ok(Some(Self {
            work,
            contents,
            changes,
        }))
    }

    /// Those of `paths` for which no check has seen what git has, not even as a part of the tree's version.
    pub(crate) fn unchecked<'p>(&self, paths: &BTreeSet<&'p Path>) -> io::Result<Vec<&'p Path>> {
        let mut unchecked = Vec::new();
        for path in paths
            .iter()
            .filter(|path| self.contents.contains_key(*path))
        {
            let in_git = tree::text(self, Side::After, path)?;
            let in_tree = tree::text(self.work, Side::After, path)?;
            if !has_grown(&tree::text(self, Side::Before, path)?, &in_git)
                || !has_grown(&in_git, &in_tree)
            {
                unchecked.push(*path);
            }
        }
        Ok(unchecked)
    }

    fn content(&self, side: Side, path: &Path) -> Option<Option<&'a [u8]>> {
        self.contents
            .get(path)
            .copied()
            .filter(|_| side == Side::After)
    }
}

/// Whether `side` has `content` at `path`, but for the line endings, which git may convert.
fn has(work: &dyn Work, side: Side, path: &Path, content: Option<&[u8]>) -> io::Result<bool> {
    let bytes_max = content.map_or(0, <[u8]>::len) * 2 + 1;
    let plain = |bytes: &[u8]| -> Vec<u8> {
        bytes
            .iter()
            .copied()
            .filter(|byte| *byte != b'\r')
            .collect()
    };
    let found = work.read(side, path, bytes_max)?;
    Ok(found.as_deref().map(plain) == content.map(plain))
}

impl Work for AsSaved<'_> {
    fn changes(&self) -> &[Changed] {
        &self.changes
    }

    fn entry(&self, side: Side, path: &Path) -> io::Result<Option<Entry>> {
        match self.content(side, path) {
            Some(content) => Ok(content.map(|_| Entry::File)),
            None => self.work.entry(side, path),
        }
    }

    fn list(&self, side: Side, directory: &Path) -> io::Result<Vec<PathBuf>> {
        self.work.list(side, directory)
    }

    fn read(&self, side: Side, path: &Path, bytes_max: usize) -> io::Result<Option<Vec<u8>>> {
        match self.content(side, path) {
            Some(content) => Ok(content.map(|bytes| bytes[..bytes.len().min(bytes_max)].into())),
            None => self.work.read(side, path, bytes_max),
        }
    }

    fn check(&self, _: &Check) -> io::Result<Ran> {
        Err(io::Error::other("no check runs on a commit"))
    }
}
