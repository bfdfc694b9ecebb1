//! Runs commands on a stage, and says what they did. It judges and commits nothing.
//!
//! A [`Runner`] holds what every command of a workspace needs. A [`Stage`] is a sandbox together with the
//! directory that receives its writes, and [`perform`] carries a [`Job`] out on one. A [`TaskStage`] is the
//! stage for a task's next command: that of its [`Background`] processes if it has any, or else a new one.

mod abandoned;
mod background;
mod denied;
mod error;
mod file_action;
mod fork_stage;
mod hidden;
mod home;
mod job;
mod layout;
mod network;
mod obstacles;
mod output;
mod ownership;
mod paths;
mod perform;
mod private;
mod reading;
mod runner;
mod scratch;
mod search;
mod shell;
mod spares;
mod stage;
mod tap;
mod task_stage;

pub use abandoned::Abandoned;
pub use background::{Background, Hooks, Running, Settlement, Writes};
pub use error::{CallerError, Error};
pub use file_action::FileError;
pub use fork_stage::ForkStage;
pub use hidden::Hidden;
pub use home::open_programs;
pub use job::{Input, Job, Options, Output, Work};
pub use layout::{Enforced, Layout};
pub use network::{
    Caller, ContactLog, Exposure, Granted, Level, Reads, Visibility, count_reads, follow_secrets,
    has_secret, known_secrets, refused_push, secret_files, secrets,
};
pub use paths::{follow_links, follow_links_above, real_directory};
pub use perform::{Ran, perform};
pub use runner::Runner;
pub use scratch::Scratch;
pub use shell::{Parting, Session, ShellState, Start, Variables};
pub use stage::{Sealed, Stage, too_large};
pub use tap::Tap;
pub use task_stage::{Scope, TaskStage};
