//! The ways in. Each asks for something, and produces it; [`path`](crate::path) does the rest.

pub(crate) mod approval;
pub(crate) mod background;
pub(crate) mod client;
pub(crate) mod command;
pub(crate) mod fork;
pub(crate) mod plan;
pub(crate) mod promotion;
pub(crate) mod recording;
pub(crate) mod reversal;
mod staging;
mod tool;
