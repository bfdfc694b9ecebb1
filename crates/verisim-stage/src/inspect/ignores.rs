//! What the user has told git to ignore. Rules that the task has added say nothing about the user's files.

use std::cell::RefCell;
use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use verisim_gate::NodeKind;

use super::origin::blob_of;
use super::provenance::Provenance;
use super::repositories::{Repositories, WorkTree};
use crate::entry::Side;
use crate::hasher::digest_of;
use crate::view::Outlook;

pub(super) struct Ignores<'a> {
    provenance: &'a dyn Provenance,
    /// The rules for the entries of each directory.
    rules: RefCell<HashMap<PathBuf, Search>>,
}

impl<'a> Ignores<'a> {
    pub(super) fn new(provenance: &'a dyn Provenance) -> Self {
        Self {
            provenance,
            rules: RefCell::default(),
        }
    }

    /// Whether a rule names `path` itself. `None` where there is no repository.
    pub(super) fn cover(
        &self,
        path: &Path,
        kind: NodeKind,
        git: &Repositories<'_>,
    ) -> Option<bool> {
        let work_tree = git.work_tree(path, Side::Before)?;
        let directory = path.parent()?;
        let relative = path.strip_prefix(&work_tree.top).ok()?;

        let mut known = self.rules.borrow_mut();
        let rules = known
            .entry(directory.into())
            .or_insert_with(|| self.read(directory, &work_tree, git));
        let found = rules.pattern_matching_relative_path(
            relative.as_os_str().as_bytes().into(),
            Some(kind == NodeKind::Directory),
            Case::Sensitive,
        );
        Some(found.is_some_and(|found| !found.pattern.is_negative()))
    }

    pub(super) fn cover_file_or_above(&self, file: &Path, git: &Repositories<'_>) -> bool {
        if self.cover(file, NodeKind::File, git) == Some(true) {
            return true;
        }
        let mut directories = file.ancestors().skip(1);
        directories.any(|above| self.cover(above, NodeKind::Directory, git) == Some(true))
    }

    fn read(&self, directory: &Path, work_tree: &WorkTree, git: &Repositories<'_>) -> Search {
        let WorkTree { top, location, .. } = work_tree;
        // Each file of rules with the directory to which its own path is relative, the strongest first.
        let mut sources = Vec::new();
        for above in directory
            .ancestors()
            .take_while(|above| above.starts_with(top))
        {
            sources.push((above.join(".gitignore"), Some(top.as_path())));
        }
        sources.push((location.common.join("info/exclude"), None));
        let snapshot = git.snapshot(location, Side::Before);
        if let Some(global) = snapshot.settings().global_ignore_file(top) {
            sources.push((global, None));
        }

        let mut rules = Search::default();
        for (source, base) in sources.into_iter().rev() {
            if let Some(text) = self.users_version(&source, git) {
                let _ = rules.add_patterns_buffer(&text, source, base, Default::default());
            }
        }
        rules
    }

    /// A file of rules as it was before the task edited it.
    fn users_version(&self, source: &Path, git: &Repositories<'_>) -> Option<Vec<u8>> {
        if let Some(files) = self.provenance.ignore_files() {
            return files.get(source).cloned();
        }
        let text = Outlook::REAL.read(source)?;
        let Some(mark) = self.provenance.mark_at(source, digest_of(&text)) else {
            return Some(text);
        };
        let origin = mark.origin?;
        let tracked = git.of(source, Side::Before)?;
        if let Some(blob) = blob_of(&origin)
            && let Some(original) = tracked.git.blob(blob)
        {
            return Some(original);
        }
        tracked.git.blob(tracked.at_head()?)
    }
}
