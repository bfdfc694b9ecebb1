//! Background processes.
//!
//! While any lives, the task's commands share its sandbox and stage, so they see its ports, sockets, pids
//! and logs as a shell would. Between commands the processes write only to that stage. What they wrote is
//! settled as a change of its own before the next command, and when the task ends.

mod processes;
mod shared;
mod writers;

pub use processes::{Background, Settle, Settlement, Writes};
pub(crate) use writers::Writers;
