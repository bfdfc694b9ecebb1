//! Judges what an agent client is about to do with file tools of its own, which no stage can hold.

mod reads;
mod writes;

use std::path::{Component, Path, PathBuf};

use crate::settle::follow_links;
use crate::{Error, ErrorKind, Workspace};

/// What an agent client is about to do itself, to be given to [`Workspace::permit`].
/// Relative paths start where commands do.
#[derive(Clone, Debug)]
#[must_use]
pub struct FileAccess(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Read(PathBuf),
    Search {
        directory: PathBuf,
        names: Option<String>,
    },
    Write(Vec<(PathBuf, Option<Vec<u8>>)>),
}

impl FileAccess {
    /// It will show the agent this file.
    pub fn read(path: impl Into<PathBuf>) -> Self {
        Self(Kind::Read(path.into()))
    }

    /// It will show lines of the files below `directory` that git does not ignore, or that the glob `names` matches.
    pub fn search(directory: impl Into<PathBuf>, names: Option<&str>) -> Self {
        Self(Kind::Search {
            directory: directory.into(),
            names: names.map(Into::into),
        })
    }

    /// It will give each file this content, or with `None` delete it.
    pub fn write(files: impl IntoIterator<Item = (impl Into<PathBuf>, Option<Vec<u8>>)>) -> Self {
        Self(Kind::Write(
            files
                .into_iter()
                .map(|(path, content)| (path.into(), content))
                .collect(),
        ))
    }
}

impl Workspace {
    /// Judges `access` by the same policy as commands, and records it. The caller may go on only if the
    /// outcome's status is [`Status::Permitted`](crate::Status::Permitted). Prefer [`Workspace::run`], where
    /// the kernel enforces what is judged.
    ///
    /// A permitted write becomes a change that can be undone once it is found in the tree. One that is held
    /// is kept, and a person's approval commits it.
    ///
    /// # Errors
    /// If a path is no regular file, or Verisim could not do its job.
    pub fn permit(&self, access: FileAccess) -> Result<crate::Outcome, Error> {
        self.policies.check_workspace()?;
        self.recover()?;
        let outcome = match access.0 {
            Kind::Read(path) => self.permit_reading(&self.resolve(&path)?, None),
            Kind::Search { directory, names } => {
                self.permit_reading(&self.resolve(&directory)?, Some(names.as_deref()))
            }
            Kind::Write(files) => {
                let files = files
                    .into_iter()
                    .map(|(path, content)| Ok((self.resolve(&path)?, content)));
                self.permit_writing(&files.collect::<Result<_, Error>>()?)
            }
        };
        self.offer(outcome?)
    }

    /// Where `path` leads. Some clients drop `..` before they follow links and some after, so both must agree.
    fn resolve(&self, path: &Path) -> Result<PathBuf, Error> {
        let (mut early, mut late) = (PathBuf::new(), PathBuf::new());
        for part in self.start.join(path).components() {
            if part == Component::ParentDir {
                late = follow_links(&late);
                _ = (early.pop(), late.pop());
            } else {
                early.push(part);
                late.push(part);
            }
        }
        let (early, late) = (follow_links(&early), follow_links(&late));
        if early != late || late.is_symlink() {
            let problem =
                format!("{path:?} has `..` after a link, or a loop of links; give the real path");
            return Err(Error::new(ErrorKind::Input, problem));
        }
        Ok(late)
    }
}
