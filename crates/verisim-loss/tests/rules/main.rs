//! The loss rule as tables, with no sandbox.

#![allow(clippy::unwrap_used, clippy::panic)]

mod archives;
mod artefacts;
mod binary;
mod credentials;
mod cuts;
mod encodings;
mod notebooks;
mod office;
mod placeholders;
mod records;
mod revisions;
mod search;
mod sqlite;
mod support;
mod text;
