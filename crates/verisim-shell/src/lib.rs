//! The world of bash steps on a file tree, and the locator that proves a step harmless without running it.
//!
//! A [`Step`] is parsed bash. A [`State`] is a lazily read [`Tree`] with changes laid over it, a working
//! directory and exported variables. A [`Grammar`] names the dangerous paths; it yields the [`Analysis`] of
//! one step and the [`ShellLocator`] for a sequence. Nothing here runs a command or reads a file's content.
//!
//! This is the only crate that reads bash. Others ask it about a script: [`here_document_bodies`],
//! [`may_change_shell`], [`written_commands`] and their like. All of it fits a thread's stack of 2 MiB.
//!
//! ```
//! use std::sync::Arc;
//! use verisim_shell::{Grammar, MemoryTree, State, Step};
//!
//! let tree = MemoryTree::new().program("/usr/bin/sort").file("/work/names.txt");
//! let state = State::new(Arc::new(tree), "/work", [("PATH", "/usr/bin")]);
//! let grammar = Grammar::new();
//!
//! assert!(grammar.analyze(&state, &Step::parse("sort -u *.txt")?).is_cleared());
//! assert!(!grammar.analyze(&state, &Step::parse("sort -uo names.txt *.txt")?).is_cleared());
//! # Ok::<(), verisim_shell::SyntaxError>(())
//! ```

mod analysis;
mod builtins;
mod command;
mod delta;
mod grammar;
mod here_documents;
mod programs;
#[cfg(unix)]
mod real;
mod residue;
mod shell_changes;
mod spellings;
mod state;
mod step;
mod syntax;
mod text;
mod ties;
mod tree;
mod walk;

pub use analysis::{Analysis, Obstacle};
pub use command::{Command, Join, Redirection, RedirectionKind, Word};
pub use delta::{Delta, Effect, EffectKind};
pub use grammar::{Grammar, ShellLocator};
pub use here_documents::here_document_bodies;
#[cfg(unix)]
pub use real::RealTree;
pub use residue::Residue;
pub use shell_changes::{may_change_shell, may_set_trap, starts_job};
pub use spellings::{command_texts, may_change_directory, plain_commands, possible_commands};
pub use state::{Fact, Shell, State};
pub use step::Step;
pub use syntax::{NESTING_MAX, SCRIPT_BYTES_MAX, SyntaxError, WrittenCommand};
pub use text::{accepts_another_line, quote, written_commands};
pub use ties::Ties;
pub use tree::{FileType, MemoryTree, Node, Tree};
