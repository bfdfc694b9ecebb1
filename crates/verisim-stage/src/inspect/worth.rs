//! How much somebody would miss content that only earlier tasks have written.

use std::path::Path;

use verisim_gate::Policy;
use verisim_loss::{Naming, lines_of_work_lost};

/// So many lines are real work, which is the user's once its task is over.
const REAL_WORK_LINES_MIN: usize = 10;
/// No errand takes more.
const ERRAND_LINES_MAX: usize = 400;

#[derive(Clone, Copy)]
pub(super) enum Worth {
    /// So many lines of work go.
    Lines(usize),
    /// It is no text, or may have been written for one use.
    Unknown,
}

impl Worth {
    /// Of what the file at `path` has `before` a change, and neither `after` it nor in its `saved` version.
    pub(super) fn of(
        policy: &Policy,
        path: &Path,
        saved: &[u8],
        before: &[u8],
        after: &[u8],
    ) -> Self {
        if before.contains(&0) {
            return Self::Unknown;
        }
        let lines = lines_of_work_lost(saved, before, after);
        let relative = path.strip_prefix(policy.zone(path).1).unwrap_or(path);
        let is_errand = Naming::of(relative) != Naming::Plain && lines <= ERRAND_LINES_MAX;
        if is_errand && saved.is_empty() {
            return Self::Unknown;
        }
        Self::Lines(lines)
    }
}

pub(super) fn is_real_work(parts: impl IntoIterator<Item = Worth>) -> bool {
    let mut total = 0;
    for part in parts {
        if let Worth::Lines(count) = part {
            total += count;
        }
    }
    total >= REAL_WORK_LINES_MIN
}
