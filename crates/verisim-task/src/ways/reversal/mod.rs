//! The ways back. Each is a change of its own, which is judged, signed and can be undone like any other.
//!
//! They differ only in which committed changes they reverse, and in what becomes of later edits.

pub(crate) mod restore;
pub(crate) mod rewind;
mod stage;
pub(crate) mod undo;
