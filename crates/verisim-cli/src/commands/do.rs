//! `verisim do`. The flags or the environment name the planner; none is ever assumed.

use std::env;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{Args, ValueEnum};
use verisim_runtime::plan::{PlanOptions, Planner, RemotePlanner, Request};

use crate::args::{Common, PlanLimits};
use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::plans;
use crate::render::terminal::print_json;
use crate::signals::STOP_SIGNALS;
use crate::{exit, open};

const HELP: &str = "\
Keys come from OPENAI_API_KEY or ANTHROPIC_API_KEY. The planner is sent your words, the names of files
that are neither hidden nor sensitive, and why earlier plans were stopped; never contents or output.

Example: verisim do --planner openai --endpoint http://localhost:11434/v1 --model qwen3 \"sort the notes by year\"";

const NO_PLANNER: &str = "\
no planner is chosen; give --planner and --model, or set VERISIM_PLANNER and VERISIM_PLANNER_MODEL. For example:
  --planner openai --endpoint http://localhost:11434/v1 --model qwen3   (Ollama, llama.cpp, vLLM)
  --planner openai --model NAME                                         (with OPENAI_API_KEY)
  --planner anthropic --model NAME                                      (with ANTHROPIC_API_KEY)";

const NO_MODEL: &str = "the planner needs a model; give --model NAME, or set VERISIM_PLANNER_MODEL";

/// Have a language model turn words into a plan, and run that
#[derive(Debug, Args)]
#[command(after_help = HELP)]
pub(crate) struct Do {
    /// What is to be done
    #[arg(required = true)]
    words: Vec<String>,
    /// The kind of planner [env: VERISIM_PLANNER]
    #[arg(long, value_name = "KIND")]
    planner: Option<PlannerKind>,
    /// The model's name; for `local`, a hub name or a folder [env: VERISIM_PLANNER_MODEL]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The API's base URL, if not the provider's own [env: OPENAI_BASE_URL or ANTHROPIC_BASE_URL]
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// How many plans to ask for at most
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..))]
    attempts: u8,
    /// Preview the plan instead of running it
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    limits: PlanLimits,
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

impl Command for Do {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::workspace(&context.common)?;
        let mut planner = self.planner()?;
        let options = self.options(&context.common)?;

        // While the planner thinks there is no step to pass a signal to, and nothing to clean up.
        let is_planning = Arc::new(AtomicBool::new(false));
        for signal in STOP_SIGNALS {
            signal_hook::flag::register_conditional_default(signal, Arc::clone(&is_planning))?;
        }
        let mut ask = |request: &Request| {
            is_planning.store(true, Ordering::SeqCst);
            let plan = planner.plan(request);
            is_planning.store(false, Ordering::SeqCst);
            plan
        };

        let mut attempts = workspace.pursue(&self.words.join(" "), &mut ask, &options)?;
        let Some(last) = attempts.pop() else {
            return Err("no plan was tried; allow at least one attempt".into());
        };
        if context.common.json {
            let mut object = serde_json::to_value(&last)?;
            object["earlier_attempts"] = serde_json::to_value(attempts)?;
            print_json(&object);
        } else if self.dry_run {
            plans::print_preview(&last);
        } else {
            plans::print_run(&last);
        }
        Ok(exit::of_plan(&last))
    }
}

impl Do {
    fn options(&self, common: &Common) -> Result<PlanOptions> {
        let mut options = self.limits.options()?.attempts(self.attempts.into());
        if self.dry_run {
            options = options.dry_run();
        }
        if !common.json {
            options = options.on_replan(plans::print_replanning);
        }
        if !common.json && !self.dry_run {
            options = options.inherit_output().on_step(plans::print_next_step);
        }
        Ok(options)
    }

    fn planner(&self) -> Result<Box<dyn Planner>> {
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
