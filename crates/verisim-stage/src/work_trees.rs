//! Finds the further work trees of the workspace's repository that lie beside it. They count as a part of it.

use std::path::{Path, PathBuf};

use verisim_gate::Policy;

use crate::entry::Side;
use crate::git::{Location, follow};
use crate::staged::Staged;
use crate::view::Outlook;

/// Those that exist.
pub fn sibling_work_trees(policy: &Policy) -> Vec<PathBuf> {
    find(Outlook::REAL, policy)
}

impl Staged {
    /// Those that the change makes in new directories.
    pub fn new_work_trees(&self, policy: &Policy) -> Vec<PathBuf> {
        if !self
            .effect_entries()
            .any(|entry| entry.path.ends_with("gitdir"))
        {
            return Vec::new();
        }
        let mut tops = find(Outlook::new(self, Side::After), policy);
        tops.retain(|top| self.entry(top).is_some_and(|entry| entry.before.is_none()));
        tops
    }
}

fn find(view: Outlook<'_>, policy: &Policy) -> Vec<PathBuf> {
    let Some(repository) = Location::of_work_tree(view, policy.places().workspace()) else {
        return Vec::new();
    };
    let mut tops = Vec::new();
    for own in view.list(&repository.common.join("worktrees")) {
        let Some(pointer) = view.read(&own.join("gitdir")) else {
            continue;
        };
        let mut top = follow(&own, &pointer);
        top.pop();
        // A command may name any directory here, but cannot make one of the user's point back.
        let points_back =
            || Location::of_work_tree(view, &top).is_some_and(|found| found.own == own);
        if is_beside_workspace(&top, policy) && view.is_directory(&top) && points_back() {
            tops.push(top);
        }
    }
    tops
}

/// As `../app-fix` is, and `../worktrees/fix` or `../app.worktrees/fix`.
fn is_beside_workspace(top: &Path, policy: &Policy) -> bool {
    let workspace = policy.places().workspace();
    let Some(Ok(relative)) = workspace.parent().map(|parent| top.strip_prefix(parent)) else {
        return false;
    };
    let first = relative.iter().next().unwrap_or_default().to_string_lossy();
    let is_gathered = first.contains("worktree");
    let is_plain =
        !first.starts_with('.') && !policy.runs_later(top) && !top.starts_with(workspace);
    is_plain && (relative.iter().count() == 1 || is_gathered)
}
