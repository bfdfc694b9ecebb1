//! One candidate for a task's work.

use pyo3::prelude::*;
use verisim_runtime as runtime;

use crate::action::{Action, Signals};
use crate::call::Call;
use crate::convert::{PyDiff, PyOutcome, detached, diff, json, outcome};

#[pyclass(frozen)]
pub(crate) struct Fork(pub(crate) runtime::Fork);

#[pymethods]
impl Fork {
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

    fn verify(&self, py: Python<'_>, signals: &Signals) -> PyResult<String> {
        json(py, || self.0.verify(Some(&signals.0)))
    }

    fn diff(&self, py: Python<'_>) -> PyResult<PyDiff> {
        diff(py, || self.0.diff())
    }

    fn commit(&self, py: Python<'_>) -> PyResult<PyOutcome> {
        outcome(py, || self.0.commit())
    }

    fn discard(&self, py: Python<'_>) {
        py.detach(|| self.0.discard());
    }
}
