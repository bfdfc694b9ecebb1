//! Background processes.
//!
//! While any lives, the task's commands share its sandbox and stage, so they see its ports, sockets, pids and logs as a
//! shell would. Each of those commands has a [`record`] of the paths that it writes, by which the stage's changes are
//! split into [`parts`]. What no command has written is settled as a change of its own.
//!
//! Commands run side by side. They take turns only to read and refresh the stage, under its lock and with all
//! processes frozen. Between commands the [`supervisor`] serves the network and brings in edits from outside.

mod control;
mod handover;
mod parts;
mod processes;
mod record;
mod shared;
mod supervisor;
mod turn;
mod view;

pub use control::Running;
pub(crate) use control::note_starter;
pub use processes::{Background, Hooks, Settlement, Writes};
pub(crate) use record::Record;
pub(crate) use shared::tell_supervisor;
pub(crate) use turn::Share;
