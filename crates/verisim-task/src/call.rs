//! An action that is running: its output as it comes, its input, and its end.

use std::io::{self, PipeWriter, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::task::Poll;
use std::time::Duration;

use rustix::process::Signal;
use verisim_exec::{Input, Output, Tap};
use verisim_sandbox::{Stream, Window};

use crate::action::Action;
use crate::error::{Error, ErrorKind};
use crate::outcome::Outcome;
use crate::signals::{Signals, no_pipe};

/// A [started](crate::Workspace::start) action. Any thread may use it. Dropping it [kills](Call::kill) the action.
#[derive(Debug)]
#[must_use = "dropping it kills the action"]
pub struct Call {
    tap: Arc<Tap>,
    signals: Signals,
    input: Mutex<Option<Arc<PipeWriter>>>,
    window: Option<Arc<Window>>,
    result: Arc<OnceLock<Result<Outcome, Error>>>,
}

/// A piece of output. It may end in the middle of a line, or of a letter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Chunk {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
}

impl Call {
    /// Has `run` carry `action` out on a thread of its own.
    pub(crate) fn start(
        mut action: Action,
        run: impl FnOnce(Action) -> Result<Outcome, Error> + Send + 'static,
    ) -> Result<Self, Error> {
        let options = &mut action.options;
        let signals = match &options.signals {
            Some(shared) => Signals(shared.branch().map_err(no_pipe)?),
            None => Signals::new()?,
        };
        let mut input = None;
        if action.has_open_input
            && matches!(&options.input, Input::Bytes(bytes) if bytes.is_empty())
        {
            let (reader, writer) = io::pipe().map_err(no_pipe)?;
            (options.input, input) = (Input::Pipe(reader.into()), Some(writer.into()));
        }
        let call = Self {
            tap: Tap::new(signals.0.clone()).into(),
            input: input.into(),
            window: options.window.clone(),
            result: Arc::default(),
            signals,
        };
        options.signals = Some(call.signals.0.clone());
        options.tap = Some(call.tap.clone());
        options.output = Output::Captured;

        let (tap, result) = (call.tap.clone(), call.result.clone());
        let work = move || {
            let ended = catch_unwind(AssertUnwindSafe(|| run(action)));
            let fault = |_| {
                Err(Error::new(
                    ErrorKind::Sandbox,
                    "the call has panicked; `verisim log` says what became of it",
                ))
            };
            result.get_or_init(|| ended.unwrap_or_else(fault));
            tap.close();
        };
        let thread = std::thread::Builder::new().name("verisim-call".into());
        thread.spawn(work).map_err(no_thread)?;
        Ok(call)
    }

    /// Waits for the next piece of output. `None` once the action has its outcome.
    ///
    /// The command is held up while 256 KiB are unread, unless somebody [waits](Call::wait) for it.
    pub fn read(&self) -> Option<Chunk> {
        match self.tap.read(None) {
            Poll::Ready(piece) => piece.map(Chunk::of),
            Poll::Pending => None,
        }
    }

    /// As [`Call::read`], but it gives up after `limit`.
    pub fn read_timeout(&self, limit: Duration) -> Poll<Option<Chunk>> {
        self.tap.read(Some(limit)).map(|piece| piece.map(Chunk::of))
    }

    /// Gives the command more [input](Action::open_input). It waits while the command reads none.
    ///
    /// # Errors
    /// With a broken pipe if the input is not open, or the action is over.
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let input = self
            .input
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let closed = || {
            io::Error::new(
                io::ErrorKind::BrokenPipe,
                "the input is closed; start the action with `open_input`",
            )
        };
        input.ok_or_else(closed)?.as_ref().write_all(bytes)
    }

    /// Ends the command's input.
    pub fn close_input(&self) {
        self.input
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
    }

    /// Changes the size of its [terminal](Action::terminal), if it has one.
    pub fn resize(&self, rows: u16, columns: u16) {
        if let Some(window) = &self.window {
            window.resize(rows, columns);
            self.signal(Signal::WINCH.as_raw());
        }
    }

    /// As [`Signals::send`], for this action alone.
    pub fn signal(&self, signal: i32) {
        self.signals.send(signal);
    }

    /// As [`Signals::interrupt`], for this action alone.
    pub fn interrupt(&self) {
        self.signals.interrupt();
    }

    /// Kills the command and all that it has started. Nothing of it commits, unless its change was being judged already.
    pub fn kill(&self) {
        self.signal(Signal::KILL.as_raw());
    }

    /// Closes the input, and waits for the outcome. The last 64 MiB of unread output can still be read afterwards.
    ///
    /// # Errors
    /// As [`Workspace::run`](crate::Workspace::run).
    pub fn wait(&self) -> Result<Outcome, Error> {
        self.close_input();
        self.tap.waiting().until_closed(None);
        self.copy_of_result()
    }

    /// As [`Call::wait`], but it leaves the input open, and gives up after `limit`.
    pub fn wait_timeout(&self, limit: Duration) -> Option<Result<Outcome, Error>> {
        self.tap.waiting().until_closed(Some(limit));
        self.result.get().map(|_| self.copy_of_result())
    }

    fn copy_of_result(&self) -> Result<Outcome, Error> {
        let result = self.result.wait().as_ref();
        result
            .cloned()
            .map_err(|error| Error::new(error.kind(), error))
    }
}

#[cfg(feature = "async")]
impl Call {
    /// As [`Call::read`], for any executor. Dropping the future loses nothing.
    pub async fn read_async(&self) -> Option<Chunk> {
        let piece = std::future::poll_fn(|context| self.tap.poll_read(context.waker()));
        piece.await.map(Chunk::of)
    }

    /// As [`Call::wait`], for any executor.
    ///
    /// # Errors
    /// As there.
    pub async fn wait_async(&self) -> Result<Outcome, Error> {
        self.close_input();
        let waiting = self.tap.waiting();
        std::future::poll_fn(|context| waiting.poll_closed(context.waker())).await;
        self.copy_of_result()
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Chunk {
    /// Its bytes, of whichever stream.
    pub fn bytes(&self) -> &[u8] {
        let (Self::Stdout(bytes) | Self::Stderr(bytes)) = self;
        bytes
    }

    fn of((stream, bytes): (Stream, Vec<u8>)) -> Self {
        match stream {
            Stream::Output => Self::Stdout(bytes),
            Stream::Error => Self::Stderr(bytes),
        }
    }
}

pub(crate) fn no_thread(error: io::Error) -> Error {
    let problem = format!("cannot start a thread: {error}; run less at once");
    Error::new(ErrorKind::Sandbox, problem).because(error)
}
