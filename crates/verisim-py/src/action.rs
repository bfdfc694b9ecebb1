//! An action under construction, and the signals that interrupt it.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use verisim_runtime as runtime;

use crate::convert::{duration, raise};

/// Running it takes the action out, so that a large input is not copied again.
#[pyclass]
pub(crate) struct Action(Option<runtime::Action>);

#[pymethods]
impl Action {
    #[staticmethod]
    fn shell(script: OsString) -> Self {
        Self(Some(runtime::Action::shell(script)))
    }

    #[staticmethod]
    fn program(arguments: Vec<OsString>) -> Self {
        Self(Some(runtime::Action::program(arguments)))
    }

    #[staticmethod]
    fn read(path: PathBuf) -> Self {
        Self(Some(runtime::Action::read(path)))
    }

    #[staticmethod]
    fn write(path: PathBuf, content: &[u8]) -> Self {
        Self(Some(runtime::Action::write(path, content)))
    }

    #[staticmethod]
    fn edit(path: PathBuf, old: String, new: String) -> Self {
        Self(Some(runtime::Action::edit(path, old, new)))
    }

    #[staticmethod]
    fn delete(path: PathBuf) -> Self {
        Self(Some(runtime::Action::delete(path)))
    }

    fn input(&mut self, content: &[u8]) {
        self.update(|action| action.input(content));
    }

    fn open_input(&mut self) {
        self.update(runtime::Action::open_input);
    }

    fn terminal(&mut self, rows: u16, columns: u16) {
        self.update(|action| action.terminal(rows, columns));
    }

    fn timeout(&mut self, seconds: f64) -> PyResult<()> {
        let limit = duration(seconds)?;
        self.update(|action| action.timeout(limit));
        Ok(())
    }

    fn env(&mut self, name: OsString, value: OsString) {
        self.update(|action| action.env(name, value));
    }

    fn in_directory(&mut self, directory: PathBuf) {
        self.update(|action| action.in_directory(directory));
    }

    fn without_carrying(&mut self) {
        self.update(runtime::Action::without_carrying);
    }

    fn output_limit(&mut self, bytes: usize) {
        self.update(|action| action.output_limit(bytes));
    }

    fn keep(&mut self) {
        self.update(runtime::Action::keep);
    }

    fn dry_run(&mut self) {
        self.update(runtime::Action::dry_run);
    }
}

impl Action {
    pub(crate) fn take(action: &Bound<'_, Self>) -> PyResult<runtime::Action> {
        let taken = action.try_borrow_mut()?.0.take();
        taken.ok_or_else(|| PyValueError::new_err("an action runs only once"))
    }

    fn update(&mut self, change: impl FnOnce(runtime::Action) -> runtime::Action) {
        self.0 = self.0.take().map(change);
    }
}

#[pyclass(frozen)]
pub(crate) struct Signals(pub(crate) runtime::Signals);

#[pymethods]
impl Signals {
    #[new]
    fn new(py: Python<'_>) -> PyResult<Self> {
        runtime::Signals::new()
            .map(Self)
            .map_err(|error| raise(py, &error))
    }

    fn send(&self, signal: i32) {
        self.0.send(signal);
    }
}
