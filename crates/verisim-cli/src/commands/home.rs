//! `verisim home`

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::json;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::outcome;
use crate::render::terminal::{PLAIN, Screen, print_json};
use crate::{exit, open};

/// Decide about what tools keep in this workspace's private layer over home, which `status` lists
#[derive(Debug, Args)]
pub(crate) struct Home {
    #[command(subcommand)]
    decision: Decision,
}

#[derive(Debug, Subcommand)]
enum Decision {
    /// Move it to your real home directory
    Promote {
        /// Such as ~/.local/share/uv
        path: PathBuf,
    },
    /// Remove it, for good
    Drop {
        /// Such as ~/.config/chromium, or ~ for all
        path: PathBuf,
    },
}

impl Command for Home {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::workspace(&context.common)?;
        match &self.decision {
            Decision::Promote { path } => {
                let promoted = workspace.promote(path)?;
                if context.common.json {
                    print_json(&promoted);
                } else {
                    outcome::print_decision(&promoted, "promoted, as");
                }
                Ok(exit::of_outcome(&promoted))
            }
            Decision::Drop { path } => {
                workspace.drop_private(path)?;
                if context.common.json {
                    print_json(&json!({"dropped": true}));
                } else {
                    Screen::output().line(PLAIN, "Removed it from the private layer.");
                }
                Ok(exit::SUCCESS)
            }
        }
    }
}
