//! What an agent asks for.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::{Error, ErrorKind};

const OUTPUT_BYTES_MAX: usize = 8 << 20;

/// A command, a file operation or a call of a tool, to be given to [`Workspace::run`](crate::Workspace::run).
///
/// File operations go through the same sandbox and gate as commands. Their paths are relative to the
/// workspace, and one that fails has exit code 1 and the reason on its standard error.
#[derive(Clone, Debug)]
#[must_use]
pub struct Action {
    pub(crate) work: Work,
    pub(crate) directory: Option<PathBuf>,
    pub(crate) input: Option<Vec<u8>>,
    pub(crate) variables: Vec<(OsString, OsString)>,
    pub(crate) streams_output: bool,
    pub(crate) spares_stdout: bool,
    pub(crate) output_bytes_max: usize,
    pub(crate) carries: bool,
    pub(crate) dry_run: bool,
    /// Verisim's own: it has no network, and nothing that it reads reaches an agent.
    pub(crate) is_sealed_off: bool,
    /// A whole agent, for which a typed Ctrl-C may mean no more than "stop this step".
    pub(crate) handles_keys: bool,
    pub(crate) timeout: Option<Duration>,
    pub(crate) signals: Option<Signals>,
}

#[derive(Clone, Debug)]
pub(crate) enum Work {
    Shell(OsString),
    Program(Vec<OsString>),
    Read(PathBuf),
    Write(PathBuf, Vec<u8>),
    Edit {
        path: PathBuf,
        old: String,
        new: String,
    },
    Delete(PathBuf),
    Tool {
        name: String,
        input: String,
    },
}

impl Action {
    /// Runs `script` with bash. In a named task, its directory and exported variables carry over.
    pub fn shell(script: impl Into<OsString>) -> Self {
        Self::new(Work::Shell(script.into()))
    }

    /// Runs a program with exactly these arguments, the first being its name.
    pub fn program(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self::new(Work::Program(
            arguments.into_iter().map(Into::into).collect(),
        ))
    }

    /// Reads a file, whose content becomes the standard output.
    pub fn read(path: impl Into<PathBuf>) -> Self {
        Self::new(Work::Read(path.into()))
    }

    /// Creates or overwrites a file, and makes the directories above it.
    pub fn write(path: impl Into<PathBuf>, content: impl Into<Vec<u8>>) -> Self {
        Self::new(Work::Write(path.into(), content.into()))
    }

    /// Replaces `old`, which must occur exactly once in the file, by `new`.
    /// In a file with CRLF line endings, plain newlines in both stand for those.
    pub fn edit(path: impl Into<PathBuf>, old: impl Into<String>, new: impl Into<String>) -> Self {
        Self::new(Work::Edit {
            path: path.into(),
            old: old.into(),
            new: new.into(),
        })
    }

    /// Deletes a file, or a directory with all that is in it.
    pub fn delete(path: impl Into<PathBuf>) -> Self {
        Self::new(Work::Delete(path.into()))
    }

    /// Calls one of your own [tools](crate::Tool). The input is recorded, with secret-looking text redacted.
    /// Of the options below, only [`Action::dry_run`] applies, which asks the rule and calls nothing.
    pub fn tool(name: impl Into<String>, input: impl Into<String>) -> Self {
        Self::new(Work::Tool {
            name: name.into(),
            input: input.into(),
        })
    }

    /// Starts in this directory, relative to the workspace, wherever the task was before.
    pub fn in_directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.directory = Some(directory.into());
        self
    }

    /// Neither takes the task's directory and variables nor leaves any, for a caller that keeps its own.
    pub fn without_carrying(mut self) -> Self {
        self.carries = false;
        self
    }

    /// Gives a command these bytes as its standard input, which is otherwise empty.
    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    /// Gives a command this process's standard input.
    pub fn inherit_input(mut self) -> Self {
        self.input = None;
        self
    }

    /// Streams output to this process's standard output and error, and keeps none in the outcome.
    pub fn inherit_output(mut self) -> Self {
        self.streams_output = true;
        self
    }

    /// As [`Action::inherit_output`], but both streams go to this process's standard error.
    pub fn inherit_output_as_errors(mut self) -> Self {
        self.spares_stdout = true;
        self.inherit_output()
    }

    /// Keeps this many bytes of each output stream, half from its start and half from its end.
    /// The default is 8 MiB.
    pub fn output_limit(mut self, bytes: usize) -> Self {
        self.output_bytes_max = bytes;
        self
    }

    /// Runs and judges the action, and keeps nothing of it. Nothing is sent; the effects list what would be.
    pub fn dry_run(mut self) -> Self {
        self.dry_run = true;
        self
    }

    /// Kills the action after this long, or after the policy's limit if that is shorter, and commits nothing.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    /// Lets another thread interrupt or signal the action.
    pub fn signals(mut self, signals: &Signals) -> Self {
        self.signals = Some(signals.clone());
        self
    }

    pub(crate) fn sealed_off(self) -> Self {
        Self {
            is_sealed_off: true,
            ..self
        }
    }

    fn new(work: Work) -> Self {
        Self {
            work,
            directory: None,
            input: Some(Vec::new()),
            variables: Vec::new(),
            streams_output: false,
            spares_stdout: false,
            output_bytes_max: OUTPUT_BYTES_MAX,
            carries: true,
            dry_run: false,
            is_sealed_off: false,
            handles_keys: false,
            timeout: None,
            signals: None,
        }
    }
}

/// A way to reach a running [`Action`] from another thread.
#[derive(Clone, Debug)]
pub struct Signals(pub(crate) verisim_sandbox::Signals);

impl Signals {
    /// A channel with nothing sent yet.
    ///
    /// # Errors
    /// If this process has no file descriptors left.
    pub fn new() -> Result<Self, Error> {
        verisim_sandbox::Signals::new().map(Self).map_err(no_pipe)
    }

    /// For a program that stands in for its command. From now on its own `SIGHUP`, `SIGINT`, `SIGQUIT`, `SIGTERM`,
    /// `SIGUSR1`, `SIGUSR2` and `SIGWINCH` are [sent](Signals::send) here, in place of their earlier handlers.
    ///
    /// # Errors
    /// As [`Signals::new`].
    pub fn of_process() -> Result<Self, Error> {
        verisim_sandbox::Signals::of_process()
            .map(Self)
            .map_err(no_pipe)
    }

    /// Acts as Ctrl-C: the action gets two seconds to end, and commits nothing.
    pub fn interrupt(&self) {
        self.send(rustix::process::Signal::INT.as_raw());
    }

    /// Passes a signal on by its number. `SIGINT`, `SIGTERM`, `SIGHUP` and `SIGQUIT` interrupt the action,
    /// and `SIGWINCH` resizes its terminal. Numbers that name no signal are ignored.
    pub fn send(&self, signal: i32) {
        if let Ok(signal @ 1..=64) = u8::try_from(signal) {
            self.0.send(signal);
        }
    }
}

fn no_pipe(error: std::io::Error) -> Error {
    Error::new(
        ErrorKind::Storage,
        format!("cannot make a pipe: {error}; raise `ulimit -n`"),
    )
}
