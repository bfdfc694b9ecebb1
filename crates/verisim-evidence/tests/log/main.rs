//! The log as its users see it. One test binary, so that it links once.

mod bundles;
mod checkpoints;
mod common;
mod cross_checks;
mod damage;
mod format_v1;
mod keys;
mod limits;
mod lineage;
mod processes;
mod proofs;
mod queries;
mod tampering;
