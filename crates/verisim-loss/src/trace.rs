//! What is remembered of the user's content from one change to the next.

use std::collections::BTreeMap;

/// The tables of a database by name, each with its number of rows.
pub type Tables = BTreeMap<String, u64>;

/// The user's content in a file, as a task first met it. It tells that content from what the task has added
/// since, and lets successive cuts add up. It is empty for a file that the task has not changed yet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// A [sample](crate::Lines::sample) of the user's unsaved lines.
    pub sample: Vec<u32>,
    /// For a database, the user's tables. `None` stands for all of them.
    pub tables: Option<Tables>,
    /// The columns that the task has added to the user's tables, each after the name of its table.
    pub own_columns: Vec<String>,
}
