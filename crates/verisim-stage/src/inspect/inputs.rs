//! All that an inspection reads.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use verisim_gate::{Ledger, Policy, Zone};

use super::changed_file::ChangedFiles;
use super::disposable::Disposables;
use super::provenance::Provenance;
use super::repositories::Repositories;
use crate::entry::Side;
use crate::error::Error;
use crate::repository_names::System;
use crate::staged::Staged;
use crate::view::Outlook;

pub(super) struct Inputs<'a> {
    pub(super) change: &'a Staged,
    pub(super) policy: &'a Policy,
    pub(super) provenance: &'a dyn Provenance,
    pub(super) files: ChangedFiles<'a>,
    pub(super) repositories: Repositories<'a>,
    pub(super) disposables: Disposables<'a>,
    /// The directories of version control, on either side, in which something changes.
    pub(super) touched_repositories: BTreeSet<PathBuf>,
}

impl<'a> Inputs<'a> {
    pub(super) fn new(
        change: &'a Staged,
        policy: &'a Policy,
        provenance: &'a dyn Provenance,
    ) -> Result<Self, Error> {
        let repositories = Repositories::new(change, policy.places());
        Ok(Self {
            change,
            policy,
            provenance,
            files: ChangedFiles::new(change)?,
            touched_repositories: touched_repositories(change, policy, &repositories),
            repositories,
            disposables: Disposables::new(policy, provenance),
        })
    }

    pub(super) fn view(&self, side: Side) -> Outlook<'a> {
        Outlook::new(self.change, side)
    }

    pub(super) fn ledger(&self) -> &'a Ledger {
        self.provenance.ledger()
    }

    pub(super) fn is_inside(&self, path: &Path) -> bool {
        let (zone, _) = self.policy.zone(path);
        zone == Zone::Inside
    }

    pub(super) fn is_disposable(&self, path: &Path) -> bool {
        self.disposables.contains(path, &self.repositories)
    }

    /// Whether `path` is a file inside the workspace that this change leaves alone, and no repository's own.
    pub(super) fn is_untouched_file(&self, path: &Path) -> bool {
        self.change.entry(path).is_none()
            && self.is_inside(path)
            && self.repositories.enclosing(path).is_empty()
            && path.symlink_metadata().is_ok_and(|info| info.is_file())
    }

    /// Whether the user's work is safe at `path`. What is in a repository's directory or in build output is not kept for long.
    pub(super) fn is_safe_place(&self, path: &Path) -> bool {
        let is_in_repository = path.iter().any(|name| System::by_name(name).is_some());
        self.is_inside(path) && !is_in_repository && !self.is_disposable(path)
    }
}

fn touched_repositories(
    change: &Staged,
    policy: &Policy,
    repositories: &Repositories<'_>,
) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    for entry in change.effect_entries() {
        if policy.is_cache(&entry.path) {
            continue;
        }
        for directory in repositories.enclosing(&entry.path).iter() {
            // Thousands of entries may lie in one, which is copied once.
            if !found.contains(directory) {
                found.insert(directory.clone());
            }
        }
    }
    found
}
