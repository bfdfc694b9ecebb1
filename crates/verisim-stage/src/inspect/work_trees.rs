//! Finds what a new work tree beside the workspace brings that needs nobody's approval.

use std::path::Path;

use verisim_gate::Concern;

use super::inputs::Inputs;
use super::notes::Notes;
use crate::entry::{Entry, Side};
use crate::view::Outlook;

pub(super) fn check(inputs: &Inputs<'_>, notes: &mut Notes) {
    let change = inputs.change;
    let is_new = |path: &&Path| {
        change
            .entry(path)
            .is_some_and(|entry| entry.before.is_none())
    };
    for top in change.new_work_trees(inputs.policy) {
        for made_for_it in top.ancestors().skip(1).take_while(is_new) {
            notes.add_fact(made_for_it, Concern::KnownSetUp);
        }
        for entry in change.subtree(&top) {
            let relative = entry.path.strip_prefix(&top).unwrap_or(&entry.path);
            let original = inputs.policy.places().workspace().join(relative);
            if may_be_settings(relative) && is_copy_of(inputs, entry, &original) {
                notes.add_fact(&entry.path, Concern::KnownSetUp);
            }
        }
    }
}

fn may_be_settings(relative: &Path) -> bool {
    relative
        .iter()
        .any(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_copy_of(inputs: &Inputs<'_>, entry: &Entry, original: &Path) -> bool {
    if entry.is_directory(Side::After) {
        return true;
    }
    if entry.file(Side::After).is_none() {
        let staged = inputs.view(Side::After).kind(&entry.path).ok().flatten();
        let target = staged.and_then(|(_, target)| target);
        return target.is_some() && target == original.read_link().ok();
    }
    let staged = inputs.view(Side::After).read(&entry.path);
    staged.is_some() && staged == Outlook::REAL.read(original)
}
