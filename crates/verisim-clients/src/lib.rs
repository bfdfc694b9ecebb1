//! What Verisim knows of each agent client: its hooks, its settings, and what it needs on a stage.
//!
//! Each client is one module in `clients/`, which implements the trait in `client.rs`. Those modules only describe.
//! The code in `hooks/` acts on the descriptions and is the same for every client. Nothing here judges an action.
//!
//! ```
//! use verisim_clients::KnownClient;
//!
//! let client = KnownClient::named("claude").unwrap();
//! assert!(client.profile().hosts.contains(&"api.anthropic.com:443"));
//! ```

// Without the feature, only the profiles are asked for.
#![cfg_attr(not(feature = "hooks"), allow(dead_code, unreachable_pub))]

mod client;
mod clients;
mod command_line;
mod error;
mod event;
#[cfg(feature = "hooks")]
mod hooks;
mod installed;
mod named_files;
mod paths;
mod profile;
mod rules;
mod tool;

pub use client::Prompts;
pub use clients::KnownClient;
pub use error::Error;
#[cfg(feature = "hooks")]
pub use hooks::{Hook, HooksFile, Program, Request, Writing, hook_problems};
pub use profile::Profile;
#[cfg(feature = "hooks")]
pub use tool::{Reading, ShellCall};
#[cfg(feature = "hooks")]
pub use verisim_gate::ClientRules;
#[cfg(feature = "hooks")]
pub use verisim_shell::quote;
