//! Judges real changes to real directories, with checks that really run.
#![allow(clippy::unwrap_used, clippy::panic)]

mod checks;
mod folders;
mod goal_file;
mod material;
mod paths;
mod reports;
mod runner;
mod starters;
