//! Opening a workspace: where it is, where the state is, and which policy holds.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use verisim_contracts::Contract;
use verisim_exec::{Runner, real_directory};
use verisim_gate::Places;
use verisim_store::{Claim, Store};

use crate::context::{Additions, Context};
use crate::conversation;
use crate::doctor::{self, Diagnosis};
use crate::error::{Error, ErrorKind};
use crate::ledger::{self, moves};
use crate::outcome::{Outcome, Review};
use crate::policies::{Choices, Policies, Policy};
use crate::tool::Tool;
use crate::workspace::Workspace;

const TASK_NAME_BYTES_MAX: usize = 256;

/// The choices for opening a [`Workspace`].
#[derive(Clone)]
#[must_use]
pub struct Builder {
    directory: PathBuf,
    task: Option<String>,
    state: Option<PathBuf>,
    variables: Option<Vec<(OsString, OsString)>>,
    choices: Choices,
    additions: Additions,
}

impl Workspace {
    /// Opens the workspace around `directory` with every default; see [`Workspace::builder`].
    ///
    /// # Errors
    /// As [`Builder::open`].
    pub fn open(directory: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::builder(directory).open()
    }

    /// The workspace is the nearest directory at or above `directory` that has `.verisim` or `.git`, or else
    /// `directory` itself. Commands start in `directory`.
    pub fn builder(directory: impl Into<PathBuf>) -> Builder {
        Builder {
            directory: directory.into(),
            task: None,
            state: None,
            variables: None,
            choices: Choices::default(),
            additions: Additions::default(),
        }
    }
}

impl Builder {
    /// Names the task. Its commands share a working directory, exported variables and budgets, across
    /// processes, until [`Workspace::end`]. Unnamed commands share only a ledger, which expires when idle.
    pub fn task(mut self, name: impl Into<String>) -> Self {
        self.task = Some(name.into());
        self
    }

    /// Adds a policy file, which is trusted. Each call adds one more.
    pub fn policy_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.choices.files.push(path.into());
        self
    }

    /// Adds rules that are built in code. Each call adds more.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.choices.texts.extend(policy.into_texts());
        self
    }

    /// Makes the directory itself the workspace, whatever is above it. A repository that it lies in cannot be changed.
    /// The policies of enclosing workspaces still tighten.
    pub fn exact_root(mut self) -> Self {
        self.choices.is_exact_root = true;
        self
    }

    /// Keeps keys, log, stages and undo data here. The default is `$VERISIM_HOME`, else
    /// `$XDG_STATE_HOME/verisim`, else `~/.local/state/verisim`.
    pub fn state_directory(mut self, path: impl Into<PathBuf>) -> Self {
        self.state = Some(path.into());
        self
    }

    /// Uses these variables instead of this process's, both to find the home, temporary and state
    /// directories and as the commands' environment. Those that look secret are still withheld.
    pub fn environment(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        self.variables = Some(
            variables
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        );
        self
    }

    /// Makes any change unsafe to what `pattern` matches, which is written as in the policy's `protected`.
    pub fn protect(mut self, pattern: impl Into<PathBuf>) -> Self {
        self.choices.protected.push(pattern.into());
        self
    }

    /// Asks `reviewer` about each held change before [`Workspace::run`] returns. It must speak for a person.
    pub fn on_hold(
        mut self,
        reviewer: impl Fn(&Outcome) -> Review + Send + Sync + 'static,
    ) -> Self {
        self.additions.reviewer = Some(Arc::new(reviewer));
        self
    }

    /// Offers a tool of your own to [`Action::tool`](crate::Action::tool), in place of any of the same name.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.additions
            .tools
            .retain(|other| other.name() != tool.name());
        self.additions.tools.push(Arc::new(tool));
        self
    }

    /// Takes the goal from this file instead of the workspace's `.verisim/goal.yaml`.
    pub fn goal_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.additions.goal_file = Some(path.into());
        self
    }

    /// Adds a contract of your own to the goal. With one, there need be no goal file.
    pub fn contract(mut self, contract: impl Contract + 'static) -> Self {
        self.additions.contracts.push(Arc::new(contract));
        self
    }

    /// Has background processes looked after by the program that `command` makes for the task's name, and not by a thread that ends
    /// with this process. It is started in the workspace, and must open that alike and call
    /// [`Workspace::supervise`].
    pub fn supervisor(
        mut self,
        command: impl Fn(Option<&str>) -> Command + Send + Sync + 'static,
    ) -> Self {
        self.additions.supervisor = Some(Arc::new(command));
        self
    }

    /// Finds the workspace, reads its policy, and makes the state directory if need be.
    ///
    /// # Errors
    /// If a policy is broken, or the state is unusable.
    pub fn open(self) -> Result<Workspace, Error> {
        Ok(Workspace {
            context: self.into_context()?,
        })
    }

    /// As [`Builder::open`], but a named task stays in the workspace in which this was first called for it, so
    /// that `cd` cannot make another one fair game.
    ///
    /// # Errors
    /// As there.
    pub fn open_where_begun(self) -> Result<Workspace, Error> {
        let here = self.clone().into_context()?;
        let Some(name) = here.task_name() else {
            return Ok(Workspace { context: here });
        };
        let directory = here.store().pin_conversation(name, here.root())?;
        if directory == here.root() {
            return Ok(Workspace { context: here });
        }
        let mut context = Self { directory, ..self }.into_context()?;
        context.runner.start = here.runner.start;
        Ok(Workspace { context })
    }

    /// Checks the policy, the state and the kernel, by running a command that changes and records nothing.
    pub fn diagnose(self) -> Vec<Diagnosis> {
        doctor::diagnose(self.into_context())
    }

    /// The directory in the state where it is noted what installing hooks has done to a client's settings. No policy
    /// is read for this.
    ///
    /// # Errors
    /// If the state is unusable.
    pub fn installs_directory(self) -> Result<PathBuf, Error> {
        let variables = self
            .variables
            .unwrap_or_else(|| std::env::vars_os().collect());
        let start = real_directory(&self.directory).unwrap_or(self.directory);
        let store = Store::open(self.state, &find_places(&start, variables, &self.choices))?;
        Ok(store.installs())
    }

    fn into_context(self) -> Result<Context, Error> {
        let context = self.clone().read_context()?;
        let store = context.store();
        if store.moved_from(context.root()).is_none() {
            return Ok(context);
        }
        let lock = ledger::lock(&context)?;
        // Another process may have been quicker.
        if let Some(from) = store.moved_from(context.root()) {
            moves::take_over(&lock, &from, Claim::Own)?;
        }
        // The trust in its policy has moved with it.
        self.read_context()
    }

    fn read_context(self) -> Result<Context, Error> {
        if self
            .task
            .as_ref()
            .is_some_and(|name| name.is_empty() || name.len() > TASK_NAME_BYTES_MAX)
        {
            let problem =
                format!("a task's name must have 1 to {TASK_NAME_BYTES_MAX} bytes; choose another");
            return Err(Error::new(ErrorKind::Input, problem));
        }
        let Some(start) = real_directory(&self.directory) else {
            let problem = format!(
                "{:?} is not a directory; name one that exists",
                self.directory
            );
            return Err(Error::new(ErrorKind::Input, problem));
        };
        let variables = self
            .variables
            .unwrap_or_else(|| std::env::vars_os().collect());
        let places = find_places(&start, variables, &self.choices);
        let store = Store::open(self.state, &places)?;
        let client_rules =
            conversation::client_rules(&store, places.workspace(), self.task.as_deref())?;
        let policies = Policies::load(
            places,
            &self.choices,
            self.additions.goal_file.as_deref(),
            client_rules,
            &store,
        )?;
        Ok(Context {
            runner: Runner::new(
                policies.policy(),
                policies.digest(),
                store,
                start,
                self.task,
            ),
            policies: policies.into(),
            additions: self.additions.into(),
        })
    }
}

/// Whether this process is on a stage already. That stage judges all that it does, and no workspace can run
/// anything there.
pub fn is_inside_stage() -> bool {
    verisim_sandbox::is_inside()
}

fn find_places(start: &Path, variables: Vec<(OsString, OsString)>, choices: &Choices) -> Places {
    let home = directory_named("HOME", &variables);
    let usual = ["/tmp", "/var/tmp"].map(|path| real_directory(Path::new(path)));
    let mut temporary = Vec::new();
    for directory in usual
        .into_iter()
        .flatten()
        .chain(directory_named("TMPDIR", &variables))
    {
        if !temporary.contains(&directory) {
            temporary.push(directory);
        }
    }
    // Any command may leave a marker in a temporary directory, which must not make all of it a workspace.
    let mut candidates = start
        .ancestors()
        .take_while(|above| !temporary.iter().any(|shared| shared == above));
    let workspace = candidates
        .find(|above| choices.is_exact_root || is_marked(above))
        .unwrap_or(start);
    Places::new(workspace.into(), home, temporary, variables)
}

fn is_marked(directory: &Path) -> bool {
    [".verisim", ".git"]
        .iter()
        .any(|mark| directory.join(mark).symlink_metadata().is_ok())
}

fn directory_named(variable: &str, variables: &[(OsString, OsString)]) -> Option<PathBuf> {
    let (_, value) = variables.iter().find(|(name, _)| name == variable)?;
    let path = Path::new(value);
    if !path.is_absolute() {
        return None;
    }
    // A service account's home is often `/`, which is nobody's.
    real_directory(path).filter(|real| real.parent().is_some())
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("directory", &self.directory)
            .field("task", &self.task)
            .finish_non_exhaustive()
    }
}
