//! A version of a file that version control lets go of, as when a stash is dropped.

use std::fmt;

use crate::likeness::{Fingerprint, Lines, Sampling, are_rewritten};

/// A version of a file. The work in it is what the version before it lacks.
pub struct Revision<'a> {
    content: &'a [u8],
    sampling: Sampling,
    previous: Fingerprint,
    work: Fingerprint,
}

/// Whether a file is known to have been made from a [`Revision`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Descent {
    /// It was, so similar lines count too.
    Known,
    /// It may only look like it, as when a stash was never applied.
    Unknown,
}

impl<'a> Revision<'a> {
    /// `previous` is empty for the first version of a file.
    pub fn new(content: &'a [u8], previous: &[u8]) -> Self {
        let sampling = Sampling::for_size(content.len() as u64);
        let previous = Fingerprint::of(previous, sampling.selector());
        let work = Fingerprint::of(content, sampling.selector()).without(&previous);
        Self {
            content,
            sampling,
            previous,
            work,
        }
    }

    /// The version itself.
    pub fn content(&self) -> &'a [u8] {
        self.content
    }

    /// The lines that this version brought.
    pub fn new_lines(&self) -> &Lines {
        &self.work.lines
    }

    /// Whether `file` is this version, or an edit of it.
    pub fn lives_on_in(&self, file: &[u8], descent: Descent) -> bool {
        if file == self.content {
            return true;
        }
        let present = Fingerprint::of(file, self.sampling.selector());
        let only_removed_lines = self.work.lines.is_empty();
        if only_removed_lines && !present.has_same_text(&self.previous) {
            return true;
        }
        let present_work = present.without(&self.previous);
        if self.work.is_half_in(&present_work) {
            return true;
        }
        if descent == Descent::Unknown {
            return false;
        }
        let missing = self.work.lines.without(&present_work.lines);
        let added = present_work.lines.without(&self.work.lines);
        are_rewritten(&missing.find_in(self.content), &added.find_in(file))
    }
}

impl fmt::Debug for Revision<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Revision")
            .field("bytes", &self.content.len())
            .finish_non_exhaustive()
    }
}
