//! `verisim evidence publish`

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::{log, witness};
use crate::args::Common;
use crate::error::Result;
use crate::exit;
use crate::render::terminal::{BAD, GOOD, PLAIN, Screen, plural, print_json};

/// Give a checkpoint to a witness; exits 1 if the log does not extend its last one
#[derive(Debug, Args)]
pub(super) struct Publish {
    /// The configuration of the etcd that keeps the checkpoint
    #[arg(long, value_name = "FILE")]
    witness: PathBuf,
    /// The log's name there; by default, this machine's host name
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
}

impl Publish {
    pub(super) fn run(&self, common: &Common) -> Result<u8> {
        let log = log::open(common)?;
        let name = witness::log_name(self.name.as_deref())?;
        match witness::connect(&self.witness)?.publish(&name, &log) {
            Ok(checkpoint) => {
                print_published(&name, checkpoint.size(), common);
                Ok(exit::SUCCESS)
            }
            Err(error) if error.is_bad_evidence() => {
                let reason =
                    format!("this log does not extend the one witnessed as {name}: {error}");
                print_refusal(&reason, common);
                Ok(exit::CHECK_FAILED)
            }
            Err(error) => Err(error.into()),
        }
    }
}

fn print_published(name: &str, events: u64, common: &Common) {
    if common.json {
        print_json(&json!({"published": true, "name": name, "events": events}));
    } else {
        Screen::output()
            .put(GOOD, "published")
            .line(PLAIN, format!(": {}, as {name}", plural(events, "event")));
    }
}

fn print_refusal(reason: &str, common: &Common) {
    if common.json {
        print_json(&json!({"published": false, "error": reason}));
    } else {
        Screen::output()
            .put(BAD, "not published")
            .line(PLAIN, format!(": {reason}"));
    }
}
