//! The loss rule as tables, with no sandbox.

#![allow(clippy::unwrap_used, clippy::panic)]

mod credentials;
mod gzip;
mod notebooks;
mod revisions;
mod search;
mod sqlite;
mod support;
mod text;
