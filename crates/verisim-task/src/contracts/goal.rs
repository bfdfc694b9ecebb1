//! Finds the goal, and pins it before any work begins.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use verisim_contracts::{Context, Contract, Goal, Outcome, Work};
use verisim_gate::{Digest, path_text};
use verisim_stage::Hasher;

use crate::{Error, ErrorKind, Workspace};

/// What the embedder has said of the goal.
#[derive(Clone, Default)]
pub(crate) struct GoalSource {
    pub(crate) file: Option<PathBuf>,
    pub(crate) contracts: Vec<Arc<dyn Contract>>,
}

pub(super) struct Pinned {
    pub(super) goal: Goal,
    /// Of the file, followed by the names of the embedder's contracts.
    pub(super) digest: Digest,
}

struct Shared(Arc<dyn Contract>);

impl Workspace {
    pub(super) fn pin_goal(&self) -> Result<Pinned, Error> {
        let own = Goal::FILES
            .iter()
            .map(|name| self.root().join(name))
            .find(|path| path.symlink_metadata().is_ok());
        let Some(path) = self.goal.file.clone().or(own) else {
            if !self.goal.contracts.is_empty() {
                return Ok(self.complete(Goal::new(""), &[]));
            }
            let misnamed = self.root().join(Goal::FILES[0]).with_extension("yml");
            let problem = match misnamed.exists() {
                true => format!("{misnamed:?} would be ignored; rename it to goal.yaml"),
                false => {
                    format!(
                        "there is no {} in {:?}; `verisim init` writes one",
                        Goal::FILES[0],
                        self.root()
                    )
                }
            };
            return Err(Error::new(ErrorKind::Goal, problem));
        };
        let bytes = read(&path).map_err(|error| {
            let problem =
                format!("cannot read the goal {path:?}: {error}; check its path and permissions");
            Error::new(ErrorKind::Goal, problem)
        })?;
        self.parse_goal(&bytes, &path_text(&path))
    }

    pub(super) fn parse_goal(&self, bytes: &[u8], source: &str) -> Result<Pinned, Error> {
        let goal = Goal::parse(bytes)
            .map_err(|error| Error::new(ErrorKind::Goal, format!("{source}, {error}")))?;
        Ok(self.complete(goal, bytes))
    }

    fn complete(&self, mut goal: Goal, bytes: &[u8]) -> Pinned {
        let mut hasher = Hasher::default();
        hasher.update(bytes);
        for contract in &self.goal.contracts {
            hasher.update(format!("\0{}", contract.name()).as_bytes());
            goal = goal.with(Shared(contract.clone()));
        }
        Pinned {
            goal,
            digest: hasher.finish(),
        }
    }
}

impl Pinned {
    /// Refuses a goal that no work could meet, or that would guard nothing.
    pub(super) fn check(&self, work: &dyn Work) -> Result<(), Error> {
        let mistakes = self
            .goal
            .mistakes(work)
            .unwrap_or_else(|error| vec![error.to_string()]);
        match mistakes.is_empty() {
            true => Ok(()),
            false => Err(Error::new(
                ErrorKind::Goal,
                format!("the goal cannot be used: {}", mistakes.join("\n")),
            )),
        }
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a FIFO would wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?
        .take(Goal::BYTES_MAX as u64 + 1)
        .read_to_end(&mut bytes)
        .map(|_| bytes)
}

impl Contract for Shared {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn judge(&self, work: &dyn Work, context: &Context) -> io::Result<Outcome> {
        self.0.judge(work, context)
    }
}
