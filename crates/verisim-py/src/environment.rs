//! A built-in world, stepped an action at a time.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use verisim_runtime::simulation::lab::{self, Backend, Scenario};
use verisim_runtime::simulation::world::Error;

use crate::convert::{exception, to_json};

/// `None` once it is closed.
#[pyclass(frozen)]
pub(crate) struct Environment(Mutex<Option<lab::Environment>>);

#[pymethods]
impl Environment {
    #[new]
    fn new(py: Python<'_>, world: &str, mix: &str, scale: u8, real: bool) -> PyResult<Self> {
        let start = || {
            let mut scenario = Scenario::new(world.parse()?).mix(mix.parse()?).scale(scale);
            if real {
                scenario = scenario.backend(Backend::Real);
            }
            lab::Environment::new(scenario)
        };
        let environment = py.detach(start).map_err(|error| raise(py, &error))?;
        Ok(Self(Mutex::new(Some(environment))))
    }

    fn reset(&self, py: Python<'_>, seed: u32, episode: u32) -> PyResult<()> {
        self.with(py, |environment| environment.reset(seed, episode))
    }

    fn state(&self, py: Python<'_>) -> PyResult<String> {
        self.with(py, |environment| Ok(environment.state()?.to_string()))
    }

    fn sample(&self, py: Python<'_>) -> PyResult<String> {
        self.with(py, |environment| Ok(environment.sample()?.to_string()))
    }

    fn step(&self, py: Python<'_>, action: &str) -> PyResult<String> {
        to_json(&self.with(py, |environment| environment.step(action))?)
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| *self.0.lock().unwrap_or_else(PoisonError::into_inner) = None);
    }
}

impl Environment {
    /// Does `work` without the GIL.
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut lab::Environment) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let result = py.detach(|| {
            let mut environment = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            match environment.as_mut() {
                Some(environment) => work(environment),
                None => Err(Error::Invalid(
                    "the environment is closed; make a new one".into(),
                )),
            }
        });
        result.map_err(|error| raise(py, &error))
    }
}

fn raise(py: Python<'_>, error: &Error) -> PyErr {
    let class = match error {
        Error::Backend(_) => "VerisimError",
        _ => "InputError",
    };
    exception(py, class, error.to_string())
}
