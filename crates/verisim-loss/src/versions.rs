//! What goes into an assessment.

use std::fmt;
use std::path::Path;

use crate::content::Content;
use crate::trace::Trace;

/// The versions of one file of the user's.
#[derive(Clone)]
pub struct Versions<'a> {
    /// The file's name, by which some kinds of content are known.
    pub path: &'a Path,
    /// What the change displaces.
    pub before: &'a dyn Content,
    /// What takes its place, unless it is deleted.
    pub after: Option<&'a dyn Content>,
    /// A version that can be restored afterwards. What it has is not at stake.
    pub saved: Option<&'a dyn Content>,
    /// What the last assessment of this file gave.
    pub trace: Trace,
    /// Where `after` comes from.
    pub arrival: &'a dyn Arrival,
}

/// Where a new version comes from. Content from elsewhere is no edit, however much it resembles the old.
///
/// These are questions because an answer may cost a search. Each is asked only if the assessment turns on it.
pub trait Arrival {
    /// Whether version control had this content before the change, as after a checkout.
    fn is_checked_out(&self) -> bool;

    /// Whether another file gave up this content in the same change, as after `mv`.
    fn is_moved(&self) -> bool;

    /// Whether another file of the user's in the same directory has this content, as after `cp`.
    fn is_copied(&self) -> bool;
}

impl<'a> Versions<'a> {
    /// A file of which nothing is saved, and that is written anew.
    pub fn unsaved(before: &'a dyn Content, after: &'a dyn Content) -> Self {
        Self {
            after: Some(after),
            ..Self::deleted(before)
        }
    }

    /// A file of which nothing is saved, and that is deleted.
    pub fn deleted(before: &'a dyn Content) -> Self {
        Self {
            path: Path::new(""),
            before,
            after: None,
            saved: None,
            trace: Trace::default(),
            arrival: &Written,
        }
    }
}

impl fmt::Debug for Versions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Versions")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}

/// Content that comes from nowhere else.
struct Written;

impl Arrival for Written {
    fn is_checked_out(&self) -> bool {
        false
    }

    fn is_moved(&self) -> bool {
        false
    }

    fn is_copied(&self) -> bool {
        false
    }
}
