//! Writes a starter goal and policy.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use verisim_contracts::{Goal, Starter};
use verisim_intent::Planner;
use verisim_store::Doing;

use super::goal::own_goal_file;
use super::trial::{Trial, try_goal};
use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::policies::POLICY_FILE;
use crate::ways::plan;

const TASK_BYTES_MAX: usize = 64 << 10;
const PROPOSED_MAX: usize = 10;
const ASK_FOR_CHECKS: &str = "Do not do the task below. Give at most five commands that check it. Each runs by itself at the top of \
    the workspace, changes nothing, and exits with 0 only once the task is done. The project's tests are run already.";

/// What [`Workspace::init`](crate::Workspace::init) did.
#[derive(Clone, Debug, Serialize)]
pub struct Initialised {
    directory: String,
    project: &'static str,
    counts_tests: bool,
    guards_tests: bool,
    written: Vec<&'static str>,
    kept: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trial: Option<Trial>,
}

impl Initialised {
    /// The kind of project that was detected, such as `cargo`, or `unknown`.
    pub fn project(&self) -> &str {
        self.project
    }

    /// The workspace.
    pub fn directory(&self) -> &str {
        &self.directory
    }

    /// Whether the starter goal has a `tests` contract. Without one, code that exits early with status 0 passes.
    pub fn counts_tests(&self) -> bool {
        self.counts_tests
    }

    /// Whether tests were found to make read-only. If not, an agent may weaken them.
    pub fn guards_tests(&self) -> bool {
        self.guards_tests
    }

    /// The new files, relative to the workspace.
    pub fn written(&self) -> &[&str] {
        &self.written
    }

    /// The files that were there already.
    pub fn kept(&self) -> &[&str] {
        &self.kept
    }

    /// How a goal that was drafted from a task has fared.
    pub fn trial(&self) -> Option<&Trial> {
        self.trial.as_ref()
    }
}

pub(crate) fn init(context: &Context) -> Result<Initialised, Error> {
    write(context, &verisim_contracts::starter(context.root()))
}

pub(crate) fn init_from(
    context: &Context,
    task: &str,
    planner: Option<&mut dyn Planner>,
) -> Result<Initialised, Error> {
    if task.trim().is_empty() || task.len() > TASK_BYTES_MAX {
        let problem = "the task is empty or has over 64 KiB; say it in a few sentences";
        return Err(Error::new(ErrorKind::Input, problem));
    }
    if let Some(name) = own_goal_file(context.root()) {
        let problem = format!(
            "there is a goal already; move {name} away to draft another, or try it with `verisim contracts check`"
        );
        return Err(Error::new(ErrorKind::Goal, problem));
    }
    let checks = match planner {
        Some(planner) => proposed_checks(context, task, planner)?,
        None => Vec::new(),
    };
    let draft = verisim_contracts::draft(context.root(), task.trim(), &checks);
    let mut done = write(context, &draft)?;
    done.trial = Some(try_goal(context)?);
    Ok(done)
}

fn proposed_checks(
    context: &Context,
    task: &str,
    planner: &mut dyn Planner,
) -> Result<Vec<String>, Error> {
    let request = plan::request(context, &format!("{ASK_FOR_CHECKS}\n\n{task}"))?;
    let answer = planner.plan(&request.in_directory("."));
    let plan = answer.map_err(|error| Error::wrap(ErrorKind::Planner, error))?;
    if plan.steps().len() > PROPOSED_MAX {
        let problem = format!(
            "the planner proposes over {PROPOSED_MAX} checks; ask again, or use another model"
        );
        return Err(Error::new(ErrorKind::Planner, problem));
    }
    Ok(plan.steps().to_vec())
}

fn write(context: &Context, starter: &Starter) -> Result<Initialised, Error> {
    context.policies.check_workspace()?;
    let mut done = Initialised {
        directory: context.scope(),
        project: starter.kind(),
        counts_tests: starter.counts_tests(),
        guards_tests: starter.guards_tests(),
        written: Vec::new(),
        kept: Vec::new(),
        trial: None,
    };
    // A new goal would take the place of VERA's.
    let goal_file = own_goal_file(context.root()).unwrap_or(Goal::FILES[0]);
    for (name, text) in [(goal_file, starter.goal()), (POLICY_FILE, starter.policy())] {
        let path = context.root().join(name);
        if write_unless_there(&path, text)? {
            done.written.push(name);
        } else {
            done.kept.push(name);
        }
    }
    Ok(done)
}

/// Returns whether it was written.
fn write_unless_there(path: &Path, text: &str) -> Result<bool, Error> {
    if let Some(directory) = path.parent() {
        fs::create_dir_all(directory).doing("create the directory of", path)?;
    }
    let mut file = match File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
        file => file.doing("write", path)?,
    };
    file.write_all(text.as_bytes()).doing("write", path)?;
    Ok(true)
}
