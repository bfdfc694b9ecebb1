//! What a path leads to, and whether the grammar lets a cleared step go there.

use std::path::{Path, PathBuf};

use super::Walk;
use crate::{FileType, Node, Obstacle};

/// How far a program goes from a path that it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    /// It reads only names and metadata.
    Names,
    /// It opens the file.
    File,
    /// It opens the regular files below a directory, and follows no link there.
    Below,
    /// It opens all below a directory, through links.
    Through,
}

impl Walk<'_> {
    /// Where `path` leads. The proof ends if the sandbox may show something else on the way.
    pub(crate) fn look(&mut self, path: impl AsRef<Path>) -> Option<(PathBuf, Option<Node>)> {
        self.look_with(path.as_ref(), |_| true)
    }

    /// The real path of a directory that bash will enter or list, if it is one.
    pub(super) fn enter(&mut self, path: impl AsRef<Path>, permissions: u32) -> Option<PathBuf> {
        let (real, node) = self.look_with(path.as_ref(), |node| {
            !node.is_directory() || node.permits(1)
        })?;
        if !node.filter(Node::is_directory)?.permits(permissions) {
            self.block(Obstacle::Path(real.clone()));
        }
        Some(real)
    }

    /// Where `path` likely leads. It is no part of a proof.
    pub(crate) fn resolve(
        &self,
        path: impl AsRef<Path>,
        follow: bool,
    ) -> Option<(PathBuf, Option<Node>)> {
        let path = Some(path.as_ref()).filter(|path| !path.as_os_str().is_empty())?;
        self.files
            .state
            .resolve(self.scope.directory.join(path), follow)
            .ok()
    }

    pub(crate) fn file_type(&self, path: impl AsRef<Path>, follow: bool) -> Option<FileType> {
        Some(self.resolve(path, follow)?.1?.file_type())
    }

    /// Notes that a program reads from `path`, and says whether that likely works.
    pub(crate) fn open(&mut self, path: &str, depth: Depth) -> bool {
        if path == "/dev/null" {
            return true;
        }
        if depth == Depth::Names {
            return self.file_type(path, false).is_some();
        }
        let Some((real, node)) = self.look(path) else {
            return false;
        };
        self.check_opened(&real, node);
        let is_directory = node.is_some_and(|node| node.is_directory());
        if is_directory && depth > Depth::File {
            self.check_below(&real, depth);
        }
        self.analysis.reads.insert(real);
        node.is_some() && (!is_directory || depth > Depth::File)
    }

    /// Notes that the file at `path` is created or rewritten, and says whether that likely works.
    pub(crate) fn write(&mut self, path: &str) -> bool {
        let Some((real, node)) = self.resolve(path, true) else {
            self.block(Obstacle::Writes(path.into()));
            return false;
        };
        self.may_write(&real);
        !node.is_some_and(|node| node.is_directory()) && self.files.put(&real, FileType::File, None)
    }

    pub(crate) fn may_write(&mut self, real: &Path) {
        let obstacle = if self.grammar.guards(real) {
            Obstacle::Protected
        } else {
            Obstacle::Writes
        };
        self.block(obstacle(real.into()));
        self.analysis.writes.insert(real.into());
    }

    pub(crate) fn trusts_git(&self) -> bool {
        self.grammar.trusts_git
    }

    pub(crate) fn minds_recursive_reads(&self) -> bool {
        self.grammar.minds_recursive_reads()
    }

    fn look_with(
        &mut self,
        path: &Path,
        is_passable: impl Fn(Node) -> bool,
    ) -> Option<(PathBuf, Option<Node>)> {
        let (path, grammar, mut doubtful, mut steps) =
            (self.scope.directory.join(path), self.grammar, None, 0);
        let found = self.files.state.trace(&path, true, &mut |path, node| {
            steps += 1;
            let is_link = node.is_some_and(|node| node.file_type() == FileType::Symlink);
            let is_closed =
                is_virtual(path) || grammar.hides(path) || (is_link && grammar.is_sensitive(path));
            if doubtful.is_none() && (is_closed || !node.is_none_or(&is_passable)) {
                doubtful = Some(path.to_owned());
            }
        });
        self.spend(steps / 2);
        if doubtful.is_some() || found.is_err() {
            self.block(Obstacle::Path(doubtful.unwrap_or(path)));
        }
        found.ok()
    }

    fn check_opened(&mut self, real: &Path, node: Option<Node>) {
        // A file with other names, or one that a step has put there, may be a sensitive one in disguise.
        let may_be_other = |node: Node| {
            node.file_type() == FileType::File
                && (node.links() != Some(1) || self.files.state.has_changed(real))
        };
        if self.grammar.is_sensitive(real)
            || (self.grammar.minds_reads() && node.is_some_and(may_be_other))
        {
            self.block(Obstacle::Sensitive(real.into()));
        } else if node.is_some_and(|node| node.file_type() == FileType::Special) {
            self.block(Obstacle::Path(real.into()));
        }
    }

    fn check_below(&mut self, top: &Path, depth: Depth) {
        if top.parent().is_none() {
            self.block(Obstacle::Path(top.into()));
        }
        if !self.analysis.is_cleared() || (depth == Depth::Below && !self.minds_recursive_reads()) {
            return;
        }
        let Ok(entries) = self.files.state.descendants(top) else {
            return self.block(Obstacle::Path(top.into()));
        };
        self.spend(entries.len());
        for (path, node) in entries {
            let opened = match node.file_type() {
                FileType::Symlink if depth == Depth::Through => self.look(&path),
                FileType::Symlink | FileType::Special if depth == Depth::Below => None,
                _ => Some((path, Some(node))),
            };
            match opened {
                Some((real, Some(node))) if node.is_directory() && !real.starts_with(top) => {
                    self.block(Obstacle::Path(real))
                }
                Some((real, Some(node))) if node.file_type() == FileType::Special => {
                    self.block(Obstacle::Path(real))
                }
                Some((real, node)) if self.minds_recursive_reads() => {
                    self.check_opened(&real, node)
                }
                _ => {}
            }
        }
    }
}

/// What is here depends on who looks.
pub(super) fn is_virtual(path: &Path) -> bool {
    matches!(
        path.as_os_str().as_encoded_bytes(),
        b"/dev" | b"/proc" | b"/sys"
    )
}
