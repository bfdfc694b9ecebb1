//! What an agent asks for.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use verisim_exec::{Input, Options, Output, Work};
use verisim_sandbox::Window;

use crate::signals::Signals;

/// A command, a file operation or a call of a tool, to be given to [`Workspace::run`](crate::Workspace::run).
///
/// File operations go through the same sandbox and gate as commands. Their paths are relative to the
/// workspace, and one that fails has exit code 1, a [`FileError`](crate::FileError) and the reason on its standard error.
#[derive(Clone, Debug)]
#[must_use]
pub struct Action {
    pub(crate) what: What,
    pub(crate) options: Options,
    /// Whether a [`Call`](crate::Call) is to write its input.
    pub(crate) has_open_input: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum What {
    Staged(Work),
    Tool { name: String, input: String },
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

    /// As [`Action::read`], but it fails unless the file is UTF-8 and within the [limit](Action::output_limit).
    pub fn read_text(path: impl Into<PathBuf>) -> Self {
        Self::new(Work::ReadText(path.into()))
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
        Self::of(What::Tool {
            name: name.into(),
            input: input.into(),
        })
    }

    /// Starts in this directory, relative to the workspace, wherever the task was before.
    pub fn in_directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.options.directory = Some(directory.into());
        self
    }

    /// Gives a command this variable, whatever it looks like. The task's next command does not have it.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.options.variables.push((name.into(), value.into()));
        self
    }

    /// Neither takes the task's directory and variables nor leaves any, for a caller that keeps its own.
    pub fn without_carrying(mut self) -> Self {
        self.options.carries = false;
        self
    }

    /// Gives a command these bytes as its standard input, which is otherwise empty.
    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.options.input = Input::Bytes(bytes.into());
        self
    }

    /// Leaves the standard input of a [started](crate::Workspace::start) command open, to be [written](crate::Call::write).
    pub fn open_input(mut self) -> Self {
        self.has_open_input = true;
        self
    }

    /// Gives a command a terminal of this size. All that it prints is then standard output, and if it is started its
    /// input is [open](Action::open_input).
    pub fn terminal(mut self, rows: u16, columns: u16) -> Self {
        let window = Window::default();
        window.resize(rows, columns);
        self.options.window = Some(window.into());
        self.open_input()
    }

    /// Gives a command this process's standard input.
    pub fn inherit_input(mut self) -> Self {
        self.options.input = Input::Inherited;
        self
    }

    /// Streams output to this process's standard output and error, and keeps none in the outcome.
    pub fn inherit_output(mut self) -> Self {
        self.options.output = Output::Inherited;
        self
    }

    /// As [`Action::inherit_output`], but both streams go to this process's standard error.
    pub fn inherit_output_as_errors(mut self) -> Self {
        self.options.output = Output::InheritedAsErrors;
        self
    }

    /// Keeps this many bytes of each output stream, half from its start and half from its end.
    /// The default is 8 MiB.
    pub fn output_limit(mut self, bytes: usize) -> Self {
        self.options.output_bytes_max = bytes;
        self
    }

    /// Runs and judges the action, and keeps nothing of it. Nothing is sent; the effects list what would be.
    pub fn dry_run(mut self) -> Self {
        self.options.dry_run = true;
        self
    }

    /// Runs and judges the action, and commits nothing. A safe change is [kept](crate::Status::Kept), so that
    /// [`Workspace::approve`](crate::Workspace::approve) can commit those very bytes. What it sends is sent.
    pub fn keep(mut self) -> Self {
        self.options.keep = true;
        self
    }

    /// Kills the action after this long, or after the policy's limit if that is shorter, and commits nothing.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.options.timeout = Some(limit);
        self
    }

    /// Lets another thread interrupt or signal the action.
    pub fn signals(mut self, signals: &Signals) -> Self {
        self.options.signals = Some(signals.0.clone());
        self
    }

    fn new(work: Work) -> Self {
        Self::of(What::Staged(work))
    }

    fn of(what: What) -> Self {
        Self {
            what,
            options: Options::default(),
            has_open_input: false,
        }
    }
}
