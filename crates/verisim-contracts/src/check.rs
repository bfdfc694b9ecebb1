//! A command to run on the work, and what came of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Side;
use crate::pattern::Pattern;

/// A bash command, and the state to run it on, from the workspace's root.
///
/// The state is built in this order: [`side`](Self::side), [`left_out`](Self::left_out),
/// [`removed`](Self::removed), [`written`](Self::written), [`laid_in`](Self::laid_in). No step may follow a link.
#[derive(Clone, Debug)]
pub struct Check {
    pub(crate) command: String,
    pub(crate) time_limit: Duration,
    pub(crate) side: Side,
    pub(crate) left_out: BTreeSet<PathBuf>,
    pub(crate) removed: Vec<PathBuf>,
    pub(crate) written: Vec<(PathBuf, Vec<u8>)>,
    pub(crate) laid_in: Vec<(PathBuf, PathBuf)>,
    pub(crate) collected: Vec<Pattern>,
}

impl Check {
    /// The most output that a [`Ran`] keeps.
    pub const OUTPUT_BYTES_MAX: usize = 8 << 10;
    /// The most that is collected, over all files. One byte more is enough to say that they are too large.
    pub const COLLECTED_BYTES_MAX: usize = 64 << 20;

    pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(600);

    /// Replaces the time limit of ten minutes.
    #[must_use]
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Asks for a file that the command writes. One that is there already is removed first.
    #[must_use]
    pub fn collecting(mut self, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        self.collected.push(Pattern::literal(&path));
        self.removed.push(path);
        self
    }

    /// The script for `bash -c`.
    pub fn command(&self) -> &str {
        &self.command
    }

    /// When to kill the command.
    pub fn time_limit(&self) -> Duration {
        self.time_limit
    }

    /// The state to start from.
    pub fn side(&self) -> Side {
        self.side
    }

    /// Changed paths that are put back as they were before. A new directory is here only with all it holds.
    pub fn left_out(&self) -> &BTreeSet<PathBuf> {
        &self.left_out
    }

    /// Files and directories to remove, where they exist.
    pub fn removed(&self) -> &[PathBuf] {
        &self.removed
    }

    /// Files to give another content, such as a source with the tests that it had before.
    pub fn written(&self) -> &[(PathBuf, Vec<u8>)] {
        &self.written
    }

    /// Files and directories to copy, as source and destination. The source is read as it was before the work.
    /// A directory is merged into its destination, parents are made, and whatever is in the way is replaced.
    pub fn laid_in(&self) -> &[(PathBuf, PathBuf)] {
        &self.laid_in
    }

    /// Whether to hand back `path`, a regular file that the command wrote.
    pub fn collects(&self, path: &Path) -> bool {
        self.collected
            .iter()
            .any(|collected| collected.names_report(path))
    }

    /// The files and directories that hold everything that [`Self::collects`] accepts.
    pub fn collected_below(&self) -> impl Iterator<Item = &Path> {
        self.collected.iter().map(Pattern::anchor)
    }
}

/// What came of a [`Check`].
#[derive(Clone, Debug)]
pub struct Ran {
    exit_code: Option<i32>,
    pub(crate) shorter_limit: Option<Duration>,
    pub(crate) lacked_network: bool,
    output: String,
    files: Vec<(PathBuf, Vec<u8>)>,
}

impl Ran {
    /// The command ended. `output` has both streams, and only its tail is kept.
    pub fn exited(exit_code: i32, output: &[u8]) -> Self {
        Self {
            exit_code: Some(exit_code),
            ..Self::timed_out(output)
        }
    }

    /// The command was killed at its time limit.
    pub fn timed_out(output: &[u8]) -> Self {
        let tail = &output[output.len().saturating_sub(Check::OUTPUT_BYTES_MAX)..];
        Self {
            exit_code: None,
            shorter_limit: None,
            lacked_network: false,
            output: String::from_utf8_lossy(tail).into(),
            files: Vec::new(),
        }
    }

    /// Says that the policy allowed the command only this long, which is less than the check asked for.
    #[must_use]
    pub fn limited_to(self, time_limit: Duration) -> Self {
        Self {
            shorter_limit: Some(time_limit),
            ..self
        }
    }

    /// Says that the command asked for a host that it could not reach.
    #[must_use]
    pub fn lacking_network(self) -> Self {
        Self {
            lacked_network: true,
            ..self
        }
    }

    /// Adds a file that the check [collects](Check::collects).
    #[must_use]
    pub fn with_file(mut self, path: impl Into<PathBuf>, content: Vec<u8>) -> Self {
        self.files.push((path.into(), content));
        self
    }

    /// The exit code, or none if the command timed out.
    pub fn exit_code(&self) -> Option<i32> {
        self.exit_code
    }

    /// The collected files.
    pub fn files(&self) -> &[(PathBuf, Vec<u8>)] {
        &self.files
    }

    /// The tail of the output.
    pub fn output(&self) -> &str {
        &self.output
    }
}
