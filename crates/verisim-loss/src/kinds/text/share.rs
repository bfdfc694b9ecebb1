//! Weighs the unsaved lines that go, where nothing else shows an accident.
//!
//! Lines with successors are an edit, however many they are. Of those without, a few are an edit too, more are told,
//! and most of the work is a loss. So is a text that gives way to one with which it has nothing in common.

use foldhash::HashSet;

use super::change::{TextChange, Work};
use super::syntax::Syntax;
use super::{successors, wording};
use crate::assessment::{Assessment, Edit, Loss};
use crate::damage::{Damage, counted};
use crate::likeness::{Line, Lines, shortened};
use crate::trace::Trace;
use crate::versions::Arrival;

/// A smaller removal is an ordinary edit, unless it is a third of the work.
pub(crate) const TOLD_LINES_MIN: usize = 5;
const TOLD_BYTES_MIN: u64 = 400;
/// The newest lines tend to be the last, and are what a stale copy lacks.
const TOLD_LAST_LINES_MIN: usize = 3;
/// Fewer unsaved lines may all be taken out on purpose.
const REVERTED_LINES_MIN: usize = 3;
/// Fewer lines are held for their share only if they are most of the file, and it is not edited otherwise.
const HELD_LINES_MIN: usize = 20;
/// Texts that share fewer of their words have nothing in common.
const RELATED_PERCENT_MIN: usize = 15;
/// With fewer, a rewrite of most of a text is told.
const REWRITTEN_PERCENT_MIN: usize = 40;

/// The unsaved lines that go without successors.
#[derive(Default)]
struct Dropped {
    work: Work,
    /// How many of them ended the file.
    last_lines: usize,
    /// The number of the first in the old version.
    first: Option<usize>,
}

pub(super) fn assess(change: &TextChange<'_>, arrival: &dyn Arrival) -> Assessment {
    if change.texts.syntax == Syntax::LockFile && change.after.len() * 4 > change.before.len() {
        return Assessment::edited(Edit::Updated, Trace::default());
    }
    if only_duplicates_go(change) {
        return Assessment::edited(Edit::AllRemains, change.trace.clone());
    }
    let are_followed = successors::find(change);
    let dropped = Dropped::of(change, &are_followed);
    let mut trace = change.trace.clone();
    let remainder = follow_sample(change, &are_followed, &mut trace.sample);
    let are_the_tasks =
        || Lines::from_iter(change.missing()).are_known_not_to_be_in(&change.trace.sample);
    if !change.is_first && remainder.going == 0 && are_the_tasks() {
        return Assessment::edited(Edit::UsersLinesRemain, trace);
    }

    let missing = Work::of(change.missing());
    let most_goes = missing.bytes * 2 > change.work.bytes;
    // Another file that is put on top is no rewriting of this one, however alike the two are.
    if arrival.is_copied() || (most_goes && arrival.is_moved()) {
        return Assessment::Lost(change.loss());
    }
    if !most_goes && !dropped.is_worth_telling(change) && !remainder.is_mostly_gone(change) {
        return Assessment::edited(Edit::Revised, trace);
    }
    if dropped.work.lines < TOLD_LINES_MIN && successors::are_edited_in_place(change) {
        return Assessment::edited(Edit::Revised, trace);
    }

    let shared_percent = successors::shared_words_percent(change);
    let missing_only = Loss {
        work_bytes: missing.bytes,
        ..change.loss()
    };
    if !is_forwarded(change) {
        if shared_percent < RELATED_PERCENT_MIN && is_all_replaced(change) {
            return Assessment::Lost(change.loss());
        }
        if change.is_first && dropped.is_reversion(change) {
            return Assessment::Damaged(Damage::Reverted, change.loss());
        }
        let is_rewritten = is_rewritten_shorter(change, shared_percent);
        if change.is_first && dropped.is_most_of_the_work(change) && !is_rewritten {
            return Assessment::Lost(change.loss());
        }
        if remainder.is_mostly_gone(change) && !is_rewritten {
            return Assessment::Lost(missing_only);
        }
    }

    let what = if dropped.is_worth_telling(change) {
        dropped.describe(change.texts.syntax)
    } else if most_goes && shared_percent < REWRITTEN_PERCENT_MIN {
        format!(
            "{} gave way to other text",
            counted(missing.lines, change.texts.syntax.unit())
        )
    } else {
        return Assessment::edited(Edit::Revised, trace);
    };
    Assessment::Reduced(
        what,
        Loss {
            trace,
            ..missing_only
        },
    )
}

/// Whether every line is still there, and now only once.
fn only_duplicates_go(change: &TextChange<'_>) -> bool {
    if change.added().next().is_some() {
        return false;
    }
    let left: HashSet<u64> = change.after.iter().map(|line| line.hash).collect();
    left.len() == change.after.len() && change.missing().all(|line| left.contains(&line.hash))
}

/// Whether no more than a tenth of the whole file is left, saved lines included.
pub(super) fn is_all_replaced(change: &TextChange<'_>) -> bool {
    let removed = Work::of(change.removed());
    let whole = Work::of(&change.before);
    removed.bytes * 10 >= whole.bytes * 9 && removed.lines * 4 >= whole.lines * 3
}

/// Whether a page keeps its title, and says where its content has gone.
fn is_forwarded(change: &TextChange<'_>) -> bool {
    let title = change.before.first().map(|line| line.hash);
    change.texts.syntax == Syntax::Prose
        && change.after.iter().any(|line| Some(line.hash) == title)
        && wording::is_forwarding_note(change.new_lines())
}

/// Whether the text has been written anew, on the same subject and at a good part of its length.
fn is_rewritten_shorter(change: &TextChange<'_>, shared_percent: usize) -> bool {
    let new = Work::of(change.new_lines());
    shared_percent >= RELATED_PERCENT_MIN && new.bytes * 10 >= Work::of(change.missing()).bytes
}

impl Dropped {
    fn of(change: &TextChange<'_>, are_followed: &[bool]) -> Self {
        let mut dropped = Self::default();
        for (edit, _) in change
            .edits
            .iter()
            .zip(are_followed)
            .filter(|(_, is_followed)| !**is_followed)
        {
            let old = Work::of(&edit.unsaved);
            let new = Work::of(&edit.new);
            let lines = old.lines.saturating_sub(new.lines);
            dropped.work.lines += lines;
            dropped.work.bytes += old.bytes - new.bytes;
            if edit.hunk.is_last {
                dropped.last_lines = lines;
            }
            dropped.first = dropped
                .first
                .or(edit.unsaved.first().map(|line| line.number));
        }
        dropped
    }

    fn is_worth_telling(&self, change: &TextChange<'_>) -> bool {
        self.work.lines >= TOLD_LINES_MIN
            || self.last_lines >= TOLD_LAST_LINES_MIN
            || self.work.bytes >= TOLD_BYTES_MIN
            || self.work.bytes * 3 >= change.work.bytes
    }

    /// Whether what is left is the saved version, with an edit elsewhere.
    fn is_reversion(&self, change: &TextChange<'_>) -> bool {
        change.texts.saved.is_some()
            && change.missing().count() == change.work.lines
            && self.work.lines >= REVERTED_LINES_MIN
            && self.work.bytes * 10 >= change.work.bytes * 9
    }

    /// Two thirds of the work in one piece is what a slip takes. Somebody who works through a file may take far more.
    fn is_most_of_the_work(&self, change: &TextChange<'_>) -> bool {
        let is_most = match change.edits.len() {
            1 => self.work.bytes * 3 >= change.work.bytes * 2,
            _ => self.work.bytes * 10 >= change.work.bytes * 9,
        };
        is_most && is_enough_to_hold(self.work.lines, change)
    }

    fn describe(&self, syntax: Syntax) -> String {
        let place = syntax.place(self.first.unwrap_or(1));
        match self.work.lines {
            0 => format!("{} characters, from {place} on", self.work.bytes),
            lines => format!("{}, from {place} on", counted(lines, syntax.unit())),
        }
    }
}

fn is_enough_to_hold(lines: usize, change: &TextChange<'_>) -> bool {
    let is_most_of_the_file = lines >= TOLD_LINES_MIN && lines * 2 > change.before.len();
    let is_condensed =
        change.new_lines().next().is_some() && change.after.len() > change.added().count();
    lines >= HELD_LINES_MIN || (is_most_of_the_file && !is_condensed)
}

/// What all of a task's changes leave of the sample of the user's lines, whatever it has added meanwhile.
#[derive(Default)]
struct Remainder {
    sampled: usize,
    left: usize,
    /// How many this change removes, and how many of those have no successors.
    going: usize,
    dropped: usize,
}

impl Remainder {
    /// A first change is measured exactly, which a sample cannot better.
    fn is_mostly_gone(&self, change: &TextChange<'_>) -> bool {
        let gone = self.sampled - self.left;
        let is_enough = gone >= TOLD_LINES_MIN || (self.left == 0 && gone >= REVERTED_LINES_MIN);
        let is_most = match change.edits.len() {
            1 => self.left * 3 <= self.sampled,
            _ => self.left * 10 <= self.sampled,
        };
        !change.is_first && self.dropped > 0 && is_most && is_enough
    }
}

/// Where a line of `sample` has a successor, that takes its place in it.
fn follow_sample(change: &TextChange<'_>, are_followed: &[bool], sample: &mut [u32]) -> Remainder {
    let present: HashSet<u32> = change
        .after
        .iter()
        .map(|line| shortened(line.hash))
        .collect();
    let mut absent: HashSet<u32> = sample
        .iter()
        .copied()
        .filter(|hash| !present.contains(hash))
        .collect();
    let mut remainder = Remainder {
        sampled: sample.len(),
        ..Remainder::default()
    };
    for (edit, &is_followed) in change.edits.iter().zip(are_followed) {
        for line in &edit.unsaved {
            let hash = shortened(line.hash);
            if !absent.remove(&hash) {
                continue;
            }
            remainder.going += 1;
            match closest(line, &edit.new).or_else(|| closest(line, change.new_lines())) {
                Some(successor) if is_followed => replace(sample, hash, shortened(successor.hash)),
                _ => remainder.dropped += 1,
            }
        }
    }
    remainder.left = sample.iter().filter(|hash| present.contains(hash)).count();
    remainder
}

fn replace(sample: &mut [u32], old: u32, new: u32) {
    for hash in sample.iter_mut().filter(|hash| **hash == old) {
        *hash = new;
    }
}

/// The line that has most in common with `line` at its two ends.
fn closest<'l, 'a: 'l>(
    line: &Line<'_>,
    candidates: impl IntoIterator<Item = &'l Line<'a>>,
) -> Option<&'l Line<'a>> {
    let likeness = |other: &&Line<'_>| {
        let (a, b) = (line.text.iter(), other.text.iter());
        let start = a.clone().zip(b.clone()).take_while(|(a, b)| a == b).count();
        let end = a.rev().zip(b.rev()).take_while(|(a, b)| a == b).count();
        // Among equals the choice goes by hash, so that the lines of a sample get different successors.
        (start + end, other.hash ^ line.hash)
    };
    candidates.into_iter().max_by_key(likeness)
}
