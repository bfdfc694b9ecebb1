//! Refs and reflogs, in either of git's formats.
//!
//! They are read here, and not by gitoxide, because the new side of a change is not one directory.

mod files;
mod records;
mod reftable;

use std::path::{Path, PathBuf};

use gix_hash::ObjectId;

pub(super) use self::records::{LogEntry, Records, Value, id_from_hex};
use super::location::Location;
use crate::view::Outlook;

const SYMBOLIC_DEPTH_MAX: usize = 5;

pub(super) struct Refs<'a> {
    pub(super) view: Outlook<'a>,
    pub(super) location: Location,
    format: Format,
}

enum Format {
    Files,
    Reftable,
    /// That of a later git.
    Unknown,
}

impl<'a> Refs<'a> {
    /// `format` is the value of `extensions.refStorage`.
    pub(super) fn new(view: Outlook<'a>, location: Location, format: Option<&str>) -> Self {
        let format = match format {
            None | Some("files") => Format::Files,
            Some("reftable") => Format::Reftable,
            Some(_) => Format::Unknown,
        };
        Self {
            view,
            location,
            format,
        }
    }

    /// What a ref of this work tree's own, such as `HEAD`, leads to.
    pub(super) fn resolve(&self, name: &str) -> Option<ObjectId> {
        let mut value = self.find(&self.location.own, name)?;
        for _ in 0..SYMBOLIC_DEPTH_MAX {
            match value {
                Value::Id(id) => return Some(id),
                Value::Symbolic(target) if is_ref_name(&target) => {
                    value = self.find(&self.location.common, &target)?;
                }
                Value::Symbolic(_) => return None,
            }
        }
        None
    }

    pub(super) fn current_branch(&self) -> Option<String> {
        let Value::Symbolic(name) = self.find(&self.location.own, "HEAD")? else {
            return None;
        };
        Some(name.strip_prefix("refs/heads/")?.into())
    }

    pub(super) fn find(&self, directory: &Path, name: &str) -> Option<Value> {
        match self.format {
            Format::Files => files::find(self.view, directory, name),
            Format::Reftable => reftable::find(self.view, directory, name),
            Format::Unknown => None,
        }
    }

    /// `None` if they cannot be read.
    pub(super) fn records(&self, directory: &Path) -> Option<Records> {
        match self.format {
            Format::Files => Some(files::read_all(self.view, directory)),
            Format::Reftable => reftable::read_all(self.view, directory),
            Format::Unknown => None,
        }
    }

    /// The git directory of each work tree, the main one first.
    pub(super) fn directories(&self) -> Vec<PathBuf> {
        let common = &self.location.common;
        let mut directories = vec![common.clone()];
        directories.extend(self.view.list(&common.join("worktrees")));
        directories
    }
}

/// Whether git would accept `text` as the file `HEAD`.
pub(crate) fn is_head(text: &[u8]) -> bool {
    match files::parse_value(text) {
        Some(Value::Id(_)) => true,
        Some(Value::Symbolic(name)) => is_ref_name(&name),
        None => false,
    }
}

fn is_ref_name(name: &str) -> bool {
    name.starts_with("refs/") && !name.contains("..")
}
