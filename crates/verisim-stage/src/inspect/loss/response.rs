//! What is done about work that has left its file and turns up nowhere.

use std::path::Path;

use verisim_gate::Concern;
use verisim_loss::{Assessment, Part};

use crate::inspect::notes::Notes;

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Response {
    /// The file, or most of its work, is gone.
    Hold,
    /// The user's rows in these tables are gone.
    HoldTables(Vec<String>),
    /// The file is damaged, as described.
    HoldDamage(String),
    /// The change commits, and the user is told that this has gone.
    Tell(String),
}

impl Response {
    /// `None` for an edit.
    pub(super) fn to(assessment: &Assessment) -> Option<Self> {
        Some(match assessment {
            Assessment::Kept(_) => return None,
            Assessment::Reduced(what, _) => Self::Tell(what.clone()),
            Assessment::Damaged(how, _) => Self::HoldDamage(how.to_string()),
            Assessment::Lost(loss) => match &loss.part {
                Part::Tables(tables) => Self::HoldTables(tables.keys().cloned().collect()),
                Part::Lines | Part::Whole => Self::Hold,
            },
            Assessment::Unknown => {
                Self::Tell("it is too large to compare, or cannot be read".into())
            }
        })
    }

    /// Whether the file still has work of the user's afterwards, if the change commits.
    pub(super) fn leaves_work(&self) -> bool {
        *self != Self::Hold
    }

    pub(super) fn note(self, path: &Path, notes: &mut Notes) {
        match self {
            Self::Hold => notes.add_fact(path, Concern::WorkLost),
            Self::HoldTables(names) => {
                for name in names {
                    notes.add_fact(path, Concern::TableLost(name));
                }
            }
            Self::HoldDamage(how) => notes.add_fact(path, Concern::Damaged(how)),
            Self::Tell(what) => notes.tell(path, what),
        }
    }
}
