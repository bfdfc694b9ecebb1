//! `verisim world eval`

use std::time::Duration;

use clap::Args;
use verisim_runtime::simulation::lab::Evaluation;

use super::Episodes;
use crate::args::{self, Common};
use crate::error::Result;
use crate::render::scores;
use crate::render::terminal::print_json;
use crate::{exit, signals};

const HELP: &str = r#"The command reads one JSON object a line, and answers each with one line:
  in   {"version": 1, "id": 0, "world": "host", "state": …, "action": …}
  out  {"id": 0, "delta": {"reply": …, "edits": […]}, "uncertainty": 0.1}
`verisim world rollout` shows states, actions and deltas. An unusable answer is a miss.

Exit status: 0 with a report, 125 without."#;

/// Score a world model beside the null model and the shipped one
#[derive(Debug, Args)]
#[command(after_help = HELP)]
pub(super) struct Eval {
    #[command(flatten)]
    episodes: Episodes,
    /// A bash script that runs the model, as you and outside the sandbox
    #[arg(long, value_name = "COMMAND")]
    model_command: Option<String>,
    /// How long the command has for one answer
    #[arg(long, value_name = "SECONDS", value_parser = args::seconds, default_value = "60")]
    timeout: Duration,
    /// Have an adversary search for breaches, with up to 6,912 more questions in each episode
    #[arg(long)]
    adversary: bool,
}

impl Eval {
    pub(super) fn run(&self, common: &Common) -> Result<u8> {
        let mut evaluation = Evaluation::new(self.episodes.world)
            .episodes(self.episodes.episodes)
            .seed(self.episodes.seed)
            .scale(self.episodes.scale)
            .timeout(self.timeout)
            .interrupted_by(signals::stop_flag()?);
        if let Some(script) = &self.model_command {
            evaluation = evaluation.command(script, common.start());
        }
        if self.adversary {
            evaluation = evaluation.against_adversary();
        }

        let report = evaluation.run()?;
        if common.json {
            print_json(&report);
        } else {
            scores::print(&report);
        }
        Ok(exit::SUCCESS)
    }
}
