//! Turns what the library returns into text for a person. Nothing here knows a command or its arguments.

pub(crate) mod arrangement;
pub(crate) mod change;
pub(crate) mod contracts;
pub(crate) mod diff;
pub(crate) mod history;
pub(crate) mod outcome;
pub(crate) mod overview;
mod pager;
pub(crate) mod plans;
pub(crate) mod scores;
pub(crate) mod terminal;
