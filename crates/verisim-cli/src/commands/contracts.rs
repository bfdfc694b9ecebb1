//! `verisim contracts`

use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::contracts;
use crate::render::terminal::{Screen, print_json};
use crate::{exit, open};

/// Try the goal itself, before an agent is held to it
#[derive(Debug, Args)]
pub(crate) struct Contracts {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Run it on the tree as it is and on the usual cheats; exit 1 if it misses one
    Check {
        /// Take the goal from this file
        #[arg(long, value_name = "FILE")]
        goal: Option<PathBuf>,
    },
}

impl Command for Contracts {
    fn run(&self, context: &Context) -> Result<u8> {
        let Action::Check { goal } = &self.action;
        let mut builder = open::builder(&context.common);
        if let Some(file) = goal {
            builder = builder.goal_file(file);
        }
        let trial = builder.open()?.try_goal()?;
        if context.common.json {
            print_json(&trial);
        } else {
            contracts::trial(&mut Screen::output(), &trial);
        }
        Ok(if trial.passed() {
            exit::SUCCESS
        } else {
            exit::CHECK_FAILED
        })
    }
}
