//! Lets a loss pass if only earlier tasks wrote what goes, and that is little. The version is kept all the same.

use std::collections::HashMap;
use std::path::Path;

use verisim_gate::Concern;

use super::restore::{self, SavedContent};
use crate::entry::{Entry, Side};
use crate::inspect::inputs::Inputs;
use crate::inspect::notes::Notes;
use crate::inspect::worth::{Worth, is_real_work};

/// `entries` have unsaved content that no person has touched. What they lose adds up.
pub(super) fn weigh(inputs: &Inputs<'_>, entries: &[&Entry], notes: &mut Notes) {
    let entries: HashMap<&Path, &Entry> =
        entries.iter().map(|entry| (&*entry.path, *entry)).collect();
    let mut worths = HashMap::new();
    for fact in notes.facts.iter().filter(|fact| is_loss(&fact.concern)) {
        if let Some((&path, entry)) = entries.get_key_value(&*fact.path) {
            worths.entry(path).or_insert_with(|| worth(inputs, entry));
        }
    }
    let is_much = is_real_work(worths.values().copied());
    notes.facts.retain_mut(|fact| {
        let worth = worths.get(&*fact.path).filter(|_| is_loss(&fact.concern));
        match worth {
            None => return true,
            Some(Worth::Lines(0)) => return false,
            Some(Worth::Lines(_)) if is_much => return true,
            Some(_) => {}
        }
        fact.concern = Concern::MayBeLost("an earlier task wrote it".into());
        true
    });
}

fn is_loss(concern: &Concern) -> bool {
    matches!(
        concern,
        Concern::WorkLost | Concern::Damaged(_) | Concern::TableLost(_) | Concern::MayBeLost(_)
    )
}

fn worth(inputs: &Inputs<'_>, entry: &Entry) -> Worth {
    let file = inputs.files.get(entry);
    let saved = restore::saved_version(inputs, file.path());
    let saved = match saved.as_ref().map(|saved| &saved.content) {
        None => &[][..],
        Some(SavedContent::Bytes(bytes)) => bytes,
        Some(SavedContent::File(_)) => return Worth::Unknown,
    };
    let Some(before) = file.small_bytes(Side::Before) else {
        return Worth::Unknown;
    };
    let after = file.small_bytes(Side::After).unwrap_or_default();
    Worth::of(inputs.policy, file.path(), saved, before, after)
}
