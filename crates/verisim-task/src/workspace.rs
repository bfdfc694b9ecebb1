//! Opening a workspace: where it is, where the state is, and which policy holds.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use verisim_contracts::Contract;
use verisim_evidence::Log;
use verisim_gate::{Places, Policy};

use crate::contracts::GoalSource;
use crate::error::Lift;
use crate::policies::Policies;
use crate::run::Spares;
use crate::store::State;
use crate::{Error, ErrorKind, Outcome, Review, Tool};

const TASK_NAME_BYTES_MAX: usize = 256;

type Reviewer = Arc<dyn Fn(&Outcome) -> Review + Send + Sync>;

/// A directory in which an agent works on one task, behind the gate.
///
/// Any number of threads and processes may use one workspace at once. Calls block, so an async host makes
/// them from a blocking thread. The policy is read when the workspace is opened.
///
/// Keep it open, or clone it: from its second action it has a sandbox half built beforehand, by two idle
/// processes that end when the last clone is dropped.
#[derive(Clone)]
pub struct Workspace {
    /// Where commands start, unless their task is elsewhere.
    pub(crate) start: PathBuf,
    pub(crate) task: Option<String>,
    pub(crate) policies: Policies,
    pub(crate) state: State,
    pub(crate) reviewer: Option<Reviewer>,
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    pub(crate) goal: GoalSource,
    pub(crate) spares: Arc<Spares>,
    log: Arc<Mutex<Option<Log>>>,
}

/// The choices for opening a [`Workspace`].
#[derive(Clone)]
#[must_use]
pub struct Builder {
    directory: PathBuf,
    task: Option<String>,
    policy_file: Option<PathBuf>,
    state: Option<PathBuf>,
    variables: Option<Vec<(OsString, OsString)>>,
    protected: Vec<PathBuf>,
    reviewer: Option<Reviewer>,
    tools: Vec<Arc<dyn Tool>>,
    goal: GoalSource,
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
        let (task, policy_file, state, variables, protected, reviewer, tools, goal) =
            Default::default();
        Builder {
            directory: directory.into(),
            task,
            policy_file,
            state,
            variables,
            protected,
            reviewer,
            tools,
            goal,
        }
    }

    /// The workspace's directory.
    pub fn root(&self) -> &Path {
        self.policy().places().workspace()
    }

    /// The directory of the signed log, which all workspaces of one state directory share.
    pub fn evidence_directory(&self) -> PathBuf {
        self.state.evidence()
    }

    /// Accepts the workspace's `.verisim/policy.yaml` as it was read, so that it may loosen the defaults.
    /// Returns the keys that take effect by this. Any later edit needs trusting again.
    ///
    /// # Errors
    /// If there is no such file, or one of its `roots` is missing.
    pub fn trust(&mut self) -> Result<Vec<&'static str>, Error> {
        let (policies, keys) = self.policies.with_trust()?;
        self.sign_trust(&policies, &keys)?;
        policies.store_trust(&self.state)?;
        self.policies = policies;
        Ok(keys)
    }

    pub(crate) fn policy(&self) -> &Policy {
        self.policies.policy()
    }

    /// The same workspace under a further policy, given by its name and text.
    pub(crate) fn with_policy(&self, more: Option<(&str, String)>) -> Result<Self, Error> {
        let policies = more
            .map(|(name, text)| self.policies.with_built_in(name, &text))
            .transpose()?;
        Ok(Self {
            policies: policies.unwrap_or_else(|| self.policies.clone()),
            ..self.clone()
        })
    }

    /// The log is opened on first use, which a command overlaps with the building of its sandbox.
    pub(crate) fn with_log<T>(
        &self,
        work: impl FnOnce(&Log) -> Result<T, verisim_evidence::Error>,
    ) -> Result<T, Error> {
        let mut slot = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        let log = match slot.take() {
            Some(log) => log,
            None => Log::open(&self.state.evidence()).lift()?,
        };
        work(slot.insert(log)).lift()
    }
}

impl Builder {
    /// Names the task. Its commands share a working directory, exported variables and budgets, across
    /// processes, until [`Workspace::end`]. Unnamed commands share only a ledger, which expires when idle.
    pub fn task(mut self, name: impl Into<String>) -> Self {
        self.task = Some(name.into());
        self
    }

    /// Adds a policy file, which is trusted.
    pub fn policy_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.policy_file = Some(path.into());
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

    /// Makes any change to `path`, relative to the workspace, unsafe.
    pub fn protect(mut self, path: impl Into<PathBuf>) -> Self {
        self.protected.push(path.into());
        self
    }

    /// Asks `reviewer` about each held change before [`Workspace::run`] returns. It must speak for a person.
    pub fn on_hold(
        mut self,
        reviewer: impl Fn(&Outcome) -> Review + Send + Sync + 'static,
    ) -> Self {
        self.reviewer = Some(Arc::new(reviewer));
        self
    }

    /// Offers a tool of your own to [`Action::tool`](crate::Action::tool), in place of any of the same name.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.tools.retain(|other| other.name() != tool.name());
        self.tools.push(Arc::new(tool));
        self
    }

    /// Takes the goal from this file instead of the workspace's `.verisim/goal.yaml`.
    pub fn goal_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.goal.file = Some(path.into());
        self
    }

    /// Adds a contract of your own to the goal. With one, there need be no goal file.
    pub fn contract(mut self, contract: impl Contract + 'static) -> Self {
        self.goal.contracts.push(Arc::new(contract));
        self
    }

    pub(crate) fn in_directory(self, directory: PathBuf) -> Self {
        Self { directory, ..self }
    }

    /// Finds the workspace, reads its policy, and makes the state directory if need be.
    ///
    /// # Errors
    /// If a policy is broken, the state is unusable, or the workspace would be the home directory or one
    /// above it and no trusted policy names that among its `roots`.
    pub fn open(self) -> Result<Workspace, Error> {
        let input = |message: String| Error::new(ErrorKind::Input, message);
        if self
            .task
            .as_ref()
            .is_some_and(|name| name.is_empty() || name.len() > TASK_NAME_BYTES_MAX)
        {
            return Err(input(format!(
                "a task's name must have 1 to {TASK_NAME_BYTES_MAX} bytes; choose another"
            )));
        }
        let start = real_directory(&self.directory).ok_or_else(|| {
            input(format!(
                "{:?} is not a directory; name one that exists",
                self.directory
            ))
        })?;
        let places = find_places(
            &start,
            self.variables
                .unwrap_or_else(|| std::env::vars_os().collect()),
        );
        let state = State::open(self.state, &places)?;
        let protected = self
            .protected
            .iter()
            .map(|path| places.workspace().join(path).components().collect());
        let goal = self
            .goal
            .file
            .iter()
            .filter_map(|path| path.canonicalize().ok());
        let protected = protected.chain(goal).chain([state.root().into()]).collect();
        let policies = Policies::load(places, self.policy_file.as_deref(), protected, &state)?;
        Ok(Workspace {
            start,
            task: self.task,
            policies,
            state,
            reviewer: self.reviewer,
            tools: self.tools,
            goal: self.goal,
            spares: Arc::default(),
            log: Arc::default(),
        })
    }
}

/// Whether this process is on a stage already. That stage judges all that it does, and no workspace can run
/// anything there.
pub fn is_inside_stage() -> bool {
    verisim_sandbox::is_inside()
}

fn find_places(start: &Path, variables: Vec<(OsString, OsString)>) -> Places {
    let is_marked = |directory: &&Path| {
        [".verisim", ".git"]
            .iter()
            .any(|mark| directory.join(mark).symlink_metadata().is_ok())
    };
    let named = |wanted: &str| {
        let value = variables
            .iter()
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| Path::new(value));
        // A service account's home is often `/`, which is nobody's.
        value
            .filter(|path| path.is_absolute())
            .and_then(real_directory)
            .filter(|path| path.parent().is_some())
    };
    let mut temporary: Vec<PathBuf> = real_directory(Path::new("/tmp"))
        .into_iter()
        .chain(named("TMPDIR"))
        .collect();
    temporary.dedup();
    // Any command may leave a marker in a temporary directory, which must not make all of it a workspace.
    let marked = start
        .ancestors()
        .take_while(|above| !temporary.iter().any(|shared| shared == above))
        .find(is_marked);
    Places::new(
        marked.unwrap_or(start).into(),
        named("HOME"),
        temporary,
        variables,
    )
}

pub(crate) fn real_directory(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().filter(|path| path.is_dir())
}

impl fmt::Debug for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workspace")
            .field("root", &self.root())
            .field("task", &self.task)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("directory", &self.directory)
            .field("task", &self.task)
            .finish_non_exhaustive()
    }
}
