//! The signs of an accident, and the words in which each is told.
//!
//! The words give places, counts and names, and never content: a finding is logged, and content may be secret.

use std::fmt;

/// What was damaged, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Damage {
    /// The text breaks off in mid-line, or with brackets open.
    Cut {
        /// Where the new version ends.
        at: Place,
        /// How many lines of the old version's end are gone.
        lines: usize,
    },
    /// The file is only the start of what it was.
    Truncated {
        /// What is left.
        bytes: u64,
        /// What it had.
        of: u64,
    },
    /// A note stands where content stood.
    Elided {
        /// Where the note is in the new version.
        at: Place,
        /// How many lines it stands for, blank ones aside.
        lines: usize,
        /// How many functions those had.
        functions: usize,
        /// How many functions the file had.
        functions_in_file: usize,
    },
    /// The same note stands in many places where content stood.
    Stubbed {
        /// Where the first is in the new version.
        at: Place,
        /// How many lines they stand for.
        lines: usize,
        /// How many notes there are.
        places: usize,
    },
    /// The text was written back as a reader showed it, or as it was escaped on the way.
    Mangled {
        /// What has happened to it.
        how: &'static str,
        /// Where that starts in the new version.
        at: Place,
    },
    /// An older version takes the place of the unsaved work.
    Reverted,
    /// Letters outside ASCII were read or written in the wrong encoding.
    Garbled {
        /// The first such place in the new version.
        at: Place,
        /// What they have become.
        into: Garbling,
    },
    /// The same, in the rows of a database.
    TableGarbled {
        /// The name of their table.
        table: String,
        /// What they have become.
        into: Garbling,
    },
    /// A binary file was treated as text.
    EditedAsText,
    /// A file of this format was sound, and no longer is.
    Unreadable(&'static str),
    /// Most of a document or a table is gone.
    Emptied {
        /// What is counted, such as `words`.
        what: &'static str,
        /// How many are left.
        left: u64,
        /// How many it had.
        of: u64,
    },
    /// A column goes with its values.
    ColumnDropped {
        /// Its name, after that of its table.
        column: String,
        /// How many rows had a value there.
        values: u64,
    },
    /// Every row, or nearly, gets the same value in a column, or none.
    ColumnFlattened {
        /// Its name, after that of its table.
        column: String,
        /// How many rows had another value there.
        values: u64,
    },
}

/// A place in a file, such as line 12.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// What is counted.
    pub unit: &'static str,
    /// The first is 1.
    pub number: usize,
}

/// What garbled letters have become.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Garbling {
    /// U+FFFD.
    ReplacementCharacters,
    /// `?`.
    QuestionMarks,
    /// The letters that their bytes are in another encoding.
    Mojibake,
    /// They were left out.
    Nothing,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cut { at, lines: 0 } => write!(f, "it breaks off in {at}"),
            Self::Cut { at, lines } => {
                write!(
                    f,
                    "it breaks off in {at}, without its last {}",
                    counted(*lines, "line")
                )
            }
            Self::Truncated { bytes, of } => write!(f, "it breaks off after {bytes} of {of} bytes"),
            Self::Elided {
                at,
                lines,
                functions: 0,
                ..
            } => {
                write!(f, "{} became one comment, in {at}", counted(*lines, "line"))
            }
            Self::Elided {
                at,
                lines,
                functions,
                functions_in_file,
            } => write!(
                f,
                "{functions} of {functions_in_file} functions, {lines} lines, became one comment, in {at}"
            ),
            Self::Stubbed { at, lines, places } => write!(
                f,
                "{lines} lines in {places} places became the same comment, first in {at}"
            ),
            Self::Mangled { how, at } => write!(f, "{how}, from {at} on"),
            Self::TableGarbled { table, into } => {
                write!(f, "letters outside ASCII {into}, in the table {table:.60}")
            }
            Self::Reverted => f.write_str("an older version takes the place of the unsaved work"),
            Self::Garbled { at, into } => write!(f, "letters outside ASCII {into}, first in {at}"),
            Self::EditedAsText => f.write_str("it is a binary file, and was edited as text"),
            Self::Unreadable(format) => write!(f, "it is no longer a sound {format}"),
            Self::Emptied { what, left, of } => write!(f, "{left} of {of} {what} are left"),
            Self::ColumnDropped { column, values } => {
                write!(f, "the column {column} goes with its {values} values")
            }
            Self::ColumnFlattened { column, values } => {
                write!(
                    f,
                    "the column {column} is flattened to one value, and loses {values} values"
                )
            }
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.unit, self.number)
    }
}

impl fmt::Display for Garbling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ReplacementCharacters => "became U+FFFD",
            Self::QuestionMarks => "became question marks",
            Self::Mojibake => "were read in the wrong encoding",
            Self::Nothing => "were left out",
        })
    }
}

/// "1 line" or "2 lines".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}
