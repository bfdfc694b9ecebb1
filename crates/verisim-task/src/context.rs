//! What every part of the crate works with: one workspace, its policy and state, and the embedder's additions.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use verisim_contracts::Contract;
use verisim_exec::{Runner, follow_links_above};
use verisim_gate::{Policy, normalised, path_text};
use verisim_store::{Store, Task, TaskFile};

use crate::error::Error;
use crate::outcome::{Outcome, Review};
use crate::policies::Policies;
use crate::tool::Tool;

pub(crate) type Reviewer = Arc<dyn Fn(&Outcome) -> Review + Send + Sync>;
/// Makes the command that supervises the task of this name.
pub(crate) type Supervisor = Arc<dyn Fn(Option<&str>) -> Command + Send + Sync>;

/// Clones are cheap.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) runner: Runner,
    pub(crate) policies: Arc<Policies>,
    pub(crate) additions: Arc<Additions>,
}

/// What the embedder has given to the builder.
#[derive(Clone, Default)]
pub(crate) struct Additions {
    pub(crate) reviewer: Option<Reviewer>,
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    pub(crate) goal_file: Option<PathBuf>,
    pub(crate) contracts: Vec<Arc<dyn Contract>>,
    pub(crate) supervisor: Option<Supervisor>,
}

impl Context {
    /// The same workspace under other policies.
    pub(crate) fn with_policies(&self, policies: Policies) -> Self {
        let mut context = self.clone();
        context.runner.policy = policies.policy();
        context.runner.policy_digest = policies.digest();
        context.policies = policies.into();
        context
    }

    pub(crate) fn root(&self) -> &Path {
        self.runner.root()
    }

    /// What a person may mean by `path`: as it is spelt, and where the links above it lead now.
    pub(crate) fn spellings_of(&self, path: &Path) -> [PathBuf; 2] {
        let path = self.runner.start.join(path);
        [normalised(&path), normalised(&follow_links_above(&path))]
    }

    /// Names this workspace, and its lineage, in the log.
    pub(crate) fn scope(&self) -> String {
        path_text(self.root())
    }

    /// The policy as its files have it. To ask what is protected or hidden, use [`Context::current_policy`].
    pub(crate) fn policy(&self) -> &Policy {
        &self.runner.policy
    }

    /// The policy, extended to wherever its paths lead now.
    pub(crate) fn current_policy(&self) -> Result<Policy, Error> {
        Ok(self.runner.current_policy()?)
    }

    pub(crate) fn store(&self) -> &Store {
        &self.runner.store
    }

    pub(crate) fn task_name(&self) -> Option<&str> {
        self.runner.task_name.as_deref()
    }

    /// Whether a change by the task of this name is ours to list and undo. Without a name, every one is.
    pub(crate) fn sees(&self, task_name: Option<&str>) -> bool {
        self.task_name().is_none() || self.task_name() == task_name
    }

    /// The task's file, locked, and the task, which is a new one if it has not begun or has expired.
    pub(crate) fn lock_task(&self) -> Result<(TaskFile, Task), Error> {
        let mut file = TaskFile::lock(&self.runner.task_directory())?;
        let task = match file.read()? {
            Some(task)
                if task.name.is_some() || !task.is_idle_for(self.policy().limits().idle()) =>
            {
                task
            }
            _ => Task::new(self.root(), self.task_name())?,
        };
        Ok((file, task))
    }

    /// The task, without counting a step or beginning it.
    pub(crate) fn peek_task(&self) -> Result<Task, Error> {
        Ok(self.lock_task()?.1)
    }

    /// The task, begun if need be, for Verisim's own work, which counts as no step and carries no shell.
    pub(crate) fn begin_task(&self) -> Result<Task, Error> {
        let (file, mut task) = self.lock_task()?;
        file.write(&mut task)?;
        Ok(task.without_shell())
    }
}
