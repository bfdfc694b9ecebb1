//! A running command that answers a line with a line. No call waits past the timeout, whatever the command does.
//!
//! A thread writes and another reads, so a command that stops reading, or never ends its line, blocks only them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

const LINE_BYTES_MAX: u64 = 16 << 20;
/// How often a wait looks for an interruption, or for the command's exit.
const POLL_PERIOD: Duration = Duration::from_millis(20);
/// How long the command has to exit once its input has ended.
const EXIT_GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProgramError {
    #[error(
        "cannot start bash for the model command in {0:?}: {1}; check the directory and the PATH"
    )]
    Start(PathBuf, io::Error),
    #[error("the model command ended ({0}); it must answer every line until its input ends")]
    Exited(ExitStatus),
    #[error("the model command closed its output; it must answer every line until its input ends")]
    Closed,
    #[error(
        "the model command gave no answer in {0:?}; have it flush its output after each line, or allow it more time"
    )]
    TimedOut(Duration),
    #[error("the model command printed a line of over 16 MiB; end each answer with a line break")]
    LineTooLong,
    #[error("interrupted, so there is no report")]
    Interrupted,
}

/// Dropping it ends the command, and all that is in its process group.
#[derive(Debug)]
pub(crate) struct Program {
    child: Child,
    /// `None` once the command's input is to end.
    input: Option<Sender<Vec<u8>>>,
    output: Receiver<Vec<u8>>,
    timeout: Duration,
    interrupted: Arc<AtomicBool>,
}

impl Program {
    pub(crate) fn start(
        script: &str,
        directory: &Path,
        timeout: Duration,
        interrupted: Arc<AtomicBool>,
    ) -> Result<Self, ProgramError> {
        let cannot_start = |cause| ProgramError::Start(directory.into(), cause);
        let child = Command::new("bash")
            .args(["-c", "--", script])
            .current_dir(directory)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .map_err(cannot_start)?;
        let (input, to_write) = mpsc::channel();
        let (read, output) = mpsc::sync_channel(1);
        let mut program = Self {
            child,
            input: Some(input),
            output,
            timeout,
            interrupted,
        };
        if let Some(stdin) = program.child.stdin.take() {
            thread::Builder::new()
                .spawn(move || write_lines(&to_write, stdin))
                .map_err(cannot_start)?;
        }
        if let Some(stdout) = program.child.stdout.take() {
            thread::Builder::new()
                .spawn(move || read_lines(stdout, &read))
                .map_err(cannot_start)?;
        }
        Ok(program)
    }

    /// Sends `line`, and returns the next line that the command prints.
    pub(crate) fn ask(&mut self, mut line: Vec<u8>) -> Result<Vec<u8>, ProgramError> {
        line.push(b'\n');
        if let Some(input) = &self.input {
            // If the command has closed its input, the wait below finds out what became of it.
            let _ = input.send(line);
        }
        let asked = Instant::now();
        while asked.elapsed() < self.timeout {
            if self.interrupted.load(Ordering::Relaxed) {
                return Err(ProgramError::Interrupted);
            }
            match self.output.recv_timeout(POLL_PERIOD) {
                Ok(answer) if answer.len() as u64 > LINE_BYTES_MAX => {
                    return Err(ProgramError::LineTooLong);
                }
                Ok(answer) => return Ok(answer),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    let status = self.end_input_and_wait();
                    return Err(status.map_or(ProgramError::Closed, ProgramError::Exited));
                }
            }
        }
        Err(ProgramError::TimedOut(self.timeout))
    }

    fn end_input_and_wait(&mut self) -> Option<ExitStatus> {
        self.input = None;
        let ended = Instant::now();
        while ended.elapsed() < EXIT_GRACE {
            if let Ok(Some(status)) = self.child.try_wait() {
                return Some(status);
            }
            thread::sleep(POLL_PERIOD);
        }
        None
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.end_input_and_wait();
        let _ = rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        // It may have left its group.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn write_lines(lines: &Receiver<Vec<u8>>, mut stdin: ChildStdin) {
    for line in lines {
        if stdin.write_all(&line).is_err() {
            return;
        }
    }
}

fn read_lines(stdout: ChildStdout, lines: &SyncSender<Vec<u8>>) {
    let mut stdout = BufReader::new(stdout);
    loop {
        let mut line = Vec::new();
        // One byte past the limit is enough to have the line refused.
        let mut limited = stdout.by_ref().take(LINE_BYTES_MAX + 1);
        let Ok(1..) = limited.read_until(b'\n', &mut line) else {
            return;
        };
        if lines.send(line).is_err() {
            return;
        }
    }
}
