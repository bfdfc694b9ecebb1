//! `verisim do`

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Args;
use verisim_runtime::plan::{PlanOptions, Request};

use crate::args::{Common, PlanLimits};
use crate::command::{Command, Context};
use crate::error::Result;
use crate::planner::PlannerChoice;
use crate::render::plans;
use crate::render::terminal::print_json;
use crate::signals::STOP_SIGNALS;
use crate::{exit, open};

const HELP: &str = "\
Keys come from OPENAI_API_KEY or ANTHROPIC_API_KEY. The planner is sent your words, the names of files
that are neither hidden nor sensitive, and why earlier plans were stopped; never contents or output.

Example: verisim do --planner openai --endpoint http://localhost:11434/v1 --model qwen3 \"sort the notes by year\"";

/// Have a language model turn words into a plan, and run that
#[derive(Debug, Args)]
#[command(after_help = HELP)]
pub(crate) struct Do {
    /// What is to be done
    #[arg(required = true)]
    words: Vec<String>,
    #[command(flatten)]
    planner: PlannerChoice,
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

impl Command for Do {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::workspace(&context.common)?;
        let mut planner = self.planner.open()?;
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
}
