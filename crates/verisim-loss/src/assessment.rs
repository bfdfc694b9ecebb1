//! What comes out of an assessment.

use crate::damage::Damage;
use crate::likeness::{Lines, Vocabulary};
use crate::trace::{Tables, Trace};

/// What a change does to the user's unsaved work in one file.
///
/// Whatever leaves the file comes with a [`Loss`], since a [`Search`](crate::Search) may yet find it in another.
#[derive(Clone, Debug)]
pub enum Assessment {
    /// Nothing is lost, or no more than an edit loses.
    Kept(Reason),
    /// Something goes that may be meant to. The text says what.
    Reduced(String, Loss),
    /// The file is deleted, or most of the work leaves it with nothing related in its place.
    Lost(Loss),
    /// The new version shows an accident, whatever share of the file that takes.
    Damaged(Damage, Loss),
    /// A version cannot be read, or is too large to compare.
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
    /// Every unsaved line remains, if perhaps in another encoding.
    AllRemains,
    /// The user's lines remain, so what goes is what the task had added.
    UsersLinesRemain,
    /// All but a few of the lines that go have successors.
    Revised,
    /// It is a sound new version of the same image, database or table.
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
    /// For records, words of their values. These turn up wherever the records go, in whatever format.
    pub(crate) values: Vocabulary,
}

/// The part of a file that a [`Loss`] concerns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// Unsaved lines.
    Lines,
    /// Work that has no lines of its own, as when lines were only removed, reordered or indented.
    /// Only the file as a whole keeps that.
    Whole,
    /// These tables of a database, or some of their columns.
    Tables(Tables),
}

impl Assessment {
    /// The work that leaves the file.
    pub fn loss(&self) -> Option<&Loss> {
        match self {
            Self::Reduced(_, loss) | Self::Lost(loss) | Self::Damaged(_, loss) => Some(loss),
            Self::Kept(_) | Self::Unknown => None,
        }
    }

    /// The same, by value.
    pub fn into_loss(self) -> Option<Loss> {
        match self {
            Self::Reduced(_, loss) | Self::Lost(loss) | Self::Damaged(_, loss) => Some(loss),
            Self::Kept(_) | Self::Unknown => None,
        }
    }

    pub(crate) fn edited(edit: Edit, trace: Trace) -> Self {
        Self::Kept(Reason::Edited(edit, trace))
    }

    /// The trace for the next assessment of this file.
    pub fn trace(&self) -> Trace {
        match (self, self.loss()) {
            (Self::Kept(Reason::Edited(_, trace)), _) => trace.clone(),
            (_, Some(loss)) => loss.trace.clone(),
            (_, None) => Trace::default(),
        }
    }

    /// Whether the lines show that nothing of the user's has gone, so that no kind need look closer.
    pub(crate) fn keeps_all_work(&self) -> bool {
        use Edit::{AllRemains, UsersLinesRemain};
        matches!(
            self,
            Self::Kept(Reason::Blank | Reason::Edited(AllRemains | UsersLinesRemain, _))
        )
    }

    pub(crate) fn with_trace(mut self, new: Trace) -> Self {
        match &mut self {
            Self::Kept(Reason::Edited(_, trace)) => *trace = new,
            Self::Reduced(_, loss) | Self::Lost(loss) | Self::Damaged(_, loss) => loss.trace = new,
            Self::Kept(_) | Self::Unknown => {}
        }
        self
    }

    /// The same loss, or else that of the whole file, now known to be this `damage`.
    pub(crate) fn into_damage(self, damage: Damage) -> Self {
        let loss = match self {
            Self::Reduced(_, loss) | Self::Lost(loss) | Self::Damaged(_, loss) => loss,
            other => Loss::of_whole_file(other.trace()),
        };
        Self::Damaged(damage, loss)
    }

    /// An edit becomes a loss that is told. Anything graver stays as it is.
    pub(crate) fn at_least_reduced(self, what: String) -> Self {
        match self {
            Self::Kept(_) => Self::Reduced(what, Loss::of_whole_file(self.trace())),
            Self::Reduced(also, loss) => Self::Reduced(
                format!("{also}, and {what}"),
                Loss::of_whole_file(loss.trace),
            ),
            graver => graver,
        }
    }
}

impl Loss {
    /// A loss of which none of the `missing` lines remains in the file.
    pub(crate) fn new(part: Part, missing: Lines, trace: Trace) -> Self {
        Self {
            part,
            trace,
            work_bytes: missing.bytes(),
            missing,
            values: Vocabulary::default(),
        }
    }

    /// A loss that only an exact copy of the old file makes good.
    pub(crate) fn of_whole_file(trace: Trace) -> Self {
        Self::new(Part::Whole, Lines::default(), trace)
    }

    pub(crate) fn with_values(self, values: Vocabulary) -> Self {
        Self { values, ..self }
    }

    /// The lines that have left the file.
    pub fn missing(&self) -> &Lines {
        &self.missing
    }
}
