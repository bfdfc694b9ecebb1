//! What the user has told git to ignore. Rules that the task has added say nothing about the user's files.

use std::cell::RefCell;
use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use verisim_gate::Places;

use super::Provenance;
use super::repositories::Repositories;
use super::settings::Settings;
use crate::Side;
use crate::git::Location;
use crate::view::Outlook;

pub(super) struct Ignores<'a> {
    places: &'a Places,
    provenance: &'a dyn Provenance,
    /// The rules for the entries of each directory.
    rules: RefCell<HashMap<PathBuf, Search>>,
}

impl<'a> Ignores<'a> {
    pub(super) fn new(places: &'a Places, provenance: &'a dyn Provenance) -> Self {
        Self {
            places,
            provenance,
            rules: RefCell::default(),
        }
    }

    /// `None` where there is no repository.
    pub(super) fn covers(
        &self,
        path: &Path,
        is_directory: bool,
        git: &Repositories<'_>,
    ) -> Option<bool> {
        let (top, location) = &*git.work_tree(path, Side::Before)?;
        let directory = path.parent()?;
        let mut known = self.rules.borrow_mut();
        let rules = known
            .entry(directory.into())
            .or_insert_with(|| self.read(directory, top, location, git));
        let relative = path.strip_prefix(top).ok()?.as_os_str().as_bytes();
        let found = rules.pattern_matching_relative_path(
            relative.into(),
            Some(is_directory),
            Case::Sensitive,
        );
        Some(found.is_some_and(|found| !found.pattern.is_negative()))
    }

    fn read(
        &self,
        directory: &Path,
        top: &Path,
        location: &Location,
        git: &Repositories<'_>,
    ) -> Search {
        let within = directory
            .ancestors()
            .take_while(|above| above.starts_with(top));
        let mut sources: Vec<_> = within
            .map(|above| (above.join(".gitignore"), Some(top)))
            .collect();
        sources.push((location.common.join("info/exclude"), None));
        sources.extend(
            Settings::read(self.places, location)
                .global_ignore_file(top)
                .map(|file| (file, None)),
        );
        let mut rules = Search::default();
        for (source, base) in sources.into_iter().rev() {
            if let Some(text) = self.users_version(&source, git) {
                let _ = rules.add_patterns_buffer(&text, source, base, Default::default());
            }
        }
        rules
    }

    fn users_version(&self, source: &Path, git: &Repositories<'_>) -> Option<Vec<u8>> {
        if let Some(files) = self.provenance.ignore_files() {
            return files.get(source).cloned();
        }
        let text = Outlook::REAL.read(source)?;
        let Some(mark) = self.provenance.mark_at(source, crate::digest_of(&text)) else {
            return Some(text);
        };
        let (origin, tracked) = (mark.origin?, git.of(source, Side::Before)?);
        let original = super::origins::blob_of(&origin).and_then(|blob| tracked.git.blob(blob));
        original.or_else(|| tracked.git.blob(tracked.git.at_head(&tracked.path)?))
    }
}
