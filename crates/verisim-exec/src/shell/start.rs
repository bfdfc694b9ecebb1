//! Where a job starts, and with which variables.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use verisim_sandbox::RUNTIME_DIRECTORY;
use verisim_shell::{RealTree, State};
use verisim_store::Task;

use crate::error::Error;
use crate::job::Job;
use crate::runner::Runner;

const RUNTIME_VARIABLE: &str = "XDG_RUNTIME_DIR";

/// An environment.
pub type Variables = BTreeMap<OsString, OsString>;

/// Where a job starts, and with which variables.
#[derive(Clone, Debug)]
pub struct Start {
    /// Its working directory.
    pub directory: PathBuf,
    /// Its environment.
    pub variables: Variables,
}

impl Start {
    /// For the task's next command.
    pub fn of_task(runner: &Runner, task: &Task) -> Self {
        let directory = directory_of_task(runner, task);
        Self {
            variables: variables(runner, Some(task), &directory),
            directory,
        }
    }

    /// The working directory of `job`.
    pub fn directory_of_job(runner: &Runner, task: &Task, job: &Job) -> Result<PathBuf, Error> {
        let Some(chosen) = &job.options.directory else {
            let is_command = job.work.is_command();
            return Ok(if is_command {
                directory_of_task(runner, task)
            } else {
                runner.root().into()
            });
        };
        let chosen = runner.root().join(chosen);
        if !job.options.is_directory_staged && !chosen.is_dir() {
            return Err(Error::Input(format!(
                "{chosen:?} is not a directory; name one that exists"
            )));
        }
        Ok(chosen.components().collect())
    }

    pub(crate) fn of_job(runner: &Runner, task: &Task, job: &Job) -> Result<Self, Error> {
        let directory = Self::directory_of_job(runner, task, job)?;
        // A file action gets none of the task's variables, which could redefine the programs that it uses.
        let carrying = job.work.is_command().then_some(task);
        let mut variables = variables(runner, carrying, &directory);
        if !job.work.is_command() {
            // Its errors are told apart by their words.
            variables.retain(|name, _| name != "LC_ALL" && name != "LANGUAGE");
            variables.insert("LC_MESSAGES".into(), "C".into());
            return Ok(Self {
                directory,
                variables,
            });
        }
        for (name, value) in &job.options.variables {
            if name.is_empty() || name.as_bytes().contains(&b'=') {
                return Err(Error::Input(format!(
                    "{name:?} cannot be a variable's name; give one without `=`"
                )));
            }
            variables.insert(name.clone(), value.clone());
        }
        Ok(Self {
            directory,
            variables,
        })
    }

    /// The directory as the shell spells it, which may be through a link.
    pub fn spelt_directory(&self) -> &Path {
        match self.variables.get(OsStr::new("PWD")) {
            Some(spelt) => Path::new(spelt),
            None => &self.directory,
        }
    }

    /// The same, with the real tree, as the locator and the model see it.
    pub fn into_state(self) -> State {
        let directory = self.spelt_directory().to_path_buf();
        State::new(Arc::new(RealTree::new()), directory, self.variables)
    }
}

fn directory_of_task(runner: &Runner, task: &Task) -> PathBuf {
    let carried = task.directory.as_ref().map(|directory| directory.to_path());
    for directory in carried.iter().chain([&runner.start]) {
        // It may be gone, or be one that exists only outside.
        if directory.is_dir() && !directory.starts_with(runner.store.root()) {
            return directory.clone();
        }
    }
    runner.root().into()
}

fn variables(runner: &Runner, carrying: Option<&Task>, directory: &Path) -> Variables {
    let policy = &runner.policy;
    let own = policy.places().variables().iter();
    let mut variables: Variables = own
        .filter(|(name, value)| !policy.withholds(name, value))
        .cloned()
        .collect();
    crate::network::put_placeholders(policy, &mut variables);
    // A program finds a granted socket there only by the real name.
    let real_runtime = policy.places().variable(RUNTIME_VARIABLE);
    if !real_runtime.is_some_and(|real| {
        policy
            .sockets()
            .iter()
            .any(|socket| socket.starts_with(real))
    }) {
        let private = OsStr::from_bytes(RUNTIME_DIRECTORY.to_bytes());
        variables.insert(RUNTIME_VARIABLE.into(), private.into());
    }
    for (name, value) in carrying.iter().flat_map(|task| &task.variables) {
        match value {
            Some(value) => variables.insert(name.into(), value.into()),
            None => variables.remove(&OsString::from(name)),
        };
    }
    // The workspace is a mount of its own, at whose edge git would stop looking for its repository.
    if !policy.roots().is_empty() && !runner.root().join(".git").exists() {
        variables
            .entry("GIT_DISCOVERY_ACROSS_FILESYSTEM".into())
            .or_insert("1".into());
    }
    // Keep the caller's spelling of the directory, which may go through a link.
    let leads_here = |spelt: &OsString| {
        Path::new(spelt)
            .canonicalize()
            .is_ok_and(|real| real == directory)
    };
    if !variables.get(OsStr::new("PWD")).is_some_and(leads_here) {
        variables.insert("PWD".into(), directory.into());
    }
    variables
}
