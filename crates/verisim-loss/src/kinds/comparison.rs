//! Tells an edit from a loss by the share of the unsaved lines that remains.

use std::io;

use crate::assessment::{Assessment, Edit, Loss, Part, Reason};
use crate::content::Content;
use crate::likeness::{Fingerprint, Lines, Sampling, are_rewritten};
use crate::trace::Trace;
use crate::versions::{Arrival, Versions};

/// A smaller removal is an ordinary edit, unless it is a third of the work.
const TOLD_LINES_MIN: u64 = 5;
const TOLD_BYTES_MIN: u64 = 400;

/// The versions of a file as lines, and what each side has that the saved version lacks.
pub(super) struct Comparison {
    before: Fingerprint,
    /// `None` if the file is deleted.
    after: Option<Fingerprint>,
    saved: Option<Fingerprint>,
    unsaved_before: Fingerprint,
    unsaved_after: Fingerprint,
    /// The unsaved lines that are gone.
    missing: Lines,
}

/// A kind's own test of whether the missing lines live on in another form. It may be slow, so it is asked last.
pub(super) type RewriteTest<'a> = &'a dyn Fn(&Comparison) -> Option<Edit>;

/// What one change leaves of the user's lines as the task first met them.
#[derive(PartialEq, Eq)]
enum Remainder {
    Enough,
    CutBelowHalf,
}

/// The lines by which these versions are compared.
pub(crate) fn sampling(versions: &Versions<'_>) -> Sampling {
    // The old lines are the ones that matter, so the new version thins them out only if it is far larger.
    let after = versions.after.map_or(0, Content::size);
    Sampling::for_size(versions.before.size().max(after / 8))
}

impl Comparison {
    /// Compares the versions by what `fingerprint` makes of each.
    pub(super) fn read(
        versions: &Versions<'_>,
        fingerprint: impl Fn(&dyn Content) -> io::Result<Fingerprint>,
    ) -> io::Result<Self> {
        let before = fingerprint(versions.before)?;
        let after = versions.after.map(&fingerprint).transpose()?;
        let saved = versions.saved.map(&fingerprint).transpose()?;
        Ok(Self::new(before, after, saved))
    }

    pub(super) fn new(
        before: Fingerprint,
        after: Option<Fingerprint>,
        saved: Option<Fingerprint>,
    ) -> Self {
        let nothing = Fingerprint::default();
        let base = saved.as_ref().unwrap_or(&nothing);
        let unsaved_before = before.without(base);
        let unsaved_after = after.as_ref().unwrap_or(&nothing).without(base);
        Self {
            missing: unsaved_before.lines.without(&unsaved_after.lines),
            before,
            after,
            saved,
            unsaved_before,
            unsaved_after,
        }
    }

    /// Whether the saved version is as good as the old one.
    pub(super) fn is_saved(&self) -> bool {
        match &self.saved {
            Some(saved) => saved.has_same_layout(&self.before),
            None => false,
        }
    }

    pub(super) fn had_lines(&self) -> bool {
        !self.before.lines.is_empty()
    }

    /// Whether the missing lines have successors among the new ones, given the text of both sides.
    pub(super) fn has_successors(&self, before: &[u8], after: &[u8]) -> bool {
        let missing = self.missing.clone().find_in(before);
        let added = self.added().find_in(after);
        are_rewritten(&missing, &added)
    }

    pub(super) fn assess(
        self,
        mut trace: Trace,
        arrival: &dyn Arrival,
        rewrite_test: RewriteTest<'_>,
    ) -> Assessment {
        if self.is_saved() {
            return Assessment::Kept(Reason::Saved);
        }
        let edit = self.edit(&trace.sample, arrival, rewrite_test);
        let is_first_change = trace.sample.is_empty();
        self.start_sample(&mut trace);
        let Some(edit) = edit else {
            let work_bytes = self.unsaved_before.lines.bytes();
            return self.lose_lines(work_bytes, trace);
        };

        let remainder = self.follow_sample(&mut trace.sample, rewrite_test);
        // A first change has just been measured exactly, which a sample cannot better.
        if remainder == Remainder::CutBelowHalf && !is_first_change {
            let work_bytes = self.missing.bytes();
            return self.lose_lines(work_bytes, trace);
        }
        if edit == Edit::HalfRemains && self.drops_lines() {
            let what = format!("{} unsaved lines", self.missing.count());
            return Assessment::Reduced(what, Loss::new(Part::Lines, self.missing, trace));
        }
        Assessment::Kept(Reason::Edited(edit, trace))
    }

    /// Whether more than a few lines go, and far less comes than goes.
    fn drops_lines(&self) -> bool {
        let added = self.added();
        if added.bytes() * 2 >= self.missing.bytes() {
            return false;
        }
        let dropped_bytes = self.missing.bytes() - added.bytes();
        self.missing.count() >= added.count() + TOLD_LINES_MIN
            || dropped_bytes >= TOLD_BYTES_MIN
            || dropped_bytes * 3 >= self.unsaved_before.lines.bytes()
    }

    /// A loss that only all of the old file can make good.
    pub(super) fn lose_whole(self, part: Part, mut trace: Trace) -> Assessment {
        self.start_sample(&mut trace);
        Assessment::Lost(Loss::new(part, self.before.lines, trace))
    }

    fn lose_lines(self, work_bytes: u64, trace: Trace) -> Assessment {
        if self.unsaved_before.lines.is_empty() {
            return self.lose_whole(Part::Whole, trace);
        }
        Assessment::Lost(Loss {
            part: Part::Lines,
            trace,
            missing: self.missing,
            work_bytes,
        })
    }

    fn start_sample(&self, trace: &mut Trace) {
        if trace.sample.is_empty() {
            trace.sample = self.unsaved_before.lines.sample();
        }
    }

    /// The evidence that this change, taken by itself, is an edit.
    fn edit(
        &self,
        sample: &[u32],
        arrival: &dyn Arrival,
        rewrite_test: RewriteTest<'_>,
    ) -> Option<Edit> {
        let after = self.after.as_ref()?;
        let has_unsaved_lines = !self.unsaved_before.lines.is_empty();
        if after.has_same_layout(&self.before) || (has_unsaved_lines && self.missing.is_empty()) {
            return Some(Edit::AllRemains);
        }
        // An earlier version is no edit, so it had to keep every line.
        if self.returns_to_saved(after) || arrival.is_checked_out() {
            return None;
        }
        if after.lines.include_sample(sample) {
            return Some(Edit::UsersLinesRemain);
        }
        if after.has_same_text(&self.before) {
            return Some(Edit::Respaced);
        }

        let half_remains = if has_unsaved_lines {
            self.unsaved_before.is_half_in(&self.unsaved_after)
        } else {
            self.before.is_half_in(after)
        };
        let edit = if half_remains {
            Edit::HalfRemains
        } else if has_unsaved_lines && !arrival.is_moved() {
            // Another file that is moved on top is no rewriting of this one, however alike the two are.
            self.rewrite(rewrite_test)?
        } else {
            return None;
        };
        if arrival.is_copied() {
            return None;
        }
        Some(edit)
    }

    fn returns_to_saved(&self, after: &Fingerprint) -> bool {
        let Some(saved) = &self.saved else {
            return false;
        };
        // Where the unsaved work is only white space, every formatter's result has the saved text.
        saved.has_same_layout(after)
            || (saved.has_same_text(after) && !saved.has_same_text(&self.before))
    }

    fn rewrite(&self, rewrite_test: RewriteTest<'_>) -> Option<Edit> {
        if self.before.has_same_words(self.after.as_ref()?) {
            return Some(Edit::Reordered);
        }
        rewrite_test(self)
    }

    /// Counts the user's lines that are left after all of the task's changes, whatever it has added meanwhile.
    /// Where this change rewrites lines of `sample`, their successors take their place in it.
    fn follow_sample(&self, sample: &mut Vec<u32>, rewrite_test: RewriteTest<'_>) -> Remainder {
        let Some(after) = &self.after else {
            return Remainder::CutBelowHalf;
        };
        if self.missing.is_empty() {
            return Remainder::Enough;
        }
        let missing = self.missing.short_hashes();
        let present = after.lines.short_hashes();
        let goes = |hash: &u32| missing.contains(hash) && !present.contains(hash);
        let going = sample.iter().filter(|hash| goes(hash)).count();
        if going == 0 {
            return Remainder::Enough;
        }

        let is_reflowed = self.unsaved_before.is_reflowed_in(&self.unsaved_after);
        if is_reflowed || self.rewrite(rewrite_test).is_some() {
            sample.retain(|hash| !goes(hash));
            sample.extend(self.added().sample().into_iter().take(going));
            return Remainder::Enough;
        }

        let left = sample.iter().filter(|hash| present.contains(hash)).count();
        if left * 2 < sample.len() {
            Remainder::CutBelowHalf
        } else {
            Remainder::Enough
        }
    }

    fn added(&self) -> Lines {
        self.unsaved_after.lines.without(&self.unsaved_before.lines)
    }
}
