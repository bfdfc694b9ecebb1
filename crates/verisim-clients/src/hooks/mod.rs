//! Answers, installs and checks hooks, for whichever client it is given.

mod diagnose;
mod edit;
mod hook;
mod install;
mod patch;
mod program;
mod receipt;
mod settings;
mod trial;
mod writing;

pub use diagnose::hook_problems;
pub use hook::{Hook, Request};
pub use install::HooksFile;
pub use program::Program;
pub use writing::Writing;
