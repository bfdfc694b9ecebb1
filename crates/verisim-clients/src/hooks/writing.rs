//! A call of a tool with which the client changes files by itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::edit;
use super::patch::{self, Patch};
use crate::error::Result;
use crate::tool::Change;

/// A write, an edit or a patch that the client is about to make.
#[derive(Debug)]
pub struct Writing<'a>(Kind<'a>);

#[derive(Debug)]
enum Kind<'a> {
    File { path: PathBuf, change: Change<'a> },
    Patch(Patch<'a>),
}

impl<'a> Writing<'a> {
    pub(super) fn file(path: PathBuf, change: Change<'a>) -> Self {
        Self(Kind::File { path, change })
    }

    pub(super) fn patch(patch: Patch<'a>) -> Self {
        Self(Kind::Patch(patch))
    }

    /// A text that starts with `*** Begin Patch`, whose relative paths start in `directory`.
    ///
    /// # Errors
    ///
    /// If it is no such patch.
    pub fn from_patch(text: &'a str, directory: &Path) -> Result<Self> {
        Ok(Self::patch(patch::parse(text, directory)?))
    }

    /// Every path that it may change.
    pub fn paths(&self) -> Vec<PathBuf> {
        match &self.0 {
            Kind::File { path, .. } => vec![path.clone()],
            Kind::Patch(patch) => patch.paths(),
        }
    }

    /// The files whose present text it builds on.
    pub fn sources(&self) -> Vec<&Path> {
        match &self.0 {
            Kind::File {
                change: Change::Content(_),
                ..
            } => Vec::new(),
            Kind::File { path, .. } => vec![path],
            Kind::Patch(patch) => patch.sources(),
        }
    }

    /// What it will leave in each file, or `None` where the file goes. `sources` has the text of each of
    /// [its sources](Self::sources) that exists.
    ///
    /// # Errors
    ///
    /// If it does not fit that text.
    pub fn apply(
        &self,
        mut sources: BTreeMap<PathBuf, String>,
    ) -> Result<BTreeMap<PathBuf, Option<String>>> {
        match &self.0 {
            Kind::File { path, change } => {
                let after = edit::apply(change, sources.remove(path))?;
                Ok(BTreeMap::from([(path.clone(), Some(after))]))
            }
            Kind::Patch(patch) => patch.apply(sources),
        }
    }
}
