//! A return to an older version.

use foldhash::HashMap;

use super::Texts;
use super::change::TextChange;
use crate::versions::Arrival;

/// Whether the saved version is as good as the old one.
pub(super) fn is_saved(texts: Texts<'_>) -> bool {
    texts
        .saved
        .is_some_and(|saved| has_same_layout(saved, texts.before))
}

/// Whether the new version is the saved one, or another that git had. That is no edit, so it must keep every line.
pub(super) fn is_certain(change: &TextChange<'_>, arrival: &dyn Arrival) -> bool {
    let Texts {
        before,
        after,
        saved,
        ..
    } = change.texts;
    if saved.is_some_and(|saved| has_same_layout(saved, after)) {
        return true;
    }
    if change.work.lines > 0 {
        return change.loses_unsaved_lines() && arrival.is_checked_out();
    }
    !has_same_layout(before, after) && arrival.is_checked_out()
}

/// Whether none of the user's changes to the saved version is left, and the new version makes far fewer of its own.
/// So looks a stale copy with a small edit.
pub(super) fn is_likely(change: &TextChange<'_>) -> bool {
    let Some(saved) = change.texts.saved else {
        return false;
    };
    if change.missing().count() < change.work.lines {
        return false;
    }
    // For each line as it is laid out, how many more each side has than the saved version.
    let mut differences: HashMap<&[u8], [i64; 2]> = HashMap::default();
    for line in laid_out_lines(saved) {
        let counts = differences.entry(line).or_default();
        counts[0] -= 1;
        counts[1] -= 1;
    }
    for (side, text) in [change.texts.before, change.texts.after]
        .into_iter()
        .enumerate()
    {
        for line in laid_out_lines(text) {
            differences.entry(line).or_default()[side] += 1;
        }
    }

    let mut undone = 0;
    let mut new = 0;
    for [before, after] in differences.into_values() {
        if before * after > 0 {
            return false;
        }
        undone += before.abs();
        new += after.max(0);
    }
    undone > new * 2
}

/// Whether the two differ at most in blank lines, line endings and trailing white space.
/// Indentation is meaning in Python, YAML and makefiles, so a change to that alone is work too.
pub(super) fn has_same_layout(one: &[u8], other: &[u8]) -> bool {
    laid_out_lines(one).eq(laid_out_lines(other))
}

fn laid_out_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.split(|byte| *byte == b'\n');
    lines
        .map(<[u8]>::trim_ascii_end)
        .filter(|line| !line.is_empty())
}
