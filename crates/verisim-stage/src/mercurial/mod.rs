//! Reads Mercurial repositories without running `hg`, whose settings could run programs.
//!
//! A [`Repository`] says which versions of a file its store has, on one side of a change. [`first_loss`] compares
//! two sides. What cannot be read or understood restores nothing.

pub(crate) mod config;
mod losses;
mod repository;
mod revlog;
mod shelves;
mod store_names;

pub(crate) use losses::first_loss;
pub(crate) use repository::Repository;
