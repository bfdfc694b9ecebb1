//! `verisim restore`

use std::path::PathBuf;

use clap::Args;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::outcome::print_decision;
use crate::render::terminal::print_json;
use crate::{exit, open};

/// Put back the version of a file that a change displaced, whatever has happened since
#[derive(Debug, Args)]
pub(crate) struct Restore {
    /// The file, or a directory for all below it
    path: PathBuf,
    /// The change's id; by default, the newest loss that `status` lists for the path
    #[arg(long, value_name = "ID")]
    from: Option<String>,
    /// Write it here instead
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
}

impl Command for Restore {
    fn run(&self, context: &Context) -> Result<u8> {
        let mut version = verisim_runtime::Restore::new(&self.path);
        if let Some(id) = &self.from {
            version = version.from(id);
        }
        if let Some(path) = &self.to {
            version = version.to(path);
        }
        let outcome = open::workspace(&context.common)?.restore(&version)?;
        if context.common.json {
            print_json(&outcome);
        } else {
            print_decision(&outcome, "restored, as");
        }
        Ok(exit::of_outcome(&outcome))
    }
}
