//! `verisim run`

use clap::Args;

use crate::args::{PlanFile, PlanLimits};
use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::plans;
use crate::render::terminal::print_json;
use crate::{exit, open};

/// Run a plan, judged after every step, and commit all of it or nothing
#[derive(Debug, Args)]
pub(crate) struct Run {
    #[command(flatten)]
    plan: PlanFile,
    #[command(flatten)]
    limits: PlanLimits,
}

impl Command for Run {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::workspace(&context.common)?;
        let plan = self.plan.read()?;
        let mut options = self.limits.options()?;
        if !context.common.json {
            options = options.inherit_output().on_step(plans::print_next_step);
        }

        let outcome = workspace.run_plan(&plan, &options)?;
        if context.common.json {
            print_json(&outcome);
        } else {
            plans::print_run(&outcome);
        }
        Ok(exit::of_plan(&outcome))
    }
}
