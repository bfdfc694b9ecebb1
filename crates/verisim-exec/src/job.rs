//! What is to be done on a stage.

use std::ffi::OsString;
use std::io::PipeReader;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use verisim_sandbox::{Signals, Window};

use crate::tap::Tap;

const OUTPUT_BYTES_MAX: usize = 8 << 20;

/// A command or a file action, and how to run it.
#[derive(Clone, Debug)]
pub struct Job {
    /// What to do.
    pub work: Work,
    /// How.
    pub options: Options,
}

/// A command or a file action. The paths of file actions are relative to the workspace.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Work {
    /// Runs a script with bash.
    Shell(OsString),
    /// Runs a program with exactly these arguments, the first being its name.
    Program(Vec<OsString>),
    /// Prints a file.
    Read(PathBuf),
    /// The same, but it fails unless all of the file is printed, and is UTF-8.
    ReadText(PathBuf),
    /// Gives a file this content.
    Write(PathBuf, Vec<u8>),
    /// Replaces `old`, which must occur once in the file, by `new`.
    Edit {
        path: PathBuf,
        old: String,
        new: String,
    },
    /// Removes a file or a directory.
    Delete(PathBuf),
}

/// How a job runs.
#[derive(Clone, Debug)]
pub struct Options {
    /// Where it starts, relative to the workspace, in place of where its task is.
    pub directory: Option<PathBuf>,
    /// Whether that has been found on the stage, and need not be a real one.
    pub is_directory_staged: bool,
    /// A command's standard input.
    pub input: Input,
    /// Variables beside the task's.
    pub variables: Vec<(OsString, OsString)>,
    /// Where its output goes.
    pub output: Output,
    /// Who gets that output as it comes, too.
    pub tap: Option<Arc<Tap>>,
    /// The size of its terminal, if it is to have one of its own.
    pub window: Option<Arc<Window>>,
    /// Whether its change is to be kept, and not committed.
    pub keep: bool,
    /// How much of each stream is kept.
    pub output_bytes_max: usize,
    /// Whether it takes and leaves its task's directory and variables.
    pub carries: bool,
    /// Whether to find out in which directory and with which variables a script ends.
    pub records_shell: bool,
    /// Whether it must send nothing, and leave the task's background processes alone.
    pub dry_run: bool,
    /// Whether it is a whole agent, for which a typed Ctrl-C may mean no more than "stop this step".
    pub handles_keys: bool,
    /// It is killed after this long, or after the policy's limit if that is shorter.
    pub timeout: Option<Duration>,
    /// How much of that `timeout` earlier jobs have used.
    pub time_spent: Duration,
    /// Lets another thread reach it.
    pub signals: Option<Signals>,
}

/// A command's standard input.
#[derive(Clone, Debug)]
pub enum Input {
    /// These bytes.
    Bytes(Vec<u8>),
    /// This process's own.
    Inherited,
    /// What somebody writes to this pipe.
    Pipe(Arc<PipeReader>),
}

/// Where a job's output goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// Into its result.
    Captured,
    /// To this process's standard output and error.
    Inherited,
    /// All of it to this process's standard error.
    InheritedAsErrors,
}

impl Job {
    /// `work` with the default options.
    pub fn new(work: Work) -> Self {
        Self {
            work,
            options: Options::default(),
        }
    }
}

impl Work {
    /// Whether it is a script or a program, and no file action.
    pub fn is_command(&self) -> bool {
        matches!(self, Self::Shell(_) | Self::Program(_))
    }
}

impl Options {
    /// Gives the job a channel of its own, so that signals reach every job that they were given to.
    pub fn branch_signals(&mut self) {
        // Without a descriptor for it, no sandbox starts either.
        if let Some(Ok(branch)) = self.signals.as_ref().map(Signals::branch) {
            self.signals = Some(branch);
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            directory: None,
            input: Input::Bytes(Vec::new()),
            variables: Vec::new(),
            output: Output::Captured,
            is_directory_staged: false,
            tap: None,
            window: None,
            keep: false,
            output_bytes_max: OUTPUT_BYTES_MAX,
            carries: true,
            records_shell: false,
            dry_run: false,
            handles_keys: false,
            timeout: None,
            time_spent: Duration::ZERO,
            signals: None,
        }
    }
}
