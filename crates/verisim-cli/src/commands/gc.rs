//! `verisim gc`

use clap::Args;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::overview;
use crate::render::terminal::{PLAIN, Screen, plural, print_json};
use crate::{exit, open};

/// Remove old undo data and abandoned stages; held changes stay, and so do kept versions until `status` has given notice
#[derive(Debug, Args)]
pub(crate) struct Gc;

impl Command for Gc {
    fn run(&self, context: &Context) -> Result<u8> {
        let collected = open::workspace(&context.common)?.gc()?;
        if context.common.json {
            print_json(&collected);
            return Ok(exit::SUCCESS);
        }
        let changes = plural(collected.changes(), "change");
        let stages = plural(collected.stages(), "stage");
        let kib = collected.bytes() / 1024;
        Screen::output().line(
            PLAIN,
            format!("Removed {changes} ({kib} KiB) and {stages}."),
        );
        overview::unindexed(&mut Screen::errors(), collected.unindexed());
        Ok(exit::SUCCESS)
    }
}
