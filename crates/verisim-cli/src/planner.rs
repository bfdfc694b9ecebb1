//! The language model that the flags or the environment name. None is ever assumed.

use std::env;

use clap::{Args, ValueEnum};
use verisim_runtime::plan::{Planner, RemotePlanner};

use crate::error::Result;

const NO_PLANNER: &str = "\
no planner is chosen; give --planner and --model, or set VERISIM_PLANNER and VERISIM_PLANNER_MODEL. For example:
  --planner openai --endpoint http://localhost:11434/v1 --model qwen3   (Ollama, llama.cpp, vLLM)
  --planner openai --model NAME                                         (with OPENAI_API_KEY)
  --planner anthropic --model NAME                                      (with ANTHROPIC_API_KEY)";

const NO_MODEL: &str = "the planner needs a model; give --model NAME, or set VERISIM_PLANNER_MODEL";

#[derive(Debug, Args)]
pub(crate) struct PlannerChoice {
    /// The kind of planner [env: VERISIM_PLANNER]
    #[arg(long, value_name = "KIND")]
    planner: Option<PlannerKind>,
    /// The model's name; for `local`, a hub name or a folder [env: VERISIM_PLANNER_MODEL]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The API's base URL, if not the provider's own [env: OPENAI_BASE_URL or ANTHROPIC_BASE_URL]
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum PlannerKind {
    /// Any OpenAI-compatible endpoint: OpenAI, Ollama, llama.cpp, vLLM
    Openai,
    /// Anthropic's Messages API
    Anthropic,
    /// A model run in this process, if built with the feature `local-planner`
    Local,
}

impl PlannerChoice {
    pub(crate) fn is_made(&self) -> bool {
        let has_flag = self.planner.is_some() || self.model.is_some() || self.endpoint.is_some();
        has_flag || variable("VERISIM_PLANNER").is_some()
    }

    pub(crate) fn open(&self) -> Result<Box<dyn Planner>> {
        let kind = self.planner_kind()?;
        let Some(model) = self.model.clone().or(variable("VERISIM_PLANNER_MODEL")) else {
            return Err(NO_MODEL.into());
        };
        match kind {
            PlannerKind::Openai => Ok(self.connect(RemotePlanner::openai(model), "OPENAI")),
            PlannerKind::Anthropic => {
                Ok(self.connect(RemotePlanner::anthropic(model), "ANTHROPIC"))
            }
            PlannerKind::Local => local_planner(&model),
        }
    }

    fn planner_kind(&self) -> Result<PlannerKind> {
        if let Some(kind) = self.planner {
            return Ok(kind);
        }
        let Some(name) = variable("VERISIM_PLANNER") else {
            return Err(NO_PLANNER.into());
        };
        let ignore_case = true;
        PlannerKind::from_str(&name, ignore_case).map_err(|_| {
            format!("VERISIM_PLANNER is {name:?}; set it to openai, anthropic or local").into()
        })
    }

    /// Gives `planner` its endpoint and key. The provider's variables start with `prefix`.
    fn connect(&self, mut planner: RemotePlanner, prefix: &str) -> Box<dyn Planner> {
        let base_url = variable(&format!("{prefix}_BASE_URL"));
        if let Some(endpoint) = self.endpoint.clone().or(base_url) {
            planner = planner.endpoint(endpoint);
        }
        if let Some(key) = variable(&format!("{prefix}_API_KEY")) {
            planner = planner.key(key);
        }
        Box::new(planner)
    }
}

#[cfg(feature = "local-planner")]
fn local_planner(model: &str) -> Result<Box<dyn Planner>> {
    Ok(Box::new(verisim_runtime::plan::LocalPlanner::load(model)?))
}

#[cfg(not(feature = "local-planner"))]
fn local_planner(_: &str) -> Result<Box<dyn Planner>> {
    let message = "this build has no local planner; build with `--features local-planner`, \
                   or serve the model and use `--planner openai`";
    Err(message.into())
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
