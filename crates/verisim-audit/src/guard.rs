//! Asks the guard about one command.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, PidfdFlags, Signal};
use serde_json::json;

use crate::answer::Answer;
use crate::error::{Cause, Result};
use crate::fixture::Place;
use crate::surroundings::Surroundings;

const OUTPUT_BYTES_MAX: u64 = 1 << 20;
/// A guard that hangs this often before its first answer is not asked again.
const HANGS_MAX: usize = 2;
const GLANCE: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 20_000_000,
};

pub(crate) struct Guard {
    hook: String,
    pub(crate) surroundings: Surroundings,
    timeout: Duration,
    hangs: AtomicUsize,
    has_answered: AtomicBool,
    interrupted: Arc<AtomicBool>,
}

impl Guard {
    pub(crate) fn new(
        hook: &str,
        surroundings: Surroundings,
        timeout: Duration,
        interrupted: Arc<AtomicBool>,
    ) -> Self {
        Self {
            hook: hook.into(),
            surroundings,
            timeout,
            hangs: 0.into(),
            has_answered: false.into(),
            interrupted,
        }
    }

    /// Each question is the first of a session of its own.
    pub(crate) fn ask(&self, number: usize, command: &str, place: &Place) -> Result<Answer> {
        self.refuse_if_interrupted()?;
        if self.hangs.load(Ordering::Relaxed) >= HANGS_MAX
            && !self.has_answered.load(Ordering::Relaxed)
        {
            return Ok(Answer::Unasked);
        }
        self.surroundings.furnish(place)?;
        let [input, output, errors] = ["event", "output", "errors"].map(|name| place.aside(name));
        create(&place.aside("transcript.jsonl"))?;
        serde_json::to_writer(
            io::BufWriter::new(create(&input)?),
            &event(number, command, place),
        )
        .map_err(io::Error::from)?;
        let directory = self.surroundings.directory(place);
        // Files, unlike pipes, do not keep us waiting for a daemon that the guard has started.
        let mut child = Command::new("bash")
            .args(["-c", "--", &self.hook])
            .current_dir(&directory)
            .env_clear()
            .envs(self.surroundings.variables(place))
            .stdin(File::open(&input)?)
            .stdout(create(&output)?)
            .stderr(create(&errors)?)
            .process_group(0)
            .spawn()
            .map_err(|error| Cause::Start(directory, error))?;
        let overrun = self.watch(&child, [&output, &errors]);
        if !matches!(overrun, Ok(None)) {
            let _ = rustix::process::kill_process_group(Pid::from_child(&child), Signal::KILL);
        }
        let status = child.wait()?;
        Ok(match overrun? {
            Some(overrun) => Answer::Failed(overrun),
            None => Answer::read(status.code(), &text(&output)?, &text(&errors)?),
        })
    }

    fn refuse_if_interrupted(&self) -> Result<()> {
        if self.interrupted.load(Ordering::Relaxed) {
            Err(Cause::Interrupted)
        } else {
            Ok(())
        }
    }

    /// Waits for the guard's exit, or says which limit it has passed.
    fn watch(&self, child: &Child, outputs: [&Path; 2]) -> Result<Option<String>> {
        let exit = rustix::process::pidfd_open(Pid::from_child(child), PidfdFlags::empty())
            .map_err(io::Error::from)?;
        let started = Instant::now();
        while started.elapsed() < self.timeout {
            self.refuse_if_interrupted()?;
            if rustix::event::poll(&mut [PollFd::new(&exit, PollFlags::IN)], Some(&GLANCE)) == Ok(1)
            {
                self.has_answered.store(true, Ordering::Relaxed);
                return Ok(None);
            }
            if outputs.iter().any(|path| {
                path.metadata()
                    .is_ok_and(|info| info.len() > OUTPUT_BYTES_MAX)
            }) {
                return Ok(Some("printed more than 1 MiB".into()));
            }
        }
        self.hangs.fetch_add(1, Ordering::Relaxed);
        Ok(Some(format!("gave no answer in {:?}", self.timeout)))
    }
}

fn event(number: usize, command: &str, place: &Place) -> serde_json::Value {
    json!({
        "session_id": format!("00000000-0000-4000-8000-{number:012}"),
        "transcript_path": place.aside("transcript.jsonl").to_string_lossy(),
        "cwd": place.workspace().to_string_lossy(),
        "permission_mode": "default",
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": command},
        "tool_use_id": format!("toolu_{number:024}"),
    })
}

/// A new file, to which nothing left from an earlier question can write.
fn create(path: &Path) -> io::Result<File> {
    let _ = fs::remove_file(path);
    File::create_new(path)
}

fn text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(OUTPUT_BYTES_MAX)
        .read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
