//! What a shell starts with, and what it leaves to the next one.

mod session;
mod start;
mod state;

pub use session::{Parting, Session};
pub use start::{Start, Variables};
pub(crate) use state::Recorder;
pub use state::ShellState;
