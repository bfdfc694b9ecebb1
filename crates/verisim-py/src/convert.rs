//! How results and errors cross to Python.

use std::borrow::Cow;
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;
use verisim_runtime::{Diff, Error, ErrorKind, Outcome};

/// Python gets it as `bytes`.
pub(crate) type Bytes = Cow<'static, [u8]>;
/// JSON, and the two streams as they were written.
pub(crate) type PyOutcome = (String, Bytes, Bytes);
/// JSON, and the patch.
pub(crate) type PyDiff = (String, String);

/// Does `work` without the GIL.
pub(crate) fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<T> {
    py.detach(work).map_err(|error| raise(py, &error))
}

pub(crate) fn json<T: Serialize + Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<String> {
    to_json(&detached(py, work)?)
}

pub(crate) fn outcome(
    py: Python<'_>,
    work: impl FnOnce() -> Result<Outcome, Error> + Send,
) -> PyResult<PyOutcome> {
    let outcome = detached(py, work)?;
    py.detach(|| {
        let stdout = outcome.stdout_bytes().to_vec();
        let stderr = outcome.stderr_bytes().to_vec();
        Ok((to_json(&outcome)?, stdout.into(), stderr.into()))
    })
}

pub(crate) fn diff(
    py: Python<'_>,
    work: impl FnOnce() -> Result<Diff, Error> + Send,
) -> PyResult<PyDiff> {
    let diff = detached(py, work)?;
    py.detach(move || Ok((to_json(&diff)?, diff.to_patch())))
}

pub(crate) fn duration(seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| PyValueError::new_err("a timeout is a number of seconds, from 0"))
}

pub(crate) fn raise(py: Python<'_>, error: &Error) -> PyErr {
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

/// An instance of that class of `verisim.errors`.
pub(crate) fn exception(py: Python<'_>, class: &str, message: String) -> PyErr {
    let made = py
        .import("verisim.errors")
        .and_then(|errors| errors.getattr(class)?.call1((message,)));
    match made {
        Ok(exception) => PyErr::from_value(exception),
        Err(error) => error,
    }
}

pub(crate) fn to_json(value: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| PyValueError::new_err(error.to_string()))
}
