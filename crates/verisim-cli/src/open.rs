//! Opens the workspace that the common options name.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use verisim_runtime::clients::quote;
use verisim_runtime::{Actor, Builder, Workspace};

use crate::args::Common;
use crate::error::Result;
use crate::render::terminal::{Screen, WARNING};

/// How many changes are searched for the task that worked last.
const RECENT_CHANGES: usize = 10;

pub(crate) fn workspace(common: &Common) -> Result<Workspace> {
    Ok(builder(common).open()?)
}

/// The same, for a command that acts on one task. An agent client's conversation is a task whose name the user has
/// never seen, so it is easily missed.
pub(crate) fn task(common: &Common) -> Result<Workspace> {
    let workspace = workspace(common)?;
    if common.task.is_none()
        && !common.json
        && let Some(name) = last_active_task(&workspace)
    {
        let hint = format!(
            "verisim: this is the unnamed task. For the one that worked here last, give `--task {}`.",
            quote(&name)
        );
        Screen::errors().line(WARNING, hint);
    }
    Ok(workspace)
}

pub(crate) fn builder(common: &Common) -> Builder {
    builder_in(common.start(), common)
}

pub(crate) fn builder_in(directory: &Path, common: &Common) -> Builder {
    let mut builder = Workspace::builder(directory);
    for file in &common.policies {
        builder = builder.policy_file(file);
    }
    if let Some(name) = &common.task {
        builder = builder.task(name);
    }
    // An agent that could replace this program would be its own guard next time.
    if let Ok(program) = env::current_exe() {
        // A supervisor starts in another directory.
        let policies = Vec::from_iter(common.policies.iter().flat_map(std::path::absolute));
        builder = builder
            .protect(&program)
            .supervisor(move |task| supervisor(&program, &policies, task));
    }
    builder
}

fn supervisor(program: &Path, policies: &[PathBuf], task: Option<&str>) -> Command {
    let mut command = Command::new(program);
    for file in policies {
        command.arg("--policy").arg(file);
    }
    command.args(task.map(|name| format!("--task={name}")));
    command.arg("supervise");
    command
}

fn last_active_task(workspace: &Workspace) -> Option<String> {
    let history = workspace.history(RECENT_CHANGES).ok()?;
    let record = history
        .iter()
        .find(|record| record.actor() == Actor::Agent)?;
    record.task().map(String::from)
}
