//! The options with which a workspace is opened.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use verisim_runtime as runtime;

use crate::convert::detached;
use crate::workspace::Workspace;

#[pyclass]
pub(crate) struct Builder(Option<runtime::Builder>);

#[pymethods]
impl Builder {
    #[new]
    fn new(directory: PathBuf) -> Self {
        Self(Some(runtime::Workspace::builder(directory)))
    }

    fn task(&mut self, name: String) {
        self.update(|builder| builder.task(name));
    }

    fn exact_root(&mut self) {
        self.update(runtime::Builder::exact_root);
    }

    fn policy(&mut self, text: String) {
        self.update(|builder| builder.policy(runtime::Policy::from_text(text)));
    }

    fn policy_file(&mut self, path: PathBuf) {
        self.update(|builder| builder.policy_file(path));
    }

    fn goal_file(&mut self, path: PathBuf) {
        self.update(|builder| builder.goal_file(path));
    }

    fn state_directory(&mut self, path: PathBuf) {
        self.update(|builder| builder.state_directory(path));
    }

    fn environment(&mut self, variables: HashMap<OsString, OsString>) {
        self.update(|builder| builder.environment(variables));
    }

    fn open(&mut self, py: Python<'_>) -> PyResult<Workspace> {
        let Some(builder) = self.0.take() else {
            return Err(PyValueError::new_err("a builder opens only once"));
        };
        detached(py, || builder.open()).map(Workspace)
    }
}

impl Builder {
    fn update(&mut self, change: impl FnOnce(runtime::Builder) -> runtime::Builder) {
        self.0 = self.0.take().map(change);
    }
}
