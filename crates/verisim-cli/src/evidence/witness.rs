//! `verisim evidence publish`, and the `--witness` of `verisim evidence verify`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use verisim_runtime::etcd::{Config, Witness};
use verisim_runtime::evidence::{Checkpoint, Log};

use crate::commands::Result;
use crate::terminal::{BAD, GOOD, PLAIN, Screen, plural, print_json};

#[derive(Debug, Args)]
pub(crate) struct Publish {
    /// The configuration of the etcd that keeps the checkpoint
    #[arg(long, value_name = "FILE")]
    witness: PathBuf,
    /// The log's name there; by default, this machine's host name
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
}

#[derive(Debug, Args)]
pub(crate) struct Consult {
    /// Also check that the history extends the checkpoint in the etcd that this file configures
    #[arg(long, value_name = "FILE")]
    witness: Option<PathBuf>,
    /// The log's name there; by default, this machine's host name
    #[arg(long, value_name = "NAME", requires = "witness")]
    name: Option<String>,
}

impl Publish {
    pub(crate) fn run(&self, log: &Log, json: bool) -> Result<u8> {
        let (witness, name) = connect(&self.witness, self.name.as_deref())?;
        match witness.publish(&name, log) {
            Ok(held) if json => {
                print_json(&json!({ "published": true, "name": name, "events": held.size() }))
            }
            Ok(held) => {
                let events = plural(held.size(), "event");
                Screen::output()
                    .put(GOOD, "published")
                    .line(PLAIN, format!(": {events}, as {name}"));
            }
            Err(error) if error.is_bad_evidence() => {
                let error =
                    format!("this log does not extend the one witnessed as {name}: {error}");
                match json {
                    true => print_json(&json!({ "published": false, "error": error })),
                    false => Screen::output()
                        .put(BAD, "not published")
                        .line(PLAIN, format!(": {error}")),
                }
                return Ok(1);
            }
            Err(error) => return Err(error.into()),
        }
        Ok(0)
    }
}

impl Consult {
    /// Ask before reading the log, or an event published in between would seem to have been lost.
    pub(crate) fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        let Some(path) = &self.witness else {
            return Ok(None);
        };
        let (witness, name) = connect(path, self.name.as_deref())?;
        Ok(Some(witness.checkpoint(&name)?))
    }
}

fn connect(config: &Path, name: Option<&str>) -> Result<(Witness, String)> {
    let name = match name {
        Some(name) => name.into(),
        None => std::fs::read_to_string("/proc/sys/kernel/hostname")
            .map_err(|error| format!("cannot read the host name: {error}; give `--name`"))?
            .trim_end()
            .into(),
    };
    Ok((Witness::new(&Config::load(config)?)?, name))
}
