//! Decides from a change's real effects whether it may become real. Performs no I/O.

mod finding;
mod verdict;

pub use finding::{Decision, Finding};
pub use verdict::{Approved, Denied, Pending, Verdict};
