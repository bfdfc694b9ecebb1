//! Lets a script that only reads see the real tree, read-only, which is much quicker than a stage.
//!
//! The locator chooses, and the kernel enforces the choice: were it wrong, a write would fail.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use verisim_shell::{Command, Grammar, RedirectionKind, Step};
use verisim_store::Task;

use crate::error::Error;
use crate::job::{Job, Work};
use crate::network::secrets;
use crate::runner::Runner;
use crate::shell::Start;

/// Longer scripts mostly write, and are not worth parsing.
const SCRIPT_BYTES_MAX: usize = 4096;
const ATTRIBUTES_BYTES_MAX: u64 = 1 << 20;
/// Each is a mount.
const SECRETS_MAX: usize = 32;
/// These may need a temporary file.
const SPILLERS: [&str; 2] = ["sort", "tac"];

pub(crate) struct Reading {
    /// What must still be seen through a layer, relative to the workspace. Git refreshes its index, and only
    /// on a layer can the command's opening of a secret be told from the user's.
    pub(crate) staged: Vec<PathBuf>,
    pub(crate) secrets: BTreeSet<PathBuf>,
}

impl Reading {
    /// `None` if the job needs a whole stage.
    pub(crate) fn of(runner: &Runner, task: &Task, job: &Job) -> Result<Option<Self>, Error> {
        let Some(commands) = harmless_commands(runner, task, job)? else {
            return Ok(None);
        };
        if commands
            .iter()
            .any(|command| may_spill(command) || would_notice(command))
        {
            return Ok(None);
        }
        let root = runner.root();
        let gits: Vec<&Command> = commands
            .iter()
            .filter(|command| runs(command, "git"))
            .collect();
        let uses_git = !gits.is_empty();
        if uses_git && (may_filter(root) || !gits.iter().all(|git| is_in_repository_of(root, git)))
        {
            return Ok(None);
        }

        if gits.iter().any(|git| is_diff(git)) && may_convert(runner, task, job)? {
            return Ok(None);
        }

        let secrets = secrets(runner, &task.id)?;
        if secrets.len() > SECRETS_MAX {
            return Ok(None);
        }
        let mut staged = Vec::new();
        for secret in &secrets {
            let Ok(relative) = secret.strip_prefix(root) else {
                return Ok(None);
            };
            staged.push(relative.into());
        }
        if uses_git {
            staged.push(".git".into());
        }
        Ok(Some(Self { staged, secrets }))
    }
}

/// The commands of the job, if it is a script that the locator clears.
pub(crate) fn harmless_commands(
    runner: &Runner,
    task: &Task,
    job: &Job,
) -> Result<Option<Vec<Command>>, Error> {
    let Work::Shell(script) = &job.work else {
        return Ok(None);
    };
    if script.len() > SCRIPT_BYTES_MAX || !job.options.variables.is_empty() {
        return Ok(None);
    }
    let Some(Ok(step)) = script.to_str().map(Step::parse) else {
        return Ok(None);
    };
    let state = Start::of_job(runner, task, job)?.into_state();
    Ok(Grammar::new()
        .git_queries_only_read(true)
        .cleared_commands(&state, &step))
}

pub(crate) fn runs(command: &Command, program: &str) -> bool {
    command
        .words()
        .first()
        .is_some_and(|name| Path::new(name.text()).ends_with(program))
}

/// Whether git would use `root`'s own `.git`, and that is a directory.
fn is_in_repository_of(root: &Path, command: &Command) -> bool {
    let nearest = command
        .directory()
        .ancestors()
        .find(|above| above.join(".git").exists());
    nearest == Some(root)
        && root
            .join(".git")
            .symlink_metadata()
            .is_ok_and(|info| info.is_dir())
}

/// A filter of git's may need a temporary file too. The agent may have made the attributes a FIFO, or endless.
fn may_filter(root: &Path) -> bool {
    let path = root.join(".gitattributes");
    let Ok(info) = path.symlink_metadata() else {
        return false;
    };
    !info.is_file()
        || info.len() > ATTRIBUTES_BYTES_MAX
        || std::fs::read_to_string(&path).is_ok_and(|text| text.contains("filter="))
}

fn is_diff(git: &Command) -> bool {
    git.words().get(1).is_some_and(|word| word.text() == "diff")
}

/// Whether `git diff` may give a program a temporary file.
fn may_convert(runner: &Runner, task: &Task, job: &Job) -> Result<bool, Error> {
    let start = Start::of_job(runner, task, job)?;
    let is_setting = |name: &OsStr| {
        name == "GIT_EXTERNAL_DIFF" || name.as_encoded_bytes().starts_with(b"GIT_CONFIG")
    };
    Ok(start.variables.iter().any(|(name, _)| is_setting(name))
        || verisim_stage::has_diff_program(runner.root(), runner.policy.places()))
}

/// Nothing is writable there, and `.git` and the secrets are on mounts of their own.
fn would_notice(command: &Command) -> bool {
    command.words().iter().any(|word| match word.text() {
        "-writable" | "-xdev" | "-mount" | "--one-file-system" => true,
        "-w" => runs(command, "test") || runs(command, "["),
        word => runs(command, "du") && word.starts_with('-') && word.contains('x'),
    })
}

/// `find -exec` names its program among the arguments.
fn may_spill(command: &Command) -> bool {
    let spills = |word: &str| {
        SPILLERS
            .iter()
            .any(|spiller| Path::new(word).ends_with(spiller))
    };
    command.words().iter().any(|word| spills(word.text()))
        || command
            .redirections()
            .iter()
            .any(|redirection| redirection.kind() == RedirectionKind::Text)
}
