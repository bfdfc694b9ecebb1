//! A stage as it is to be read.

use std::cell::RefCell;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use crate::baseline::Baseline;
use crate::error::{Context, Error};
use crate::overlay::Upper;
use crate::readings::Readings;
use crate::scan::scan;
use crate::tree::Tree;

/// The layers of a stage, and which of their changes are wanted.
#[derive(Clone, Copy)]
pub struct Layers<'a> {
    /// What has been written.
    pub uppers: &'a [Upper<'a>],
    /// What was there before.
    pub baseline: &'a Baseline,
    /// How much disk space the change may take.
    pub bytes_max: u64,
    /// Opens the overlay that has this root, if it is still mounted.
    pub open_view: &'a dyn Fn(&Path) -> Option<OwnedFd>,
    /// Whether the change to a path is wanted. A directory comes along if something in it is.
    pub is_wanted: &'a dyn Fn(&Path) -> bool,
    /// Whether a path belongs to the private layer, and so is no part of the change unless something in it is.
    pub is_private: &'a dyn Fn(&Path) -> bool,
    /// Where the other names of a hard-linked file are looked for.
    pub workspace: Option<&'a Path>,
}

impl<'a> Layers<'a> {
    /// All that `uppers` hold, with no overlay over them.
    pub fn new(uppers: &'a [Upper<'a>], baseline: &'a Baseline) -> Self {
        Self {
            uppers,
            baseline,
            bytes_max: u64::MAX,
            open_view: &|_| None,
            is_wanted: &|_| true,
            is_private: &|_| false,
            workspace: None,
        }
    }

    /// The paths that may have changed. No file is read. Call it before any part of them commits.
    ///
    /// # Errors
    /// If the stage cannot be listed.
    pub fn changed_paths(&self) -> Result<Vec<PathBuf>, Error> {
        let paths = RefCell::new(Vec::new());
        let note = |path: &Path| {
            paths.borrow_mut().push(path.into());
            false
        };
        let nothing = Layers {
            is_wanted: &note,
            bytes_max: u64::MAX,
            ..*self
        };
        let found = scan(&nothing, &Readings::of_linked_files())?;
        self.lock_again(&found.unlocked)?;
        self.baseline.remember_swapped(found.swapped);
        Ok(paths.into_inner())
    }

    /// Gives the directories that a scan has opened up their modes back.
    pub(crate) fn lock_again(&self, unlocked: &[(PathBuf, u32)]) -> Result<(), Error> {
        for (path, mode) in unlocked.iter().rev() {
            let around = self
                .uppers
                .iter()
                .filter(|upper| path.starts_with(upper.root));
            let Some(upper) = around.max_by_key(|upper| upper.root) else {
                continue;
            };
            let relative = path.strip_prefix(upper.root).unwrap_or(path);
            Tree::borrowed(upper.directory)
                .and_then(|tree| tree.place(relative)?.set_mode(*mode))
                .doing("restore the mode of the staged", path)?;
        }
        Ok(())
    }
}

impl std::fmt::Debug for Layers<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Layers")
            .field("uppers", &self.uppers)
            .finish_non_exhaustive()
    }
}
