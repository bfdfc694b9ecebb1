//! What comes out of an assessment.

use crate::likeness::Lines;
use crate::trace::{Tables, Trace};

/// What a change does to the user's unsaved work in one file.
#[derive(Clone, Debug)]
pub enum Assessment {
    /// Nothing is lost, or no more than an edit loses.
    Kept(Reason),
    /// A part of the work leaves the file, and nothing takes its place. That may be meant.
    /// The text says what has gone.
    Reduced(String, Loss),
    /// Most of the work leaves the file. A [`Search`](crate::Search) may yet find it in another.
    Lost(Loss),
    /// A version cannot be read.
    Unknown,
}

/// Why nothing is lost.
#[derive(Clone, Debug)]
pub enum Reason {
    /// The old version differs from the saved one only in blank lines, line endings and trailing white space.
    Saved,
    /// The old version has only white space.
    Blank,
    /// The change is an ordinary edit. The trace is for the next assessment of this file.
    Edited(Edit, Trace),
}

/// The evidence that a change is an edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Every unsaved line remains.
    AllRemains,
    /// The user's lines remain, so what goes is what the task had added.
    UsersLinesRemain,
    /// Only white space changes.
    Respaced,
    /// Half of the unsaved lines remain, or of their runs of three words.
    HalfRemains,
    /// The same words remain in another order.
    Reordered,
    /// The lines that go have successors.
    Rewritten,
    /// It is a later state of the same database.
    Updated,
}

/// Unsaved work that leaves a file.
#[derive(Clone, Debug)]
pub struct Loss {
    /// What kind of work it is.
    pub part: Part,
    /// The user's content, of which this is a part.
    pub trace: Trace,
    /// The lines to look for in other files.
    pub(crate) missing: Lines,
    /// The size of the work, of which half must survive.
    pub(crate) work_bytes: u64,
}

/// The part of a file that a [`Loss`] concerns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// Unsaved lines.
    Lines,
    /// Work that has no lines of its own, as when lines were only removed, reordered or indented.
    /// Only the file as a whole keeps that.
    Whole,
    /// These tables of a database.
    Tables(Tables),
}

impl Loss {
    /// A loss of which none of the `missing` lines remains in the file.
    pub(crate) fn new(part: Part, missing: Lines, trace: Trace) -> Self {
        Self {
            part,
            trace,
            work_bytes: missing.bytes(),
            missing,
        }
    }

    /// The lines that have left the file.
    pub fn missing(&self) -> &Lines {
        &self.missing
    }
}
