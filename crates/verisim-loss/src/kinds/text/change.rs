//! The lines that a change removes and adds, and which of them the saved version lacks.

use foldhash::HashMap;

use super::Texts;
use crate::assessment::{Loss, Part};
use crate::likeness::{Hunk, Line, Lines, hunks, sample_of, split_lines};
use crate::trace::Trace;

pub(super) struct TextChange<'a> {
    pub(super) texts: Texts<'a>,
    pub(super) before: Vec<Line<'a>>,
    pub(super) after: Vec<Line<'a>>,
    pub(super) edits: Vec<EditedPlace<'a>>,
    /// The lines of `before` that the saved version lacks.
    pub(super) work: Work,
    /// It has a sample even at the first change.
    pub(super) trace: Trace,
    /// Whether the task has changed the file before, so that some of its lines may be the task's own.
    pub(super) is_first: bool,
}

/// A hunk, and how it stands to the saved version.
pub(super) struct EditedPlace<'a> {
    pub(super) hunk: Hunk<'a>,
    /// The removed lines that git cannot restore.
    pub(super) unsaved: Vec<Line<'a>>,
    /// The added lines, but for those that come back from the saved version.
    pub(super) new: Vec<Line<'a>>,
}

/// An amount of text.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Work {
    pub(super) lines: usize,
    pub(super) bytes: u64,
}

impl Work {
    pub(super) fn of<'l, 'a: 'l>(lines: impl IntoIterator<Item = &'l Line<'a>>) -> Self {
        let mut work = Self::default();
        for line in lines {
            work.lines += 1;
            work.bytes += line.bytes;
        }
        work
    }
}

impl<'a> TextChange<'a> {
    pub(super) fn new(texts: Texts<'a>, trace: &Trace) -> Self {
        let before = split_lines(texts.before);
        let after = split_lines(texts.after);

        // For each line, how many more the saved version has than the old one.
        let mut surplus: HashMap<u64, i64> = HashMap::default();
        let mut unsaved = Vec::new();
        if let Some(saved) = texts.saved {
            for hunk in hunks(&split_lines(saved), &before) {
                for line in &hunk.removed {
                    *surplus.entry(line.hash).or_default() += 1;
                }
                for line in &hunk.added {
                    *surplus.entry(line.hash).or_default() -= 1;
                }
                unsaved.extend(hunk.added);
            }
        }
        let unsaved = if texts.saved.is_some() {
            &unsaved
        } else {
            &before
        };

        let mut edits = Vec::new();
        for hunk in hunks(&before, &after) {
            edits.push(match texts.saved {
                Some(_) => EditedPlace::beside_saved(hunk, &mut surplus),
                None => EditedPlace {
                    unsaved: hunk.removed.clone(),
                    new: hunk.added.clone(),
                    hunk,
                },
            });
        }

        let mut trace = trace.clone();
        let is_first = trace.sample.is_empty();
        if is_first {
            trace.sample = sample_of(unsaved.iter().map(|line| line.hash));
        }
        Self {
            texts,
            work: Work::of(unsaved),
            before,
            after,
            edits,
            trace,
            is_first,
        }
    }

    pub(super) fn removed(&self) -> impl Iterator<Item = &Line<'a>> {
        self.edits.iter().flat_map(|edit| &edit.hunk.removed)
    }

    pub(super) fn added(&self) -> impl Iterator<Item = &Line<'a>> {
        self.edits.iter().flat_map(|edit| &edit.hunk.added)
    }

    /// The unsaved lines that go.
    pub(super) fn missing(&self) -> impl Iterator<Item = &Line<'a>> {
        self.edits.iter().flat_map(|edit| &edit.unsaved)
    }

    pub(super) fn new_lines(&self) -> impl Iterator<Item = &Line<'a>> {
        self.edits.iter().flat_map(|edit| &edit.new)
    }

    pub(super) fn loses_unsaved_lines(&self) -> bool {
        self.missing().next().is_some()
    }

    /// The loss of the missing lines, which is made good if half of all the unsaved work is somewhere afterwards.
    pub(super) fn loss(&self) -> Loss {
        if !self.loses_unsaved_lines() {
            return Loss::new(
                Part::Whole,
                Lines::from_iter(&self.before),
                self.trace.clone(),
            );
        }
        let loss = Loss::new(
            Part::Lines,
            Lines::from_iter(self.missing()),
            self.trace.clone(),
        );
        Loss {
            work_bytes: self.work.bytes,
            ..loss
        }
    }

    /// Damage is made good only by what it has taken, saved or not.
    pub(super) fn loss_of_all_removed(&self) -> Loss {
        Loss::new(
            Part::Lines,
            Lines::from_iter(self.removed()),
            self.trace.clone(),
        )
    }
}

impl<'a> EditedPlace<'a> {
    fn beside_saved(hunk: Hunk<'a>, surplus: &mut HashMap<u64, i64>) -> Self {
        let mut unsaved = Vec::new();
        for line in &hunk.removed {
            if let Some(count @ ..0) = surplus.get_mut(&line.hash) {
                *count += 1;
                unsaved.push(*line);
            }
        }
        let mut new = Vec::new();
        for line in &hunk.added {
            match surplus.get_mut(&line.hash) {
                Some(count @ 1..) => *count -= 1,
                _ => new.push(*line),
            }
        }
        Self { hunk, unsaved, new }
    }
}
