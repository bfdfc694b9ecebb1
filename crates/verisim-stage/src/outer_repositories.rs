//! Finds the directories of version control that a workspace uses, but that lie outside it.

use std::path::{Path, PathBuf};

use crate::git::Location;
use crate::repository_names::System;
use crate::view::Outlook;
use crate::{jujutsu, mercurial};

/// The directories of the repository in which `workspace` lies that are outside `workspace`, as for a linked work
/// tree, a submodule, a `.git` that is a link, or a project within a larger repository.
pub fn outer_repositories(workspace: &Path) -> Vec<PathBuf> {
    let view = Outlook::REAL;
    let has = |top: &Path, system: System| view.exists(&top.join(system.directory_name()));
    let mut found = Vec::new();

    if let Some(top) = workspace.ancestors().find(|top| has(top, System::Git))
        && let Some(location) = Location::of_work_tree(view, top)
    {
        found.push(location.common);
    }
    let has_any = |top: &&Path| System::ALL.iter().any(|system| has(top, *system));
    if let Some(top) = workspace.ancestors().find(has_any) {
        if let Some(repository) = mercurial::Repository::of_work_tree(view, top) {
            found.extend([repository.directory, repository.shared]);
        }
        if let Some(jj) = jujutsu::Workspace::at(view, top) {
            found.extend(jj.git(view).map(|location| location.common));
            found.extend(jj.repository.parent().map(PathBuf::from));
            found.push(jj.directory);
        }
    }

    // A pointer may name any directory, and that is no reason to open it to commands.
    found.retain(|directory| !directory.starts_with(workspace) && is_repository(directory));
    found.sort();
    found.dedup_by(|inner, outer| inner.starts_with(outer));
    found
}

fn is_repository(directory: &Path) -> bool {
    match System::of(directory) {
        System::Git => Location::at(Outlook::REAL, directory).is_some(),
        System::Mercurial | System::Jujutsu => Outlook::REAL.is_directory(directory),
    }
}
