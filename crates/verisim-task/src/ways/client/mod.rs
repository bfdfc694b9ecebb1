//! What an agent client is about to do with file tools of its own, which no stage can hold.

mod read;
mod write;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use verisim_exec::follow_links;

use self::read::Extent;
use super::approval;
use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::ledger;
use crate::ledger::permitted::{self, Over};
use crate::outcome::Outcome;

/// What an agent client is about to do itself, to be given to [`Workspace::permit`](crate::Workspace::permit).
/// Relative paths start where commands do.
#[derive(Clone, Debug)]
#[must_use]
pub struct FileAccess(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Read(PathBuf, Extent),
    Write(Vec<(PathBuf, Option<Vec<u8>>)>),
}

impl FileAccess {
    /// It will show the agent this file.
    pub fn read(path: impl Into<PathBuf>) -> Self {
        Self(Kind::Read(path.into(), Extent::File))
    }

    /// As [`FileAccess::read`], as a part of an edit. The [write](FileAccess::write) counts as the step.
    pub fn read_to_edit(path: impl Into<PathBuf>) -> Self {
        Self(Kind::Read(path.into(), Extent::AroundEdit))
    }

    /// It will show lines of the files below `directory` that git does not ignore, or that the glob `names` matches.
    pub fn search(directory: impl Into<PathBuf>, names: Option<&str>) -> Self {
        Self(Kind::Read(
            directory.into(),
            Extent::Search(names.map(Into::into)),
        ))
    }

    /// It will give each file this content, or with `None` delete it.
    pub fn write(files: impl IntoIterator<Item = (impl Into<PathBuf>, Option<Vec<u8>>)>) -> Self {
        let files = files
            .into_iter()
            .map(|(path, content)| (path.into(), content));
        Self(Kind::Write(files.collect()))
    }
}

pub(crate) fn permit(context: &Context, access: FileAccess) -> Result<Outcome, Error> {
    // The client holds its own tools to its rules, and its search passes over what they deny.
    let mut for_tools = context.clone();
    for_tools.runner.policy = context.policy().without_denials().into();
    let context = &for_tools;

    let outcome = match access.0 {
        Kind::Read(path, extent) => read::permit(context, &resolve(context, &path)?, &extent)?,
        Kind::Write(files) => {
            let mut resolved = BTreeMap::new();
            for (path, content) in files {
                resolved.insert(resolve(context, &path)?, content);
            }
            write::permit(context, &resolved)?
        }
    };
    approval::offer(context, outcome)
}

/// Takes whatever is at `paths` now for the writes that were permitted.
pub(crate) fn confirm(context: &Context, paths: &[PathBuf]) -> Result<(), Error> {
    let paths: Vec<PathBuf> = paths
        .iter()
        .map(|path| resolve(context, path))
        .collect::<Result<_, _>>()?;
    let lock = ledger::lock(context)?;
    permitted::close(&lock, &paths, Over::Confirmed)
}

/// Where `path` leads. Some clients drop `..` before they follow links and some after, so both must agree.
fn resolve(context: &Context, path: &Path) -> Result<PathBuf, Error> {
    let whole = context.runner.start.join(path);
    let mut links_first = PathBuf::new();
    for part in whole.components() {
        if part == Component::ParentDir {
            links_first = follow_links(&links_first);
            links_first.pop();
        } else {
            links_first.push(part);
        }
    }
    let real = follow_links(&links_first);
    if real != follow_links(&verisim_gate::normalised(&whole)) || real.is_symlink() {
        let problem =
            format!("{path:?} has `..` after a link, or a loop of links; give the real path");
        return Err(Error::new(ErrorKind::Input, problem));
    }
    Ok(real)
}
