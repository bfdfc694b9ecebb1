//! A command that is running.

use std::task::Poll;

use pyo3::exceptions::PyTimeoutError;
use pyo3::prelude::*;
use verisim_runtime::{self as runtime, Chunk};

use crate::convert::{Bytes, PyOutcome, duration, outcome};

#[pyclass(frozen)]
pub(crate) struct Call(pub(crate) runtime::Call);

#[pymethods]
impl Call {
    fn read(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<Option<(&str, Bytes)>> {
        let limit = timeout.map(duration).transpose()?;
        let polled = py.detach(|| match limit {
            Some(limit) => self.0.read_timeout(limit),
            None => Poll::Ready(self.0.read()),
        });
        match polled {
            Poll::Ready(Some(Chunk::Stdout(bytes))) => Ok(Some(("stdout", bytes.into()))),
            Poll::Ready(Some(Chunk::Stderr(bytes))) => Ok(Some(("stderr", bytes.into()))),
            Poll::Ready(None) => Ok(None),
            Poll::Pending => Err(PyTimeoutError::new_err("there is no output yet")),
        }
    }

    fn write(&self, py: Python<'_>, content: &[u8]) -> PyResult<()> {
        Ok(py.detach(|| self.0.write(content))?)
    }

    fn wait(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<PyOutcome> {
        let Some(limit) = timeout.map(duration).transpose()? else {
            return outcome(py, || self.0.wait());
        };
        match py.detach(|| self.0.wait_timeout(limit)) {
            Some(result) => outcome(py, || result),
            None => Err(PyTimeoutError::new_err("the command is still running")),
        }
    }

    fn close_input(&self, py: Python<'_>) {
        py.detach(|| self.0.close_input());
    }

    fn resize(&self, rows: u16, columns: u16) {
        self.0.resize(rows, columns);
    }

    fn signal(&self, number: i32) {
        self.0.signal(number);
    }

    fn interrupt(&self) {
        self.0.interrupt();
    }

    fn kill(&self) {
        self.0.kill();
    }

    fn close(&self, py: Python<'_>) {
        self.0.kill();
        // Whoever wants the result, or its error, asks `wait`.
        py.detach(|| drop(self.0.wait()));
    }
}
