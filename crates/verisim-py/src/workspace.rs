//! An open workspace.

use std::path::PathBuf;

use pyo3::prelude::*;
use verisim_runtime::plan::{Plan, PlanOptions};
use verisim_runtime::{self as runtime, Grant, Recording, Restore};

use crate::action::{Action, Signals};
use crate::call::Call;
use crate::convert::{
    Bytes, PyDiff, PyOutcome, detached, diff, duration, exception, json, outcome,
};
use crate::fork::Fork;

#[pyclass(frozen)]
pub(crate) struct Workspace(pub(crate) runtime::Workspace);

#[pymethods]
impl Workspace {
    fn root(&self) -> PathBuf {
        self.0.root().into()
    }

    fn run(
        &self,
        py: Python<'_>,
        action: &Bound<'_, Action>,
        signals: &Signals,
    ) -> PyResult<PyOutcome> {
        let action = Action::take(action)?.signals(&signals.0);
        outcome(py, || self.0.run(action))
    }

    fn start(&self, py: Python<'_>, action: &Bound<'_, Action>) -> PyResult<Call> {
        let action = Action::take(action)?;
        detached(py, || self.0.start(action)).map(Call)
    }

    fn fork(&self, py: Python<'_>) -> PyResult<Fork> {
        detached(py, || self.0.fork()).map(Fork)
    }

    fn answer(&self, py: Python<'_>, tool: &str, input: &str, signals: &Signals) -> String {
        py.detach(|| self.0.answer(tool, input, Some(&signals.0)).json().into())
    }

    fn preview(
        &self,
        py: Python<'_>,
        steps: Vec<String>,
        rho: f64,
        keep: bool,
        signals: &Signals,
    ) -> PyResult<String> {
        let plan = plan(py, steps)?;
        let mut options = PlanOptions::new().signals(&signals.0).rho(rho);
        if keep {
            options = options.keep();
        }
        json(py, || self.0.preview(&plan, &options))
    }

    fn run_plan(&self, py: Python<'_>, steps: Vec<String>, signals: &Signals) -> PyResult<String> {
        let plan = plan(py, steps)?;
        let options = PlanOptions::new().signals(&signals.0);
        json(py, || self.0.run_plan(&plan, &options))
    }

    fn record(
        &self,
        py: Python<'_>,
        agent: &Bound<'_, Action>,
        resume: bool,
        signals: &Signals,
    ) -> PyResult<String> {
        let mut recording = Recording::new(Action::take(agent)?.signals(&signals.0));
        if resume {
            recording = recording.resume_last();
        }
        json(py, || self.0.record(recording))
    }

    fn verify(&self, py: Python<'_>, base: Option<&str>) -> PyResult<String> {
        json(py, || match base {
            Some(base) => self.0.verify_against(base),
            None => self.0.verify_task(),
        })
    }

    fn history(&self, py: Python<'_>, count: usize) -> PyResult<String> {
        json(py, || self.0.history(count))
    }

    fn find(&self, py: Python<'_>, id: &str) -> PyResult<String> {
        json(py, || self.0.find(id))
    }

    fn diff(&self, py: Python<'_>, since: Option<&str>) -> PyResult<PyDiff> {
        diff(py, || self.0.diff(since))
    }

    fn diff_of(&self, py: Python<'_>, id: &str) -> PyResult<PyDiff> {
        diff(py, || self.0.diff_of(id))
    }

    fn wait_for_decision(
        &self,
        py: Python<'_>,
        id: &str,
        timeout: Option<f64>,
        signals: &Signals,
    ) -> PyResult<String> {
        let limit = timeout.map(duration).transpose()?;
        json(py, || self.0.wait_for_decision(id, limit, Some(&signals.0)))
    }

    fn processes(&self, py: Python<'_>) -> PyResult<String> {
        json(py, || Ok(self.0.processes()))
    }

    fn process_output(&self, py: Python<'_>, id: &str, offset: u64) -> PyResult<(Bytes, u64)> {
        let (output, next_offset) = detached(py, || self.0.process_output(id, offset))?;
        Ok((output.into(), next_offset))
    }

    fn stop_processes(&self, py: Python<'_>, id: &str) -> PyResult<usize> {
        detached(py, || self.0.stop_processes(id))
    }

    fn end(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.0.end()).map(drop)
    }

    fn approve(&self, py: Python<'_>, id: &str) -> PyResult<PyOutcome> {
        outcome(py, || self.0.approve(id))
    }

    fn discard(&self, py: Python<'_>, id: &str) -> PyResult<PyOutcome> {
        outcome(py, || self.0.discard(id))
    }

    fn undo(&self, py: Python<'_>, id: Option<&str>, merge: bool) -> PyResult<PyOutcome> {
        outcome(py, || match id {
            _ if merge => self.0.undo_merging(id),
            Some(id) => self.0.undo(id),
            None => self.0.undo_last(),
        })
    }

    fn status(&self, py: Python<'_>) -> PyResult<String> {
        json(py, || self.0.status())
    }

    fn restore(
        &self,
        py: Python<'_>,
        path: PathBuf,
        id: Option<String>,
        to: Option<PathBuf>,
    ) -> PyResult<PyOutcome> {
        let mut version = Restore::new(path);
        if let Some(id) = id {
            version = version.from(id);
        }
        if let Some(to) = to {
            version = version.to(to);
        }
        outcome(py, || self.0.restore(&version))
    }

    fn mark(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        detached(py, || self.0.mark(name))
    }

    fn rewind(&self, py: Python<'_>, point: &str, merge: bool) -> PyResult<PyOutcome> {
        outcome(py, || {
            if merge {
                self.0.rewind_merging(point)
            } else {
                self.0.rewind(point)
            }
        })
    }

    fn dismiss(&self, py: Python<'_>, id: &str) -> PyResult<String> {
        json(py, || self.0.dismiss(id))
    }

    fn dismiss_path(&self, py: Python<'_>, path: PathBuf) -> PyResult<String> {
        json(py, || self.0.dismiss_path(path))
    }

    fn allow(&self, py: Python<'_>, hosts: &str, trusted: bool, read_only: bool) -> PyResult<()> {
        let grant = Grant::new(hosts).trusted(trusted).read_only(read_only);
        detached(py, || self.0.grant(grant))
    }

    fn allow_push(&self, py: Python<'_>, id: &str) -> PyResult<String> {
        detached(py, || self.0.grant_push(id))
    }

    fn revoke(&self, py: Python<'_>, hosts: &str) -> PyResult<()> {
        detached(py, || self.0.revoke(hosts))
    }

    fn reopen(&self, py: Python<'_>) -> PyResult<()> {
        detached(py, || self.0.reopen())
    }
}

fn plan(py: Python<'_>, steps: Vec<String>) -> PyResult<Plan> {
    Plan::new(steps).map_err(|error| exception(py, "InputError", error.to_string()))
}
