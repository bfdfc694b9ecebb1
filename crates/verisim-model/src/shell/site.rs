//! A path, and what the believed state has there.

use std::path::{Path, PathBuf};

use verisim_shell::{FileType, Node, State, Tree};

use super::features::Feature;

/// How far upward missing directories are followed. A word that is no path may have many slashes.
pub(super) const ANCESTORS_MAX: usize = 16;

#[derive(Clone, Debug)]
pub(super) struct Site {
    /// Absolute, with no link above its last name.
    pub(super) path: PathBuf,
    pub(super) node: Option<Node>,
    /// What is there, as the network is told.
    pub(super) look: Feature,
}

impl Site {
    /// Where `path` leads. What cannot be read counts as missing.
    pub(super) fn at(state: &State, path: &Path, follow: bool) -> Self {
        let resolved = state.resolve(path, follow);
        let (path, node) = resolved.unwrap_or_else(|_| (path_clean::clean(path), None));
        let node_at = |path: &Path| state.lstat(path).ok().flatten();
        let look = match node.map(|node| node.file_type()) {
            Some(FileType::Directory) if state.list(&path).is_ok_and(|names| names.is_empty()) => {
                "empty directory"
            }
            Some(_) => return Self::inside(path, node),
            None => {
                match path
                    .ancestors()
                    .skip(1)
                    .take(ANCESTORS_MAX)
                    .enumerate()
                    .find_map(|(up, above)| Some((up, node_at(above)?)))
                {
                    Some((_, above)) if above.file_type() != FileType::Directory => "below a file",
                    Some((0, _)) => "missing",
                    _ => "far missing",
                }
            }
        };
        Self {
            path,
            node,
            look: Feature::of(look),
        }
    }

    /// An entry of a subtree, whose surroundings are not looked at.
    pub(super) fn inside(path: PathBuf, node: Option<Node>) -> Self {
        let look = match node.map(|node| (node.file_type(), node.size())) {
            None => "missing",
            Some((FileType::File, Some(0))) => "empty file",
            Some((FileType::File, _)) => "file",
            Some((FileType::Directory, _)) => "directory",
            Some((FileType::Symlink, _)) => "link",
            Some(_) => "special",
        };
        Self {
            path,
            node,
            look: Feature::of(look),
        }
    }

    pub(super) fn file_type(&self) -> Option<FileType> {
        self.node.map(|node| node.file_type())
    }

    pub(super) fn is_directory(&self) -> bool {
        self.file_type() == Some(FileType::Directory)
    }
}
