//! Spares a walk from looking up the same directories for every path.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::{Node, Tree};

const ENTRIES_MAX: usize = 128;

/// A tree that remembers its first answers. It lasts for one walk, so it never gets stale.
#[derive(Debug)]
pub(super) struct Memo {
    tree: Arc<dyn Tree>,
    seen: Mutex<HashMap<OsString, Option<Node>>>,
}

impl Memo {
    pub(super) fn over(tree: Arc<dyn Tree>) -> Arc<dyn Tree> {
        Arc::new(Self {
            tree,
            seen: Mutex::new(HashMap::with_capacity(28)),
        })
    }
}

impl Tree for Memo {
    fn lstat(&self, path: &Path) -> io::Result<Option<Node>> {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(node) = seen.get(path.as_os_str()) {
            return Ok(*node);
        }
        let node = self.tree.lstat(path)?;
        if seen.len() < ENTRIES_MAX {
            seen.insert(path.into(), node);
        }
        Ok(node)
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        self.tree.read_link(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        self.tree.list(path)
    }
}
