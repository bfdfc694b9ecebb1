//! The `verisim` binary, as people and scripts meet it.

#![allow(clippy::unwrap_used, clippy::panic)]

mod audit;
mod client_history;
mod client_rules;
mod clients;
mod contracts;
mod crashes;
mod evidence;
mod hooks;
mod hosts;
mod installs;
mod keeping;
mod listeners;
mod logging;
mod manual;
mod mcp;
mod model;
mod overview;
mod plans;
mod releases;
mod review;
mod session;
mod soak;
mod stops;
mod streams;
mod terminal;
mod transcripts;
mod world;
