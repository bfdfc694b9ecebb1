//! A command to run, and how it ended.

use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::MemfdFlags;

use crate::init::spawn::{EXTRA_FD, HEADER_WORDS};
use crate::{Error, Signals, Window};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A program with its arguments, directory and complete environment.
#[derive(Debug)]
pub struct Command<'a> {
    arguments: Vec<OsString>,
    search_path: Option<OsString>,
    directory: PathBuf,
    variables: Vec<(OsString, OsString)>,
    pub(crate) input: Input<'a>,
    pub(crate) mirrors: Option<[BorrowedFd<'a>; 2]>,
    pub(crate) extra: Option<BorrowedFd<'a>>,
    pub(crate) time_limit: Option<Duration>,
    pub(crate) signals: Option<&'a Signals>,
    pub(crate) handles_keys: bool,
    pub(crate) window: Option<&'a Window>,
}

/// Where a command's standard input comes from.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Input<'a> {
    /// These bytes, then the end.
    Bytes(&'a [u8]),
    /// One of the caller's descriptors. Unless it is an anonymous pipe, the command gets only a relay.
    Descriptor(BorrowedFd<'a>),
}

/// One of a command's two output streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Stream {
    Output,
    Error,
}

/// Watches a running command.
pub trait Observer {
    /// Receives its output as it comes.
    fn output(&mut self, stream: Stream, bytes: &[u8]);

    /// Asked several times a second; `false` ends the command as [`Ending::Stopped`].
    fn may_continue(&mut self) -> bool {
        true
    }

    /// Asked after each piece of output is read, and before it goes anywhere; `false` drops that piece.
    fn may_show(&mut self) -> bool {
        true
    }

    /// While this is false no output is read, so the command soon waits. Send it signal 0 when there is room again.
    fn has_room(&self) -> bool {
        true
    }

    /// The file to which init is to append what the command's processes print after it has ended. Init keeps the last
    /// [`LATER_OUTPUT_BYTES_MAX`](crate::LATER_OUTPUT_BYTES_MAX) of it.
    fn later_output(&mut self) -> Option<File> {
        None
    }

    /// More descriptors to wait for. Asked before each wait.
    fn watched(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    /// Called when some of the [watched](Observer::watched) descriptors are readable, with their positions.
    /// Read from each or stop watching it, or the call is repeated at once.
    fn readable(&mut self, _positions: &[usize]) {}
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exit {
    /// Its exit status, or 128 plus the signal that killed it.
    pub status: i32,
    /// Whether it ran to its end.
    pub ending: Ending,
    /// Whether processes remain in the sandbox.
    pub survivors: bool,
    /// If some of those are this command's, what they are [known by](crate::Process::mark).
    pub mark: Option<u64>,
}

/// Why a command is no longer running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It ran to its end, successfully or not.
    Finished,
    /// Its time ran out.
    TimedOut,
    /// The caller interrupted it with this signal.
    Interrupted(i32),
    /// The kernel killed a process for exceeding the memory limit.
    OutOfMemory,
    /// Its [`Observer`] stopped it.
    Stopped,
}

impl<'a> Command<'a> {
    /// The number under which a command finds the descriptor given to [`Command::extra`].
    pub const EXTRA_FD: i32 = EXTRA_FD;

    /// The first argument names the program, which is looked up in the `PATH` of `variables`.
    pub fn new(
        arguments: Vec<OsString>,
        directory: PathBuf,
        variables: Vec<(OsString, OsString)>,
    ) -> Self {
        let input = Input::Bytes(&[]);
        Self {
            arguments,
            search_path: None,
            directory,
            variables,
            input,
            mirrors: None,
            extra: None,
            time_limit: None,
            signals: None,
            handles_keys: false,
            window: None,
        }
    }

    /// Looks the program up in `path` instead.
    #[must_use]
    pub fn search_in(mut self, path: Option<&OsStr>) -> Self {
        self.search_path = Some(path.unwrap_or(DEFAULT_PATH.as_ref()).into());
        self
    }

    /// Sets the standard input, which is otherwise empty.
    #[must_use]
    pub fn input(mut self, input: Input<'a>) -> Self {
        self.input = input;
        self
    }

    /// Also streams output and errors to these descriptors. Where one is a terminal, so is the command's.
    #[must_use]
    pub fn mirror(mut self, output: BorrowedFd<'a>, error: BorrowedFd<'a>) -> Self {
        self.mirrors = Some([output, error]);
        self
    }

    /// Gives the command a terminal of this size for all three streams, though the caller has none.
    #[must_use]
    pub fn terminal(mut self, window: &'a Window) -> Self {
        self.window = Some(window);
        self
    }

    /// Hands the command one more descriptor, as it is.
    #[must_use]
    pub fn extra(mut self, fd: BorrowedFd<'a>) -> Self {
        self.extra = Some(fd);
        self
    }

    /// Kills the command, and all that it started, after this long.
    #[must_use]
    pub fn time_limit(mut self, limit: Option<Duration>) -> Self {
        self.time_limit = limit;
        self
    }

    /// Passes on the signals that are sent through `signals`.
    #[must_use]
    pub fn signals(mut self, signals: &'a Signals) -> Self {
        self.signals = Some(signals);
        self
    }

    /// Whether a typed Ctrl-C is left to the command, and interrupts it only if it dies of that.
    pub fn handles_keys(self, handles_keys: bool) -> Self {
        Self {
            handles_keys,
            ..self
        }
    }

    /// Writes the request that `init::spawn` describes.
    pub(crate) fn encode(&self) -> Result<File, Error> {
        let join =
            |(name, value): &(OsString, OsString)| [name.as_os_str(), value].join(OsStr::new("="));
        let mut strings: Vec<Option<OsString>> = vec![Some(self.directory.clone().into())];
        strings.extend(self.programs().into_iter().map(Some).chain([None, None]));
        let arguments = strings.len();
        strings.extend(self.arguments.iter().cloned().map(Some).chain([None]));
        let variables = strings.len();
        strings.extend(self.variables.iter().map(join).map(Some).chain([None]));

        let mut words = vec![umask()?, strings.len(), arguments, variables];
        let text_start = (HEADER_WORDS + strings.len()) * size_of::<usize>();
        let mut text = Vec::new();
        for string in strings {
            words.push(string.as_ref().map_or(0, |_| text_start + text.len()));
            if let Some(string) = string {
                text.extend(CString::new(string.as_bytes())?.as_bytes_with_nul());
            }
        }
        let mut file = File::from(rustix::fs::memfd_create(c"command", MemfdFlags::CLOEXEC)?);
        file.write_all(
            &words
                .into_iter()
                .flat_map(usize::to_ne_bytes)
                .chain(text)
                .collect::<Vec<u8>>(),
        )?;
        Ok(file)
    }

    fn programs(&self) -> Vec<OsString> {
        let Some(name) = self.arguments.first().filter(|name| !name.is_empty()) else {
            return Vec::new();
        };
        if name.as_bytes().contains(&b'/') {
            return vec![name.clone()];
        }
        let path = self.variables.iter().find(|(name, _)| name == "PATH");
        let path = self
            .search_path
            .as_deref()
            .or(path.map(|(_, value)| &**value))
            .unwrap_or(DEFAULT_PATH.as_ref());
        std::env::split_paths(path)
            .map(|directory| Path::join(&directory, name).into())
            .collect()
    }
}

/// Read from /proc, because umask(2) would change it for other threads meanwhile.
fn umask() -> io::Result<usize> {
    let status = crate::host::read_table("/proc/self/status")?;
    let status = String::from_utf8_lossy(&status);
    let mask = status
        .lines()
        .find_map(|line| usize::from_str_radix(line.strip_prefix("Umask:")?.trim(), 8).ok());
    Ok(mask.unwrap_or(0o022))
}
