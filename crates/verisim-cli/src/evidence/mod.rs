//! `verisim evidence`: check the signed log, or hand it to somebody who will.

mod verify;
mod witness;

use std::io::{self, BufWriter, Write};

use clap::Subcommand;
use serde_json::json;
use verisim_runtime::evidence::Log;
use verisim_runtime::{Builder, Workspace};

use self::verify::Verify;
use crate::commands::Result;
use crate::outcome::{self, short};
use crate::terminal::{GOOD, PLAIN, Screen, WARNING, print_json};

const NO_LOG: &str = "nothing has been recorded yet; run a command first";

#[derive(Debug, Subcommand)]
pub(crate) enum Evidence {
    /// Check the log, a bundle or one event's proof; exits 1 if it has been altered
    Verify(Verify),
    /// Print the log of all workspaces as a bundle
    Export,
    /// Print the public key
    Key,
    /// Print a signed note of the log as it is now, to keep elsewhere
    Checkpoint,
    /// Give a checkpoint to a witness; exits 1 if the log does not extend its last one
    Publish(witness::Publish),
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

pub(crate) fn run(builder: Builder, command: &Evidence, json: bool) -> Result<u8> {
    let find = || -> Result<Option<Log>> {
        Ok(Log::open_existing(
            &builder.clone().open()?.evidence_directory(),
        )?)
    };
    let open = || -> Result<Log> { find()?.ok_or(NO_LOG.into()) };
    let (name, text) = match command {
        Evidence::Verify(arguments) => return verify::run(find, arguments, json),
        Evidence::Publish(publish) => return publish.run(&open()?, json),
        Evidence::Scan => return scan(&builder.open()?, json),
        Evidence::Export if json => {
            let mut bundle = Vec::new();
            open()?.export(&mut bundle)?;
            ("bundle", String::from_utf8(bundle)?)
        }
        Evidence::Export => {
            let mut output = BufWriter::new(io::stdout().lock());
            open()?.export(&mut output)?;
            return Ok(output.flush().map(|()| 0)?);
        }
        Evidence::Prove { event } => {
            return Ok(open()?
                .prove_event(*event, io::stdout().lock())
                .map(|()| 0)?);
        }
        Evidence::Key => ("key", open()?.public_key()?.to_pem()),
        Evidence::Rotate => ("key", open()?.rotate_key()?.to_pem()),
        Evidence::Checkpoint => ("checkpoint", open()?.checkpoint()?.to_string()),
        Evidence::Report => ("html", builder.open()?.report()?),
    };
    if json {
        print_json(&json!({ name: text }))
    } else {
        io::stdout().write_all(text.as_bytes())?
    }
    Ok(0)
}

fn scan(workspace: &Workspace, json: bool) -> Result<u8> {
    let (gaps, mut screen) = (workspace.scan()?, Screen::output());
    if json {
        print_json(&json!({ "gaps": gaps }));
    } else if gaps.is_empty() {
        screen
            .put(GOOD, "no new gaps")
            .line(PLAIN, ": every file is as the log has it");
    }
    for gap in gaps.iter().filter(|_| !json) {
        screen.put(WARNING, "gap").line(
            PLAIN,
            format!(" {}: changed outside Verisim", short(gap.id())),
        );
        outcome::effects(&mut screen, gap.effects());
    }
    Ok(u8::from(!gaps.is_empty()))
}
