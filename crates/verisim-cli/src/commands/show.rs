//! `verisim show`

use clap::Args;
use serde_json::Value;
use verisim_runtime::{Record, Workspace};

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::arrangement::Detail;
use crate::render::terminal::{Screen, print_json};
use crate::render::{change, diff};
use crate::{exit, open};

/// Show one change with its diff
#[derive(Debug, Args)]
pub(crate) struct Show {
    /// The change's id, or the start of it
    id: String,
    /// Every line of every file, in generated directories too
    #[arg(long)]
    all: bool,
}

impl Command for Show {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::workspace(&context.common)?;
        let record = workspace.find(&self.id)?;
        if context.common.json {
            print_json(&to_json(&workspace, &record)?);
        } else {
            let detail = if self.all {
                Detail::All
            } else {
                Detail::Summed
            };
            change::draw(&mut Screen::paged(), &workspace, &record, detail)?;
        }
        Ok(exit::SUCCESS)
    }
}

fn to_json(workspace: &Workspace, record: &Record) -> Result<Value> {
    let is_current = workspace.is_current(record)?;
    let comparisons = workspace.compare(record, |_| true)?;
    let diffs: String = comparisons.map(|one| diff::text(&one)).collect();

    let mut object = serde_json::to_value(record)?;
    object["diff"] = diffs.into();
    if record.attestation().is_some() {
        object["contracts"]["current"] = is_current.into();
    }
    Ok(object)
}
