//! Lets a script that only reads see the real tree, read-only, which is much quicker than a stage.
//!
//! The locator chooses, and the kernel enforces the choice: were it wrong, a write would fail.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use verisim_shell::{Command, Grammar, RealTree, RedirectionKind, State, Step};

use crate::action::Work;
use crate::store::TaskState;
use crate::{Action, Error, Workspace};

/// Longer scripts mostly write, and are not worth parsing.
const SCRIPT_BYTES_MAX: usize = 4096;
const ATTRIBUTES_BYTES_MAX: u64 = 1 << 20;
/// Each is a mount.
const SECRETS_MAX: usize = 32;
/// These may need a temporary file.
const SPILLERS: [&str; 2] = ["sort", "tac"];

pub(super) struct Reading {
    /// What must still be seen through a layer, relative to the workspace. Git refreshes its index, and only
    /// on a layer can the command's opening of a secret be told from the user's.
    pub(super) staged: Vec<PathBuf>,
    pub(super) secrets: BTreeSet<PathBuf>,
}

impl Workspace {
    /// `None` if the action needs a whole stage.
    pub(super) fn as_reading(
        &self,
        action: &Action,
        task: &TaskState,
    ) -> Result<Option<Reading>, Error> {
        let Some(commands) = self.commands_if_reading(action, task)? else {
            return Ok(None);
        };
        let repository = self.root().join(".git");
        let mut gits = commands
            .iter()
            .filter(|command| runs(command, "git"))
            .peekable();
        let uses_git = gits.peek().is_some();
        let is_in_repository = |command: &Command| {
            let nearest = command
                .directory()
                .ancestors()
                .map(|above| above.join(".git"))
                .find(|git| git.exists());
            nearest.is_some_and(|git| {
                git == repository && git.symlink_metadata().is_ok_and(|info| info.is_dir())
            })
        };
        let needs_stage = |command: &Command| may_spill(command) || would_notice(command);
        if commands.iter().any(needs_stage)
            || (uses_git && may_filter(self.root()))
            || !gits.all(is_in_repository)
        {
            return Ok(None);
        }
        let secrets = self.secrets_of(&task.life)?;
        let paths = secrets.iter().chain(uses_git.then_some(&repository));
        let staged: Option<Vec<_>> = paths
            .map(|path| path.strip_prefix(self.root()).ok().map(Into::into))
            .collect();
        Ok(staged
            .filter(|_| secrets.len() <= SECRETS_MAX)
            .map(|staged| Reading { staged, secrets }))
    }

    fn commands_if_reading(
        &self,
        action: &Action,
        task: &TaskState,
    ) -> Result<Option<Vec<Command>>, Error> {
        let Work::Shell(script) = &action.work else {
            return Ok(None);
        };
        let text = script
            .to_str()
            .filter(|text| text.len() <= SCRIPT_BYTES_MAX && action.variables.is_empty());
        let Some(step) = text.and_then(|text| Step::parse(text).ok()) else {
            return Ok(None);
        };
        let directory = self.directory_for(action, task, true)?;
        let variables = self.variables_for(Some(task), &directory);
        let directory = variables
            .get(std::ffi::OsStr::new("PWD"))
            .map_or(directory, PathBuf::from);
        let state = State::new(Arc::new(RealTree::new()), directory, variables);
        Ok(Grammar::new()
            .git_queries_only_read(true)
            .cleared_commands(&state, &step))
    }
}

fn runs(command: &Command, program: &str) -> bool {
    command
        .words()
        .first()
        .is_some_and(|name| Path::new(name.text()).ends_with(program))
}

/// A filter of git's may need a temporary file too. The agent may have made the attributes a FIFO, or endless.
fn may_filter(root: &Path) -> bool {
    let path = root.join(".gitattributes");
    path.symlink_metadata().is_ok_and(|info| {
        !info.is_file()
            || info.len() > ATTRIBUTES_BYTES_MAX
            || std::fs::read_to_string(&path).is_ok_and(|text| text.contains("filter="))
    })
}

/// Nothing is writable there, and `.git` and the secrets are on mounts of their own.
fn would_notice(command: &Command) -> bool {
    command
        .words()
        .iter()
        .map(|word| word.text())
        .any(|word| match word {
            "-writable" | "-xdev" | "-mount" | "--one-file-system" => true,
            "-w" => runs(command, "test") || runs(command, "["),
            _ => runs(command, "du") && word.starts_with('-') && word.contains('x'),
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
