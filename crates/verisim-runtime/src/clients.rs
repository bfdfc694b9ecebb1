//! The hooks of agent clients: read an event and answer it, or add the hooks to a client's settings.
//!
//! The `verisim` program joins these to a [`Workspace`](crate::Workspace).

pub use verisim_clients::{
    ClientRules, Error, Hook, HooksFile, KnownClient, Program, Prompts, Reading, Request,
    ShellCall, Writing, hook_problems, quote,
};
