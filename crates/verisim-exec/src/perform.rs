//! Carries a job out inside a sandbox.

use std::ffi::{OsStr, OsString};
use std::io::{self, Stdin};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

use verisim_egress::{Attempt, Parked};
use verisim_gate::{Digest, Finding, Rule, Target};
use verisim_sandbox::Input::{Bytes, Descriptor};
use verisim_sandbox::{Command, Ending, Exit, Sandbox, Signals};
use verisim_store::{Doing, Task};

use crate::background::note_starter;
use crate::error::Error;
use crate::file_action::{self, EDITED_BYTES_MAX, FileError};
use crate::home;
use crate::job::{Input, Job, Output, Work};
use crate::network::{Caller, Link, Reads, Traffic};
use crate::obstacles;
use crate::output::{Capture, Watcher};
use crate::ownership;
use crate::runner::Runner;
use crate::search::{self, Answer};
use crate::shell::{Recorder, ShellState, Start};
use crate::stage::{Stage, too_large};

/// The kernel's limit on one argument.
const SCRIPT_BYTES_MAX: usize = (128 << 10) - 1;
/// Kept of a stream that is passed on, to explain its errors and to look for secrets in it.
const GLIMPSE_BYTES: usize = 256 << 10;
/// So much of the end of the errors is searched for paths.
const EXPLAINED_BYTES_MAX: usize = 4096;
/// A file action on a FIFO would otherwise wait for ever.
const FILE_TIME_LIMIT: Duration = Duration::from_secs(120);
const KILL: i32 = 9;
const KILLED: i32 = 128 + KILL;

/// What a job did, but for its files, which are on the stage.
#[derive(Debug)]
pub struct Ran {
    /// How it ended.
    pub exit: Exit,
    /// Why it can never commit, if it did not run to its end.
    pub cut_short: Option<Finding>,
    /// Why it has failed, if it is a file action.
    pub file_error: Option<FileError>,
    /// Its standard output, if that was captured.
    pub stdout: Vec<u8>,
    /// Its standard error, if that was captured.
    pub stderr: Vec<u8>,
    /// Whether the middle of one of those was left out.
    pub truncated: bool,
    /// The hashes of the two whole streams.
    pub output_digests: [Digest; 2],
    /// The state in which its shell ended, if that was asked for and is known.
    pub shell: Option<ShellState>,
    /// Its connections through the proxy.
    pub attempts: Vec<Attempt>,
    /// Those that the processes which it has left still have open.
    pub(crate) open_connections: Vec<Parked>,
    /// The host's ports that it seems to have looked for on its own loopback.
    pub missed_ports: Vec<Target>,
    /// The sensitive files that it opened.
    pub reads: Reads,
    /// What the agent should know.
    pub remarks: Vec<Finding>,
}

impl Ran {
    /// Its exit status, or 128 plus the signal that interrupted it.
    pub fn exit_code(&self) -> i32 {
        match self.exit.ending {
            Ending::Interrupted(signal) => 128 + signal,
            _ => self.exit.status,
        }
    }
}

/// Runs `job` on `stage`. Without a `caller` it is Verisim's own: it has no network, and nothing that it reads
/// is counted, since none of that reaches an agent.
pub fn perform(
    runner: &Runner,
    stage: &mut Stage,
    task: &Task,
    job: &Job,
    caller: Option<Caller>,
) -> Result<Ran, Error> {
    let is_captured = job.options.output == Output::Captured;
    let kept_bytes = if is_captured {
        job.options.output_bytes_max
    } else {
        GLIMPSE_BYTES
    };
    let staged_bytes_max = runner.policy.limits().staged_bytes();
    let mut watcher = Watcher::new(kept_bytes, stage.upper_directories()?, staged_bytes_max);
    if !job.work.is_command() {
        // Its errors say what has failed, however little of the file is wanted.
        watcher.stderr = Capture::new(GLIMPSE_BYTES);
    }

    let mut start = Start::of_job(runner, task, job)?;
    let command = caller.as_ref().map(|caller| caller.command.clone());
    let id = caller.as_ref().map(|caller| caller.id.clone());
    if let Some(caller) = caller {
        watcher.tap.clone_from(&job.options.tap);
        watcher.presence.clone_from(&stage.presence);
        // Under a budget, nobody may see what a process prints before its reads are counted.
        if runner.policy.limits().sensitive_reads().is_none() {
            watcher.later_output = Some(runner.store.later_output(&task.id, &caller.id));
        }
        let link = Link::open(
            runner,
            stage,
            &task.id,
            &job.options,
            caller,
            &mut start.variables,
        )?;
        watcher.link = Some(link);
    }
    let sandbox = stage.sandbox.as_mut().ok_or(verisim_sandbox::Error::Gone)?;
    let mut performer = Performer {
        runner,
        job,
        sandbox,
        start,
        watcher: &mut watcher,
    };
    let (mut exit, shell) = performer.perform()?;
    let directory = performer.start.directory;
    if let Some((mark, id)) = exit.mark.zip(id) {
        note_starter(stage, mark, &id);
    }
    // It may have ended of itself at the very moment that it was to stop.
    let late_signal = job
        .options
        .signals
        .as_ref()
        .and_then(Signals::take_interruption);
    match (exit.ending, late_signal) {
        (Ending::Finished | Ending::Stopped, _) if watcher.is_dismissed() => {
            exit.ending = Ending::Interrupted(KILL)
        }
        (Ending::Finished, Some(signal)) => exit.ending = Ending::Interrupted(signal),
        _ => {}
    }

    if let Some((link, layout)) = watcher.link.as_ref().zip(stage.search.take()) {
        let answer = Answer {
            output: [watcher.stdout.digest(), watcher.stderr.digest()],
            status: exit.status,
        };
        let is_over = exit.ending == Ending::Finished && !exit.survivors;
        link.end_search(|opened, found| {
            is_over
                && search::gives_nothing_away(runner, task, job, layout, (opened, found), &answer)
                    .unwrap_or(false)
        });
    }
    if let Some(link) = &watcher.link {
        link.count_shown(
            &[watcher.stdout.ends(), watcher.stderr.ends()].concat(),
            &directory,
        );
    }
    let traffic = match watcher.link.take() {
        Some(link) => link.close(stage, exit)?,
        None => Traffic::default(),
    };
    if traffic.reads.overspent.is_some() {
        // Any process may know what was read, and an exit status could tell some of it.
        stage.kill()?;
        exit.ending = Ending::Stopped;
        exit.status = KILLED;
        exit.survivors = false;
    }

    let truncated = is_captured && (watcher.stdout.is_truncated() || watcher.stderr.is_truncated());
    let (stdout_digest, mut stdout) = watcher.stdout.finish();
    let (stderr_digest, mut stderr) = watcher.stderr.finish();
    let mut remarks = traffic.remarks;
    // On a terminal, errors come with the output.
    let errors = if stderr.is_empty() && exit.status != 0 {
        &stdout
    } else {
        &stderr
    };
    remarks.extend(ownership::explain(&runner.policy, errors));
    let errors =
        String::from_utf8_lossy(&errors[errors.len().saturating_sub(EXPLAINED_BYTES_MAX)..])
            .into_owned();
    if let Some(command) = &command {
        remarks.extend(home::explain(
            &runner.policy,
            &directory,
            command,
            &errors,
            exit.status != 0,
        ));
    }
    if exit.status != 0 {
        remarks.extend(obstacles::explain(&runner.policy, &directory, &errors));
    }
    let has_failed = !job.work.is_command() && exit.status != 0 && exit.ending == Ending::Finished;
    let file_error = has_failed.then(|| FileError::of(&stderr));
    if !is_captured {
        stdout.clear();
        stderr.clear();
    }
    Ok(Ran {
        cut_short: why_cut_short(exit, runner.time_limit(job.options.timeout), &traffic.reads),
        exit,
        file_error,
        stdout,
        stderr,
        truncated,
        output_digests: [stdout_digest, stderr_digest],
        shell,
        attempts: traffic.attempts,
        open_connections: traffic.open,
        missed_ports: traffic.missed_ports,
        reads: traffic.reads,
        remarks,
    })
}

fn why_cut_short(exit: Exit, time_limit: Option<Duration>, reads: &Reads) -> Option<Finding> {
    let finding = match exit.ending {
        Ending::Finished => return None,
        Ending::TimedOut => {
            let seconds = time_limit.unwrap_or(FILE_TIME_LIMIT).as_secs_f64();
            Finding::new(
                Rule::Timeout,
                format!("It did not end within {seconds} s, so nothing was committed."),
            )
        }
        Ending::Interrupted(_) => Finding::new(
            Rule::Interrupted,
            "It was interrupted, so nothing was committed.",
        ),
        Ending::OutOfMemory => Finding::new(
            Rule::MemoryLimit,
            "It needed more than `limits.memory_mib`, so nothing was committed.",
        ),
        Ending::Stopped => reads.overspent.clone().unwrap_or_else(too_large),
    };
    Some(finding)
}

/// One job on its way through the sandbox.
struct Performer<'a> {
    runner: &'a Runner,
    job: &'a Job,
    sandbox: &'a mut Sandbox,
    start: Start,
    watcher: &'a mut Watcher,
}

impl<'a> Performer<'a> {
    fn perform(&mut self) -> Result<(Exit, Option<ShellState>), Error> {
        let exit = match &self.job.work {
            Work::Shell(script) => return self.shell(script),
            Work::Program(arguments) if arguments.is_empty() => {
                return Err(Error::Input("there is no program to run; name one".into()));
            }
            Work::Program(arguments) => {
                self.run(arguments.clone(), self.input(&io::stdin()), None)?
            }
            Work::Read(path) => self.run(file_action::read(path), Bytes(&[]), None)?,
            Work::ReadText(path) => self.read_text(path)?,
            Work::Write(path, content) => {
                self.run(file_action::write(path), Bytes(content), None)?
            }
            Work::Edit { path, old, new } => self.edit(path, old, new)?,
            Work::Delete(path) => self.run(file_action::delete(path), Bytes(&[]), None)?,
        };
        Ok((exit, None))
    }

    fn shell(&mut self, script: &OsStr) -> Result<(Exit, Option<ShellState>), Error> {
        if script.len() > SCRIPT_BYTES_MAX {
            let problem = "the script is over 128 KiB, the kernel's limit for an argument; \
                           write it to a file, or pipe it to `bash`";
            return Err(Error::Input(problem.into()));
        }
        if !self.job.options.records_shell {
            return Ok((self.bash(script.into(), None)?, None));
        }
        if let Some(unchanged) = ShellState::if_unchanged_by(script, &self.start) {
            return Ok((self.bash(script.into(), None)?, Some(unchanged)));
        }
        let given = self.start.variables.clone();
        let recorder = Recorder::new(&mut self.start.variables)
            .doing("prepare bash in", &self.start.directory)?;
        let exit = self.bash(Recorder::outlasting_traps(script), Some(&recorder))?;
        Ok((exit, recorder.finish(&given)))
    }

    fn bash(&mut self, script: OsString, recorder: Option<&Recorder>) -> Result<Exit, Error> {
        self.run(
            vec!["bash".into(), "-c".into(), "--".into(), script],
            self.input(&io::stdin()),
            recorder,
        )
    }

    fn read_text(&mut self, path: &Path) -> Result<Exit, Error> {
        let mut exit = self.run(file_action::read(path), Bytes(&[]), None)?;
        let problem = match &self.watcher.stdout {
            _ if exit.status != 0 => return Ok(exit),
            content if content.is_truncated() => file_action::TOO_LARGE,
            content if !content.is_text() => file_action::NOT_TEXT,
            _ => return Ok(exit),
        };
        self.watcher.stderr.push(problem.as_bytes());
        exit.status = 1;
        Ok(exit)
    }

    /// Reads and writes on one stage, so an edit made by somebody else in between is a conflict.
    fn edit(&mut self, path: &Path, old: &str, new: &str) -> Result<Exit, Error> {
        let mut reader = Watcher::new(EDITED_BYTES_MAX, Vec::new(), u64::MAX);
        let command = self.command(file_action::read_to_edit(path));
        let mut exit = self.sandbox.run(&command, &mut reader)?;
        let problem = if exit.status != 0 || exit.ending != Ending::Finished {
            reader.stderr.finish().1
        } else if reader.stdout.is_truncated() {
            file_action::TOO_LARGE.into()
        } else {
            match file_action::replace_once(&reader.stdout.finish().1, old, new) {
                Ok(edited) => return self.run(file_action::write(path), Bytes(&edited), None),
                Err(problem) => problem.into(),
            }
        };
        self.watcher.stderr.push(&problem);
        exit.status = 1;
        Ok(exit)
    }

    fn run(
        &mut self,
        arguments: Vec<OsString>,
        input: verisim_sandbox::Input<'_>,
        recorder: Option<&Recorder>,
    ) -> Result<Exit, Error> {
        let (stdout, stderr) = (io::stdout(), io::stderr());
        let mut command = self.command(arguments).input(input);
        if let Some(window) = self
            .job
            .options
            .window
            .as_ref()
            .filter(|_| self.job.work.is_command())
        {
            command = command.terminal(window).handles_keys(true);
        }
        command = match self.job.options.output {
            Output::Captured => command,
            Output::Inherited => command.mirror(stdout.as_fd(), stderr.as_fd()),
            Output::InheritedAsErrors => command.mirror(stderr.as_fd(), stderr.as_fd()),
        };
        if let Some(recorder) = recorder {
            command = command.extra(recorder.file().as_fd());
        }
        Ok(self.sandbox.run(&command, self.watcher)?)
    }

    fn input<'i>(&self, own: &'i Stdin) -> verisim_sandbox::Input<'i>
    where
        'a: 'i,
    {
        match &self.job.options.input {
            Input::Bytes(bytes) => Bytes(bytes),
            Input::Inherited => Descriptor(own.as_fd()),
            Input::Pipe(pipe) => Descriptor(pipe.as_fd()),
        }
    }

    fn command(&self, arguments: Vec<OsString>) -> Command<'a> {
        let Job { work, options } = self.job;
        let time_left = options
            .timeout
            .map(|limit| limit.saturating_sub(options.time_spent));
        let mut time_limit = self.runner.time_limit(time_left);
        if !work.is_command() {
            time_limit.get_or_insert(FILE_TIME_LIMIT);
        }
        let variables = self.start.variables.clone().into_iter().collect();
        let mut command = Command::new(arguments, self.start.directory.clone(), variables)
            .time_limit(time_limit)
            .handles_keys(options.handles_keys);
        if matches!(work, Work::Shell(_)) {
            // The caller's, so that bash is found whatever the task has exported.
            let own_path = self.runner.policy.places().variable("PATH");
            command = command.search_in(own_path.map(Path::as_os_str));
        }
        if let Some(signals) = &options.signals {
            command = command.signals(signals);
        }
        command
    }
}
