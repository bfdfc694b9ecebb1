//! Tells of the losses in a change that commits, with the command that reverses them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use verisim_gate::{Change, Concern, Finding, Policy, Rule};
use verisim_stage::{Keep, Staged};

/// More paths than this are named by their directories.
const NAMED_FILES_MAX: usize = 20;
const DESCRIBED_MAX: usize = 3;

/// `None` if the change `id` only edits.
pub(super) fn finding(change: &Staged, id: &str, policy: &Policy) -> Option<Finding> {
    let lost = change.kept().filter(|(_, keep)| *keep == Keep::AsLoss);
    let paths: Vec<&Path> = lost.map(|(effect, _)| effect.path).collect();
    let shown: Vec<String> = summed_up(&paths, change)
        .iter()
        .map(|path| policy.show(path))
        .collect();
    let path = match &shown[..] {
        [] => return None,
        [only] if only.starts_with('-') => verisim_shell::quote(&format!("./{only}")),
        [only] => verisim_shell::quote(only),
        _ => "PATH".into(),
    };
    let message = format!(
        "If this was not meant, the user can run `verisim restore {path} --from {id}`. Something of the user's that \
         git cannot restore has gone{}.",
        details(change, policy)
    );
    Some(Finding::worded(Rule::KeptVersion, message).about_files(shown))
}

/// Where there are many, a directory that goes stands for all that was in it.
fn summed_up<'a>(paths: &[&'a Path], change: &Staged) -> BTreeSet<&'a Path> {
    if paths.len() <= NAMED_FILES_MAX {
        return paths.iter().copied().collect();
    }
    let removed = change.effects().filter(|effect| effect.after.is_none());
    let removed: BTreeSet<&Path> = removed.map(|effect| effect.path).collect();
    let top = |path: &&'a Path| {
        let gone = path.ancestors().take_while(|above| removed.contains(above));
        gone.last().unwrap_or(path)
    };
    paths.iter().map(top).collect()
}

fn details(change: &Staged, policy: &Policy) -> String {
    let mut described = BTreeMap::new();
    for fact in change.facts() {
        if let Concern::MayBeLost(what) = &fact.concern {
            described.insert(&fact.path, what);
        }
    }
    let parts: Vec<String> = described
        .iter()
        .take(DESCRIBED_MAX)
        .map(|(path, what)| format!("{}: {what}", policy.show(path)))
        .collect();
    if parts.is_empty() {
        return String::new();
    }
    format!(" ({})", parts.join("; "))
}
