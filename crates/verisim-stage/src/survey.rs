//! Reads the real tree as a change describes it.

use std::path::{Path, PathBuf};

use verisim_gate::Node;

use crate::error::{Context, Error};
use crate::state::State;
use crate::tree::Tree;

/// What is at each of `paths`, without following a link. Those that cannot be read are left out.
///
/// # Errors
/// If the root directory cannot be opened.
pub fn read_nodes(paths: &[PathBuf]) -> Result<Vec<(&Path, Option<Node>)>, Error> {
    let real = Tree::real().doing("open", Path::new("/"))?;
    let read = |path: &Path| match real.stat(path).ok()? {
        Some(info) => {
            let node = State::read(&real.place(path).ok()?, &info).ok()?.0.node;
            (node.digest.is_some() || node.size == 0).then_some(Some(node))
        }
        None => Some(None),
    };
    Ok(paths
        .iter()
        .filter_map(|path| Some((path.as_path(), read(path)?)))
        .collect())
}

/// Whether nothing is at `path`, or a link has taken the place of a directory above it.
pub fn is_missing(path: &Path) -> bool {
    Tree::real()
        .and_then(|real| real.stat(path))
        .is_ok_and(|found| found.is_none())
}
