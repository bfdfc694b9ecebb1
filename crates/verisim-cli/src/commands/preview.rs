//! `verisim preview`

use clap::Args;

use crate::args::{PlanFile, PlanLimits};
use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::plans;
use crate::render::terminal::print_json;
use crate::{exit, open};

/// Show what each step of a plan would do; nothing changes and nothing is sent
#[derive(Debug, Args)]
pub(crate) struct Preview {
    #[command(flatten)]
    plan: PlanFile,
    #[command(flatten)]
    limits: PlanLimits,
    /// Also run a step that is proved harmless, with this chance from 0 to 1
    #[arg(long, value_name = "R", default_value_t = 0.0)]
    #[arg(allow_negative_numbers = true)]
    rho: f64,
    /// Ask only the model: nothing runs, and the verdict is `unverified`
    #[arg(long)]
    model_only: bool,
    /// Run every step, and keep the change for `approve`
    #[arg(long, conflicts_with = "model_only")]
    keep: bool,
}

impl Command for Preview {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::workspace(&context.common)?;
        let plan = self.plan.read()?;
        let mut options = self.limits.options()?.rho(self.rho);
        if self.model_only {
            options = options.model_only();
        }
        if self.keep {
            options = options.keep();
        }

        let preview = workspace.preview(&plan, &options)?;
        if context.common.json {
            print_json(&preview);
        } else {
            plans::print_preview(&preview);
        }
        Ok(exit::of_plan(&preview))
    }
}
