//! The native part of Verisim's Python module. Results cross as JSON, and `python/verisim` gives them types.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::Serialize;
use verisim_runtime::plan::{Plan, PlanOptions};
use verisim_runtime::{
    Action, Builder, Error, ErrorKind, Grant, Recording, Restore, Signals, ToolDefinition,
};

/// How soon Ctrl-C is noticed.
const SIGNAL_CHECK_EVERY: Duration = Duration::from_millis(5);

#[pyclass(frozen)]
struct Workspace {
    inner: verisim_runtime::Workspace,
    /// How often the task has been ended, which interrupts the calls that are running.
    endings: AtomicUsize,
}

#[pymethods]
impl Workspace {
    #[new]
    fn new(
        py: Python<'_>,
        directory: PathBuf,
        task: Option<String>,
        files: [Option<PathBuf>; 3],
        environment: Option<HashMap<OsString, OsString>>,
    ) -> PyResult<Self> {
        let [policy, goal, state] = files;
        let builder = task.into_iter().fold(
            verisim_runtime::Workspace::builder(directory),
            Builder::task,
        );
        let builder = policy.into_iter().fold(builder, Builder::policy_file);
        let builder = goal.into_iter().fold(builder, Builder::goal_file);
        let builder = state.into_iter().fold(builder, Builder::state_directory);
        let builder = environment.into_iter().fold(builder, Builder::environment);
        py.detach(|| builder.open())
            .map(|inner| Self {
                inner,
                endings: 0.into(),
            })
            .map_err(|error| raise(py, &error))
    }

    fn root(&self) -> PathBuf {
        self.inner.root().into()
    }

    /// Returns the outcome, and its standard output as it was written.
    fn exec<'py>(
        &self,
        py: Python<'py>,
        command: Command,
        input: Vec<u8>,
        timeout: Option<f64>,
        dry_run: bool,
    ) -> PyResult<(String, Bound<'py, PyBytes>)> {
        let action = limited(command.into_action().input(input), timeout)?;
        self.act(py, if dry_run { action.dry_run() } else { action })
    }

    fn read<'py>(&self, py: Python<'py>, path: PathBuf) -> PyResult<(String, Bound<'py, PyBytes>)> {
        self.act(py, Action::read(path))
    }

    fn write<'py>(
        &self,
        py: Python<'py>,
        path: PathBuf,
        content: Vec<u8>,
    ) -> PyResult<(String, Bound<'py, PyBytes>)> {
        self.act(py, Action::write(path, content))
    }

    fn edit<'py>(
        &self,
        py: Python<'py>,
        path: PathBuf,
        old: String,
        new: String,
    ) -> PyResult<(String, Bound<'py, PyBytes>)> {
        self.act(py, Action::edit(path, old, new))
    }

    fn delete<'py>(
        &self,
        py: Python<'py>,
        path: PathBuf,
    ) -> PyResult<(String, Bound<'py, PyBytes>)> {
        self.act(py, Action::delete(path))
    }

    fn preview(&self, py: Python<'_>, steps: Vec<String>, rho: f64) -> PyResult<String> {
        let plan = plan(py, steps)?;
        self.json(py, |workspace, signals| {
            workspace.preview(&plan, &PlanOptions::new().signals(signals).rho(rho))
        })
    }

    fn run(&self, py: Python<'_>, steps: Vec<String>) -> PyResult<String> {
        let plan = plan(py, steps)?;
        self.json(py, |workspace, signals| {
            workspace.run_plan(&plan, &PlanOptions::new().signals(signals))
        })
    }

    fn record(
        &self,
        py: Python<'_>,
        agent: Command,
        timeout: Option<f64>,
        resume: bool,
    ) -> PyResult<String> {
        let agent = limited(agent.into_action(), timeout)?;
        self.json(py, |workspace, signals| {
            let recording = Recording::new(agent.signals(signals));
            workspace.record(if resume {
                recording.resume_last()
            } else {
                recording
            })
        })
    }

    fn verify(&self, py: Python<'_>, base: Option<String>) -> PyResult<String> {
        self.json(py, |workspace, _| {
            base.map_or_else(
                || workspace.verify_task(),
                |base| workspace.verify_against(&base),
            )
        })
    }

    fn approve(&self, py: Python<'_>, id: &str) -> PyResult<String> {
        self.json(py, |workspace, _| workspace.approve(id))
    }

    fn discard(&self, py: Python<'_>, id: &str) -> PyResult<String> {
        self.json(py, |workspace, _| workspace.discard(id))
    }

    fn undo(&self, py: Python<'_>, id: Option<&str>, merge: bool) -> PyResult<String> {
        self.json(py, |workspace, _| match id {
            _ if merge => workspace.undo_merging(id),
            Some(id) => workspace.undo(id),
            None => workspace.undo_last(),
        })
    }

    fn restore(
        &self,
        py: Python<'_>,
        path: PathBuf,
        id: Option<String>,
        to: Option<PathBuf>,
    ) -> PyResult<String> {
        let version = id.into_iter().fold(Restore::new(path), Restore::from);
        let version = to.into_iter().fold(version, Restore::to);
        self.json(py, |workspace, _| workspace.restore(&version))
    }

    fn mark(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        self.call(py, |workspace, _| workspace.mark(name))
    }

    fn rewind(&self, py: Python<'_>, point: &str, merge: bool) -> PyResult<String> {
        self.json(py, |workspace, _| {
            if merge {
                workspace.rewind_merging(point)
            } else {
                workspace.rewind(point)
            }
        })
    }

    fn dismiss(&self, py: Python<'_>, id: &str) -> PyResult<String> {
        self.json(py, |workspace, _| workspace.dismiss(id))
    }

    fn dismiss_path(&self, py: Python<'_>, path: PathBuf) -> PyResult<String> {
        self.json(py, |workspace, _| workspace.dismiss_path(path))
    }

    fn status(&self, py: Python<'_>) -> PyResult<String> {
        self.json(py, |workspace, _| workspace.status())
    }

    fn history(&self, py: Python<'_>, count: usize) -> PyResult<String> {
        self.json(py, |workspace, _| workspace.history(count))
    }

    fn allow(&self, py: Python<'_>, hosts: &str, trusted: bool) -> PyResult<()> {
        self.call(py, |workspace, _| {
            workspace.grant(Grant::new(hosts).trusted(trusted))
        })
    }

    fn end(&self, py: Python<'_>) -> PyResult<()> {
        self.endings.fetch_add(1, Ordering::Relaxed);
        self.call(py, |workspace, _| workspace.end().map(drop))
    }

    fn answer(&self, py: Python<'_>, tool: &str, input: &str) -> PyResult<String> {
        self.call(py, |workspace, signals| {
            Ok(workspace.answer(tool, input, Some(signals)).json().into())
        })
    }
}

#[derive(FromPyObject)]
enum Command {
    Script(OsString),
    Program(Vec<OsString>),
}

impl Command {
    fn into_action(self) -> Action {
        match self {
            Self::Script(script) => Action::shell(script),
            Self::Program(arguments) => Action::program(arguments),
        }
    }
}

impl Workspace {
    fn act<'py>(&self, py: Python<'py>, action: Action) -> PyResult<(String, Bound<'py, PyBytes>)> {
        let outcome = self.call(py, |workspace, signals| {
            workspace.run(action.signals(signals))
        })?;
        Ok((to_json(&outcome)?, PyBytes::new(py, outcome.stdout_bytes())))
    }

    fn json<T: Serialize + Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&verisim_runtime::Workspace, &Signals) -> Result<T, Error> + Send,
    ) -> PyResult<String> {
        to_json(&self.call(py, work)?)
    }

    /// Runs `work` without the GIL. An exception from a signal's handler interrupts it, and is raised once it has ended.
    fn call<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&verisim_runtime::Workspace, &Signals) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let signals = &Signals::new().map_err(|error| raise(py, &error))?;
        let endings = self.endings.load(Ordering::Relaxed);
        let result = py.detach(|| {
            std::thread::scope(|scope| {
                let (sender, receiver) = channel();
                std::thread::Builder::new()
                    .spawn_scoped(scope, move || drop(sender.send(work(&self.inner, signals))))?;
                loop {
                    match receiver.recv_timeout(SIGNAL_CHECK_EVERY) {
                        Err(RecvTimeoutError::Timeout)
                            if self.endings.load(Ordering::Relaxed) != endings =>
                        {
                            signals.interrupt()
                        }
                        Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                            .inspect_err(|_| signals.interrupt())?,
                        result => {
                            return result
                                .map_err(|error| PyValueError::new_err(error.to_string()));
                        }
                    }
                }
            })
        });
        result?.map_err(|error| raise(py, &error))
    }
}

fn plan(py: Python<'_>, steps: Vec<String>) -> PyResult<Plan> {
    Plan::new(steps).map_err(|error| exception(py, "InputError", error.to_string()))
}

fn limited(action: Action, seconds: Option<f64>) -> PyResult<Action> {
    let limit = seconds.map(Duration::try_from_secs_f64).transpose();
    Ok(limit
        .map_err(|_| PyValueError::new_err("a timeout is a number of seconds, from 0"))?
        .into_iter()
        .fold(action, Action::timeout))
}

fn to_json(value: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| PyValueError::new_err(error.to_string()))
}

fn raise(py: Python<'_>, error: &Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::Policy => "PolicyError",
        ErrorKind::Goal => "GoalError",
        ErrorKind::Input => "InputError",
        ErrorKind::Sandbox => "SandboxError",
        ErrorKind::Conflict => "ConflictError",
        ErrorKind::Unavailable => "UnavailableError",
        ErrorKind::Storage => "StorageError",
        _ => "VerisimError",
    };
    exception(py, class, error.to_string())
}

fn exception(py: Python<'_>, class: &str, message: String) -> PyErr {
    let made = py
        .import("verisim.errors")
        .and_then(|errors| errors.getattr(class)?.call1((message,)));
    made.map_or_else(|error| error, PyErr::from_value)
}

/// Each tool's name, description and schema.
#[pyfunction]
fn tool_definitions() -> Vec<(&'static str, &'static str, &'static str)> {
    ToolDefinition::all()
        .iter()
        .map(|tool| (tool.name(), tool.description(), tool.schema()))
        .collect()
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Workspace>()?;
    module.add_function(wrap_pyfunction!(tool_definitions, module)?)
}
