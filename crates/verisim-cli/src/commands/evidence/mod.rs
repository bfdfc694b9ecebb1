//! `verisim evidence`: check the signed log, or hand it to somebody who will.

mod log;
mod publish;
mod verify;
mod witness;

use std::io::{self, BufWriter, Write};

use clap::{Args, Subcommand};
use serde_json::json;

use self::publish::Publish;
use self::verify::Verify;
use crate::args::Common;
use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::outcome::{self, short_id};
use crate::render::terminal::{GOOD, PLAIN, Screen, WARNING, print_json};
use crate::{exit, open};

/// Check, export or report on the signed log
#[derive(Debug, Args)]
pub(crate) struct Evidence {
    #[command(subcommand)]
    command: EvidenceCommand,
}

#[derive(Debug, Subcommand)]
enum EvidenceCommand {
    Verify(Verify),
    /// Print the log of all workspaces as a bundle
    Export,
    /// Print the public key
    Key,
    /// Print a signed note of the log as it is now, to keep elsewhere
    Checkpoint,
    Publish(Publish),
    /// Print one event with the proof that it is in the log
    Prove {
        /// The event's number, which `verisim show` gives
        event: u64,
    },
    /// Hand the log to a new key, and print that; earlier events still verify
    Rotate,
    /// Read every file, and record what has changed outside Verisim; exits 1 if anything has
    Scan,
    /// Print one HTML page of the task, or without --task of the workspace
    Report,
}

impl Command for Evidence {
    fn run(&self, context: &Context) -> Result<u8> {
        let common = &context.common;
        match &self.command {
            EvidenceCommand::Verify(verify) => verify.run(common),
            EvidenceCommand::Export => export(common),
            EvidenceCommand::Key => {
                let key = log::open(common)?.public_key()?;
                print_document("key", &key.to_pem(), common)
            }
            EvidenceCommand::Checkpoint => {
                let checkpoint = log::open(common)?.checkpoint()?;
                print_document("checkpoint", &checkpoint.to_string(), common)
            }
            EvidenceCommand::Publish(publish) => publish.run(common),
            EvidenceCommand::Prove { event } => {
                log::open(common)?.prove_event(*event, io::stdout().lock())?;
                Ok(exit::SUCCESS)
            }
            EvidenceCommand::Rotate => {
                let key = log::open(common)?.rotate_key()?;
                print_document("key", &key.to_pem(), common)
            }
            EvidenceCommand::Scan => scan(common),
            EvidenceCommand::Report => {
                let page = open::workspace(common)?.report()?;
                print_document("html", &page, common)
            }
        }
    }
}

/// Prints `text` as it is, or as the one field of a JSON object.
fn print_document(field: &str, text: &str, common: &Common) -> Result<u8> {
    if common.json {
        print_json(&json!({field: text}));
    } else {
        io::stdout().write_all(text.as_bytes())?;
    }
    Ok(exit::SUCCESS)
}

fn export(common: &Common) -> Result<u8> {
    let log = log::open(common)?;
    if common.json {
        let mut bundle = Vec::new();
        log.export(&mut bundle)?;
        return print_document("bundle", &String::from_utf8(bundle)?, common);
    }
    // A log can be larger than memory.
    let mut output = BufWriter::new(io::stdout().lock());
    log.export(&mut output)?;
    output.flush()?;
    Ok(exit::SUCCESS)
}

fn scan(common: &Common) -> Result<u8> {
    let gaps = open::workspace(common)?.scan()?;
    if common.json {
        print_json(&json!({"gaps": gaps}));
    } else if gaps.is_empty() {
        Screen::output()
            .put(GOOD, "no new gaps")
            .line(PLAIN, ": every file is as the log has it");
    } else {
        let mut screen = Screen::output();
        for gap in &gaps {
            let id = short_id(gap.id());
            screen
                .put(WARNING, "gap")
                .line(PLAIN, format!(" {id}: changed outside Verisim"));
            outcome::effects(&mut screen, gap.effects());
        }
    }
    if gaps.is_empty() {
        Ok(exit::SUCCESS)
    } else {
        Ok(exit::CHECK_FAILED)
    }
}
