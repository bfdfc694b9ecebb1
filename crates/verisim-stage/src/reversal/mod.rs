//! Makes the change that takes committed ones back: for an undo, a rewind or a restore.
//!
//! A [`Reversal`] sums the changes up from their manifests alone. [`plan`] compares that with the real tree, and
//! [`write`] fetches and checks the content. The result is an ordinary change, which needs nothing of the others.

mod directories;
mod merge;
mod plan;
mod steps;
mod write;

pub use plan::LaterEdits;
pub use steps::Reversal;
pub use write::Planned;
