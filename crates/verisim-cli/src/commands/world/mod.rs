//! `verisim world`: data sets and scores, for people who build world models.

mod eval;
mod rollout;

use clap::{Args, Subcommand};
use verisim_runtime::simulation::lab::WorldName;

use self::eval::Eval;
use self::rollout::Rollout;
use crate::command::{Command, Context};
use crate::error::Result;

/// Export data from the built-in worlds, or score a world model on them
#[derive(Debug, Args)]
pub(crate) struct World {
    #[command(subcommand)]
    command: WorldCommand,
}

#[derive(Debug, Subcommand)]
enum WorldCommand {
    Rollout(Rollout),
    Eval(Eval),
}

/// The arguments that both commands take.
#[derive(Debug, Args)]
struct Episodes {
    /// host, network or distributed
    world: WorldName,
    /// How many episodes to draw
    #[arg(long, value_name = "COUNT", default_value_t = 20)]
    episodes: u32,
    /// Draw other episodes
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// Make each world 1 to 12 times as large as those that the shipped models were trained on
    #[arg(long, value_name = "TIMES", default_value_t = 1)]
    scale: u8,
}

impl Command for World {
    fn run(&self, context: &Context) -> Result<u8> {
        match &self.command {
            WorldCommand::Rollout(rollout) => rollout.run(),
            WorldCommand::Eval(eval) => eval.run(&context.common),
        }
    }
}
