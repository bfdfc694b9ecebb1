//! The work as git has it, where that is not as the tree has it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use crate::material::has_grown;
use crate::{ChangeKind, Changed, Check, Context, Entry, Ran, Side, Work, tree};

/// Versions that neither side of the tree has. None is a deletion.
type Contents<'a> = BTreeMap<&'a Path, Option<&'a [u8]>>;

pub(crate) struct AsSaved<'a> {
    work: &'a dyn Work,
    contents: Contents<'a>,
    /// Changes of the tree that git lacks.
    unsaved: BTreeSet<&'a Path>,
    changes: Vec<Changed>,
}

impl<'a> AsSaved<'a> {
    /// The tree, with what any commit or the index has otherwise. None if there is nothing of the kind.
    pub(crate) fn anywhere(work: &'a dyn Work) -> io::Result<Option<Self>> {
        let mut contents = Contents::new();
        for saved in work.saved() {
            let (path, content) = (saved.path.as_path(), saved.content.as_deref());
            // What the tree had is the user's, and what it has is judged there.
            if !has(work, Side::Before, path, content)? && !has(work, Side::After, path, content)? {
                contents.entry(path).or_insert(content);
            }
        }
        Self::new(work, contents, BTreeSet::new())
    }

    /// What a colleague would pull. None if the work has made no commit, or has committed all that it did.
    pub(crate) fn at_head(work: &'a dyn Work, context: &Context<'a>) -> io::Result<Option<Self>> {
        let as_in_tree = work.committed_as_in_tree();
        if work.committed().is_empty() && as_in_tree.is_empty() {
            return Ok(None);
        }
        let mut contents = Contents::new();
        let mut committed: BTreeSet<&Path> = as_in_tree.iter().map(PathBuf::as_path).collect();
        for saved in work.committed() {
            let (path, content) = (saved.path.as_path(), saved.content.as_deref());
            if stands_for_the_tree(work, path, content)? {
                committed.insert(path);
            } else if !has(work, Side::Before, path, content)? {
                contents.insert(path, content);
            }
        }

        let mut unsaved = BTreeSet::new();
        for change in context.changes().filter(|change| is_shared_file(change)) {
            let path = change.path();
            let is_committed = path.ancestors().any(|above| committed.contains(above));
            if !is_committed && !contents.contains_key(path) && !context.is_pinned(path) {
                unsaved.insert(path);
            }
        }
        // A file that is put back needs its directories.
        let parents: BTreeSet<&Path> = unsaved.iter().flat_map(|path| path.ancestors()).collect();
        for change in work.changes() {
            if change.kind() == ChangeKind::Deleted && parents.contains(change.path()) {
                unsaved.insert(change.path());
            }
        }
        Self::new(work, contents, unsaved)
    }

    /// The work of an agent that has done nothing.
    pub(crate) fn nothing(work: &'a dyn Work) -> Self {
        Self {
            work,
            contents: Contents::new(),
            unsaved: work.changes().iter().map(Changed::path).collect(),
            changes: Vec::new(),
        }
    }

    fn new(
        work: &'a dyn Work,
        contents: Contents<'a>,
        unsaved: BTreeSet<&'a Path>,
    ) -> io::Result<Option<Self>> {
        if contents.is_empty() && unsaved.is_empty() {
            return Ok(None);
        }
        let mut changes = Vec::new();
        for (path, content) in &contents {
            let kind = match (work.entry(Side::Before, path)?, content) {
                (None, _) => ChangeKind::Created,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            changes.push(Changed::new(*path, kind));
        }
        for change in work.changes() {
            if !contents.contains_key(change.path()) && !unsaved.contains(change.path()) {
                changes.push(change.clone());
            }
        }
        Ok(Some(Self {
            work,
            contents,
            unsaved,
            changes,
        }))
    }

    /// The files that git has as neither side of the tree has them.
    pub(crate) fn own_versions(&self) -> impl Iterator<Item = &Path> {
        self.contents.keys().copied()
    }

    /// The files that git has otherwise than the tree.
    pub(crate) fn differences(&self) -> impl Iterator<Item = &Path> {
        self.own_versions().chain(self.unsaved.iter().copied())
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

    /// The side of the tree that has `path` as `side` has it here.
    fn side_in_tree(&self, side: Side, path: &Path) -> Side {
        if self.unsaved.contains(path) {
            Side::Before
        } else {
            side
        }
    }
}

/// Whether it is a change of content that a commit could bring to a colleague.
fn is_shared_file(change: &Changed) -> bool {
    change.path().is_relative()
        && !change.stays_here()
        && !change.is_directory()
        && change.kind() != ChangeKind::Metadata
}

/// Whether a checkout of `content` gives what the tree has at `path`.
fn stands_for_the_tree(work: &dyn Work, path: &Path, content: Option<&[u8]>) -> io::Result<bool> {
    let bytes = content.unwrap_or_default();
    Ok(match work.entry(Side::After, path)? {
        Some(Entry::Link(target)) => target.as_os_str().as_encoded_bytes() == bytes,
        // A submodule, or a directory that has taken a file's place.
        Some(Entry::Directory) => content.is_none(),
        _ => has(work, Side::After, path, content)?,
    })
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
            None => self.work.entry(self.side_in_tree(side, path), path),
        }
    }

    fn list(&self, side: Side, directory: &Path) -> io::Result<Vec<PathBuf>> {
        self.work.list(side, directory)
    }

    fn read(&self, side: Side, path: &Path, bytes_max: usize) -> io::Result<Option<Vec<u8>>> {
        match self.content(side, path) {
            Some(content) => Ok(content.map(|bytes| bytes[..bytes.len().min(bytes_max)].into())),
            None => self
                .work
                .read(self.side_in_tree(side, path), path, bytes_max),
        }
    }

    fn check(&self, check: &Check) -> io::Result<Ran> {
        let mut check = check.clone();
        if self.changes.is_empty() {
            check.side = Side::Before;
        }
        if check.side == Side::Before {
            return self.work.check(&check);
        }
        let mut written = Vec::new();
        for (path, content) in &self.contents {
            match content {
                _ if check.left_out.contains(*path) => {}
                Some(content) => written.push((path.into(), content.to_vec())),
                None => check.removed.push(path.into()),
            }
        }
        // The check's own versions are made from git's, and so come after them.
        check.written.splice(..0, written);
        check.left_out.extend(self.unsaved.iter().map(Into::into));
        self.work.check(&check)
    }
}
