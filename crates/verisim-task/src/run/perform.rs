//! Carries an action out inside the sandbox.

use std::ffi::{OsStr, OsString};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use verisim_sandbox::{Command, Ending, Exit, Input, Observer, Sandbox};

use super::output::{Capture, Watcher};
use super::shell::{Recorder, ShellState, Variables};
use super::stage::Stage;
use crate::action::Work;
use crate::error::{Doing, Lift};
use crate::evidence::{Actor, Deed, Report};
use crate::network::Link;
use crate::store::{TaskState, new_id};
use crate::{Action, Error, ErrorKind, Outcome, Status, Workspace};

/// The kernel's limit on one argument.
const SCRIPT_BYTES_MAX: usize = (128 << 10) - 1;
const EDITED_BYTES_MAX: usize = 64 << 20;
/// A file operation on a FIFO would otherwise wait for ever.
const FILE_TIME_LIMIT: Duration = Duration::from_secs(120);
const KILLED: i32 = 128 + 9;
const WRITE: &str = r#"[[ $1 != */* ]] || mkdir -p -- "${1%/*}/" && cat > "$1""#;

/// One action on its way through the sandbox.
struct Performer<'a> {
    action: &'a Action,
    sandbox: &'a mut Sandbox,
    directory: PathBuf,
    variables: Variables,
    /// The caller's, so that bash is found whatever the task has exported.
    own_path: Option<&'a OsStr>,
    time_limit: Option<Duration>,
}

impl Workspace {
    /// Fills in the report's output and exit code.
    pub(crate) fn perform(
        &self,
        action: &Action,
        task: &TaskState,
        stage: &mut Stage,
        report: &mut Report,
    ) -> Result<(Exit, Option<ShellState>), Error> {
        let kept_bytes = (!action.streams_output).then_some(action.output_bytes_max);
        let mut watcher = Watcher::new(
            kept_bytes,
            stage.upper_directories()?,
            self.policy().limits().staged_bytes(),
        );
        let is_command = matches!(action.work, Work::Shell(_) | Work::Program(_));
        let directory = self.directory_for(action, task, is_command)?;
        report.deed.directory = Some(self.policy().show(&directory));
        let mut variables = self.variables_for(Some(task).filter(|_| is_command), &directory);
        variables.extend(action.variables.iter().cloned());
        if !action.is_sealed_off {
            watcher.link = Some(Link::open(
                self,
                &task.life,
                stage,
                &mut variables,
                action.dry_run,
                report,
            )?);
        }
        let mut performer = Performer {
            action,
            sandbox: stage
                .sandbox
                .as_mut()
                .ok_or(verisim_sandbox::Error::Gone)
                .lift()?,
            variables,
            time_limit: self
                .time_limit(action)
                .or((!is_command).then_some(FILE_TIME_LIMIT)),
            own_path: self
                .policy()
                .places()
                .variables()
                .iter()
                .find(|(name, _)| name == "PATH")
                .map(|(_, path)| &**path),
            directory,
        };
        let (mut exit, shell) = performer.perform(task.name.is_some(), &mut watcher)?;
        watcher
            .link
            .take()
            .into_iter()
            .for_each(|link| link.close(self, performer.sandbox, exit, report));
        if report.stopped.is_some() {
            // Any process may know what was read, and an exit status could tell some of it.
            stage.kill()?;
            (exit.ending, exit.status, exit.survivors) = (Ending::Stopped, KILLED, false);
        }
        report.outcome.exit_code = Some(if let Ending::Interrupted(signal) = exit.ending {
            128 + signal
        } else {
            exit.status
        });
        report.outcome.truncated =
            kept_bytes.is_some() && watcher.streams.iter().any(Capture::is_truncated);
        let [(stdout_hash, stdout), (stderr_hash, stderr)] = watcher.streams.map(Capture::finish);
        report.output = Some([stdout_hash, stderr_hash]);
        report.outcome.findings.extend(super::ownership::explain(
            self.policy(),
            if stderr.is_empty() && exit.status != 0 {
                &stdout
            } else {
                &stderr
            },
        ));
        if kept_bytes.is_some() {
            (report.outcome.stdout, report.outcome.stderr) = (stdout, stderr);
        }
        Ok((exit, shell))
    }

    /// Performs an action of Verisim's own, which is no change. It has an event only if it tries the network or
    /// reads a secret.
    pub(crate) fn perform_aside(
        &self,
        action: &Action,
        task: &TaskState,
        stage: &mut Stage,
    ) -> Result<(Exit, Outcome), Error> {
        let mut report = Report::new(
            new_id()?,
            Actor::Automation,
            Deed::of(&action.work).of_kind("check"),
        );
        let (exit, _) = self.perform(action, task, stage, &mut report)?;
        report.outcome.status = Status::Checked;
        if !(report.outcome.effects.is_empty() && report.reads.is_empty()) {
            self.sign(&report)?;
        }
        Ok((exit, report.outcome))
    }

    pub(super) fn directory_for(
        &self,
        action: &Action,
        task: &TaskState,
        is_command: bool,
    ) -> Result<PathBuf, Error> {
        let carried = task
            .directory
            .as_ref()
            .map(|directory| PathBuf::from(OsString::from(directory)));
        match action
            .directory
            .as_ref()
            .map(|chosen| self.root().join(chosen))
        {
            Some(chosen) if chosen.is_dir() => Ok(chosen.components().collect()),
            Some(chosen) => Err(Error::new(
                ErrorKind::Input,
                format!("{chosen:?} is not a directory; name one that exists"),
            )),
            None if !is_command => Ok(self.root().into()),
            // The directory may be gone, or be one that exists only outside.
            None => {
                let is_usable = |directory: &PathBuf| {
                    directory.is_dir() && !directory.starts_with(self.state.root())
                };
                let candidates = carried.into_iter().chain([self.start.clone()]);
                Ok(candidates
                    .into_iter()
                    .find(is_usable)
                    .unwrap_or(self.root().into()))
            }
        }
    }

    /// File operations get none of the task's variables, which could redefine the programs that they use.
    pub(super) fn variables_for(&self, task: Option<&TaskState>, directory: &Path) -> Variables {
        let passed = self
            .policy()
            .places()
            .variables()
            .iter()
            .filter(|(name, value)| !self.policy().withholds(name, value));
        let mut variables: Variables = passed.cloned().collect();
        for (name, value) in task.iter().flat_map(|task| &task.variables) {
            match value {
                Some(value) => variables.insert(name.into(), value.into()),
                None => variables.remove(&OsString::from(name)),
            };
        }
        // The workspace is a mount of its own, at whose edge git would stop looking for its repository.
        if !self.policy().roots().is_empty() && !self.root().join(".git").exists() {
            variables
                .entry("GIT_DISCOVERY_ACROSS_FILESYSTEM".into())
                .or_insert("1".into());
        }
        // Keep the caller's spelling of the directory, which may go through a link.
        if variables
            .get(OsStr::new("PWD"))
            .is_none_or(|spelt| Path::new(spelt).canonicalize().ok().as_deref() != Some(directory))
        {
            variables.insert("PWD".into(), directory.into());
        }
        variables
    }
}

impl Performer<'_> {
    fn perform(
        &mut self,
        carries: bool,
        watcher: &mut Watcher,
    ) -> Result<(Exit, Option<ShellState>), Error> {
        let words = |words: &[&str], path: &Path| {
            words
                .iter()
                .map(OsString::from)
                .chain([path.into()])
                .collect()
        };
        let exit = match &self.action.work {
            Work::Shell(script) => return self.shell(script, carries, watcher),
            Work::Tool { .. } => {
                return Err(Error::new(
                    ErrorKind::Input,
                    "a tool cannot be staged; give a command",
                ));
            }
            Work::Program(arguments) if arguments.is_empty() => {
                return Err(Error::new(
                    ErrorKind::Input,
                    "there is no program to run; name one",
                ));
            }
            Work::Program(arguments) => self.run(
                arguments.clone(),
                self.action.input.as_deref(),
                None,
                watcher,
            )?,
            Work::Read(path) => self.run(
                words(&["cat", "--"], &Path::new(".").join(path)),
                Some(&[]),
                None,
                watcher,
            )?,
            Work::Write(path, content) => self.write(path, content, watcher)?,
            Work::Edit { path, old, new } => self.edit(path, old, new, watcher)?,
            Work::Delete(path) => {
                self.run(words(&["rm", "-r", "--"], path), Some(&[]), None, watcher)?
            }
        };
        Ok((exit, None))
    }

    fn shell(
        &mut self,
        script: &OsStr,
        carries: bool,
        watcher: &mut Watcher,
    ) -> Result<(Exit, Option<ShellState>), Error> {
        if script.len() > SCRIPT_BYTES_MAX {
            let problem = "the script is over 128 KiB, the kernel's limit for an argument; write it to a file, or pipe it to `bash`";
            return Err(Error::new(ErrorKind::Input, problem));
        }
        let unchanged = ShellState::if_unchanged_by(script, &self.variables, &self.directory)
            .filter(|_| carries);
        let carries = carries && unchanged.is_none();
        let given = carries.then(|| self.variables.clone());
        let recorder = carries
            .then(|| Recorder::new(&mut self.variables))
            .transpose()
            .doing("prepare bash in", &self.directory)?;
        let script = if carries {
            Recorder::outlasting_traps(script)
        } else {
            script.into()
        };
        let arguments = vec!["bash".into(), "-c".into(), "--".into(), script];
        let exit = self.run(
            arguments,
            self.action.input.as_deref(),
            recorder.as_ref(),
            watcher,
        )?;
        Ok((
            exit,
            recorder
                .zip(given)
                .and_then(|(recorder, given)| recorder.finish(&given))
                .or(unchanged),
        ))
    }

    fn write(&mut self, path: &Path, content: &[u8], watcher: &mut Watcher) -> Result<Exit, Error> {
        let arguments = vec![
            "bash".into(),
            "-c".into(),
            WRITE.into(),
            "write".into(),
            path.into(),
        ];
        self.run(arguments, Some(content), None, watcher)
    }

    /// Reads and writes on one stage, so an edit made by somebody else in between is a conflict.
    fn edit(
        &mut self,
        path: &Path,
        old: &str,
        new: &str,
        watcher: &mut Watcher,
    ) -> Result<Exit, Error> {
        let mut reader = Watcher::new(Some(EDITED_BYTES_MAX), Vec::new(), u64::MAX);
        let limit = (EDITED_BYTES_MAX + 1).to_string();
        let arguments = vec![
            "head".into(),
            "-c".into(),
            limit.into(),
            "--".into(),
            Path::new(".").join(path).into(),
        ];
        let exit = self
            .sandbox
            .run(&self.command(arguments), &mut reader)
            .lift()?;
        let too_large = reader.streams[0].is_truncated();
        let [(_, content), (_, complaint)] = reader.streams.map(Capture::finish);
        let problem = match replace_once(&content, old, new) {
            _ if exit.status != 0 || exit.ending != Ending::Finished => complaint,
            _ if too_large => "the file is over 64 MiB; edit it with a command\n".into(),
            Ok(edited) => return self.write(path, &edited, watcher),
            Err(problem) => problem.into(),
        };
        watcher.output(verisim_sandbox::Stream::Error, &problem);
        let mut failed = exit;
        failed.status = 1;
        Ok(failed)
    }

    /// With `input` of `None`, the command reads this process's own.
    fn run(
        &mut self,
        arguments: Vec<OsString>,
        input: Option<&[u8]>,
        recorder: Option<&Recorder>,
        watcher: &mut Watcher,
    ) -> Result<Exit, Error> {
        let (stdin, stdout, stderr) = (std::io::stdin(), std::io::stdout(), std::io::stderr());
        let mut command = self
            .command(arguments)
            .input(input.map_or(Input::Descriptor(stdin.as_fd()), Input::Bytes));
        if self.action.streams_output {
            let output = if self.action.spares_stdout {
                stderr.as_fd()
            } else {
                stdout.as_fd()
            };
            command = command.mirror(output, stderr.as_fd());
        }
        if let Some(recorder) = recorder {
            command = command.extra(recorder.file().as_fd());
        }
        self.sandbox.run(&command, watcher).lift()
    }
}

impl<'a> Performer<'a> {
    fn command(&self, arguments: Vec<OsString>) -> Command<'a> {
        let variables = self.variables.clone().into_iter().collect();
        let mut command = Command::new(arguments, self.directory.clone(), variables)
            .time_limit(self.time_limit)
            .handles_keys(self.action.handles_keys);
        if matches!(self.action.work, Work::Shell(_)) {
            command = command.search_in(self.own_path);
        }
        self.action
            .signals
            .iter()
            .fold(command, |command, signals| command.signals(&signals.0))
    }
}

fn replace_once(content: &[u8], old: &str, new: &str) -> Result<Vec<u8>, &'static str> {
    let find = |wanted: &str| -> Vec<usize> {
        let windows = content.windows(wanted.len().max(1)).enumerate();
        windows
            .filter(|(_, window)| *window == wanted.as_bytes())
            .map(|(at, _)| at)
            .take(2)
            .collect()
    };
    let crlf = !old.contains('\r')
        && !find("\r\n").is_empty()
        && (!old.contains('\n') || find(old).is_empty());
    let spelt = |text: &str| {
        if crlf {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            text.into()
        }
    };
    let (old, new) = (spelt(old), spelt(new));
    match find(&old)[..] {
        [at] => Ok([&content[..at], new.as_bytes(), &content[at + old.len()..]].concat()),
        [] if old.is_empty() => {
            Err("the text to replace is empty; give some, or write the whole file\n")
        }
        [] => {
            Err("the text to replace is not in the file; read it again and copy the text exactly\n")
        }
        _ => Err("the text to replace occurs more than once; include more of what surrounds it\n"),
    }
}
