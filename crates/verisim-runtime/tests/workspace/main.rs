//! The library's promises, against the real kernel and real git.

#![allow(clippy::unwrap_used, clippy::panic)]

mod accidents;
mod background;
mod bases;
mod commits;
mod conflicts;
mod contracts;
mod databases;
mod embedding;
mod equivalence;
mod fixture;
mod keeping;
mod lineage;
mod losses;
mod network;
mod ordinary;
mod planners;
mod plans;
mod policies;
mod previews;
mod reading;
mod recordings;
mod repair;
mod repositories;
mod returning;
mod review;
mod secrets;
mod server;
mod spares;
mod tasks;
mod toolbox;
mod toolchains;
mod tools;
mod undo;
mod ways;
