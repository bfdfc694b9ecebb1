//! Sets up the planner that the flags or the environment name. None is ever assumed.

use clap::ValueEnum;
use verisim_runtime::plan::{Planner, RemotePlanner};

use super::args::{Do, Kind};
use crate::commands::Result;

const NO_PLANNER: &str = "\
no planner is chosen; give --planner and --model, or set VERISIM_PLANNER and VERISIM_PLANNER_MODEL. For example:
  --planner openai --endpoint http://localhost:11434/v1 --model qwen3   (Ollama, llama.cpp, vLLM)
  --planner openai --model NAME                                         (with OPENAI_API_KEY)
  --planner anthropic --model NAME                                      (with ANTHROPIC_API_KEY)";

pub(super) fn choose(arguments: &Do) -> Result<Box<dyn Planner>> {
    let kind = match (arguments.planner, variable("VERISIM_PLANNER")) {
        (Some(kind), _) => kind,
        (None, Some(name)) => Kind::from_str(&name, true).map_err(|_| {
            format!("VERISIM_PLANNER is {name:?}; set it to openai, anthropic or local")
        })?,
        (None, None) => return Err(NO_PLANNER.into()),
    };
    let model = arguments
        .model
        .clone()
        .or(variable("VERISIM_PLANNER_MODEL"));
    let model = model
        .ok_or("the planner needs a model; give --model NAME, or set VERISIM_PLANNER_MODEL")?;
    let (planner, prefix) = match kind {
        Kind::Openai => (RemotePlanner::openai(model), "OPENAI"),
        Kind::Anthropic => (RemotePlanner::anthropic(model), "ANTHROPIC"),
        Kind::Local => return local(&model),
    };
    let endpoint = arguments
        .endpoint
        .clone()
        .or(variable(&format!("{prefix}_BASE_URL")));
    let planner = endpoint.into_iter().fold(planner, RemotePlanner::endpoint);
    Ok(Box::new(
        variable(&format!("{prefix}_API_KEY"))
            .into_iter()
            .fold(planner, RemotePlanner::key),
    ))
}

#[cfg(feature = "local-planner")]
fn local(model: &str) -> Result<Box<dyn Planner>> {
    Ok(Box::new(verisim_runtime::plan::LocalPlanner::load(model)?))
}

#[cfg(not(feature = "local-planner"))]
fn local(_: &str) -> Result<Box<dyn Planner>> {
    Err("this build has no local planner; build with `--features local-planner`, or serve the model and use `--planner openai`".into())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
