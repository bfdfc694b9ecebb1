//! The native part of Verisim's Python module: a thin copy of the Rust interface, whose calls release the GIL.
//!
//! Results cross as JSON. `python/verisim` gives them types, and adds Ctrl-C and asyncio by way of `Signals`.

mod action;
mod builder;
mod call;
mod convert;
mod environment;
mod fork;
mod workspace;

use pyo3::prelude::*;
use verisim_runtime::ToolDefinition;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<action::Action>()?;
    module.add_class::<action::Signals>()?;
    module.add_class::<builder::Builder>()?;
    module.add_class::<call::Call>()?;
    module.add_class::<environment::Environment>()?;
    module.add_class::<fork::Fork>()?;
    module.add_class::<workspace::Workspace>()?;
    module.add_function(wrap_pyfunction!(tool_definitions, module)?)
}

/// Each tool's name, description and schema.
#[pyfunction]
fn tool_definitions() -> Vec<(&'static str, &'static str, &'static str)> {
    ToolDefinition::all()
        .iter()
        .map(|tool| (tool.name(), tool.description(), tool.schema()))
        .collect()
}
