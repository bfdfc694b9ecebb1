//! Reads Jujutsu repositories without running `jj`, whose settings could run programs.
//!
//! Jujutsu keeps its commits in a git repository, with a ref on each, so the rules for git cover their content. What
//! it adds is the log of operations, which says where each commit belongs and by which any step can be undone.

pub(crate) mod config;
mod losses;
mod operations;
mod protobuf;
mod workspace;

pub(crate) use losses::first_loss;
pub(crate) use workspace::Workspace;
