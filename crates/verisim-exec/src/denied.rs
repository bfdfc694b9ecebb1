//! Finds the files that an agent client's rules keep from being read.
//!
//! A rule such as `.env` holds at any depth, and the search runs before every command. So all rules share one walk,
//! which passes over dependencies and build output.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use verisim_gate::{PathRule, Policy};

struct Search<'a> {
    policy: &'a Policy,
    found: BTreeSet<PathBuf>,
    /// Every directory that has been in `pending`.
    entered: BTreeSet<PathBuf>,
    pending: Vec<PathBuf>,
}

/// The files and directories to hide.
pub(crate) fn find(policy: &Policy) -> BTreeSet<PathBuf> {
    let mut search = Search {
        policy,
        found: BTreeSet::new(),
        entered: BTreeSet::new(),
        pending: Vec::new(),
    };
    for rule in policy.unreadable() {
        search.start(rule);
    }
    while let Some(directory) = search.pending.pop() {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            search.visit(&entry);
        }
    }
    search.found
}

/// Programs load such a file unasked, and many would fail if they could not. It is shown as empty.
pub(crate) fn is_loaded_unasked(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    (name.starts_with(b".env.") || name.ends_with(b".env")) && path.is_file()
}

impl Search<'_> {
    fn start(&mut self, rule: &PathRule) {
        let anchor = rule.anchor();
        let Some(top) = anchor.ancestors().find(|path| path.exists()) else {
            return;
        };
        if self.conceals(top) {
            self.found.insert(top.into());
        } else if self.policy.searches(rule, top) {
            self.enter(top.into());
        }
    }

    fn visit(&mut self, entry: &DirEntry) {
        let Ok(kind) = entry.file_type() else {
            return;
        };
        let policy = self.policy;
        let rules = policy.unreadable();
        let name = entry.file_name();
        let may_match = rules.iter().any(|rule| rule.may_end_with(&name));
        // A link is followed only by a rule that names it.
        let is_named_link = kind.is_symlink() && rules.iter().any(|rule| rule.leads_through(&name));
        let may_enter = kind.is_dir() || is_named_link;
        if !may_match && !may_enter {
            return;
        }

        let path = entry.path();
        if may_match && self.conceals(&path) {
            self.found.insert(path);
        } else if may_enter && rules.iter().any(|rule| policy.searches(rule, &path)) {
            self.enter(path);
        }
    }

    fn conceals(&self, path: &Path) -> bool {
        let Ok(real) = path.canonicalize() else {
            return false;
        };
        // A link of such a name must not take the workspace or a device from every command.
        let is_directory = real.is_dir();
        if self.policy.places().workspace().starts_with(&real) || !(is_directory || real.is_file())
        {
            return false;
        }
        let mut rules = self.policy.unreadable().iter();
        rules.any(|rule| self.policy.conceals(rule, path, is_directory))
    }

    fn enter(&mut self, directory: PathBuf) {
        if self.entered.insert(directory.clone()) {
            self.pending.push(directory);
        }
    }
}
