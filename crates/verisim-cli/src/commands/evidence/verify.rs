//! `verisim evidence verify`

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use serde_json::{Value, json};
use verisim_runtime::evidence::{
    self, Checkpoint, EVENT_BYTES_MAX, PublicKey, Verifier, verify_event_proof,
};

use super::{log, witness};
use crate::args::Common;
use crate::error::{Error, Result};
use crate::exit;
use crate::render::terminal::{BAD, GOOD, PLAIN, Screen, WARNING, plural, print_json};

/// More than any proof, so that a wrong file is refused without being read whole.
const READ_BYTES_MAX: u64 = 2 * EVENT_BYTES_MAX as u64;

/// Check the log, a bundle or one event's proof; exits 1 if it has been altered
#[derive(Debug, Args)]
#[command(group(ArgGroup::new("given").args(["bundle", "proof"]).requires("key")))]
pub(super) struct Verify {
    /// Check this bundle instead of the log
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    /// Check this proof of one event, and show the event
    #[arg(long, value_name = "FILE", conflicts_with_all = ["checkpoint", "witness"])]
    proof: Option<PathBuf>,
    /// The public key that signed the bundle or the proof
    #[arg(long, value_name = "PEM", requires = "given")]
    key: Option<PathBuf>,
    /// Also check that the history has only grown since this checkpoint; may be repeated
    #[arg(long, value_name = "FILE")]
    checkpoint: Vec<PathBuf>,
    /// Also check that the history extends the checkpoint in the etcd that this file configures
    #[arg(long, value_name = "FILE")]
    witness: Option<PathBuf>,
    /// The log's name there; by default, this machine's host name
    #[arg(long, value_name = "NAME", requires = "witness")]
    name: Option<String>,
}

/// A history that has passed.
struct Verified {
    events: u64,
    /// How many of them the witness vouches for.
    witnessed: Option<u64>,
    is_key_retired: bool,
}

/// There is no log, though a checkpoint shows that there was one.
#[derive(Debug)]
struct LogIsGone;

impl Verify {
    pub(super) fn run(&self, common: &Common) -> Result<u8> {
        let key = match &self.key {
            Some(file) => Some(PublicKey::from_pem(read(file)?)?),
            None => None,
        };
        let Err(error) = self.check(key.as_ref(), common) else {
            return Ok(exit::SUCCESS);
        };
        if !is_bad_evidence(&error) {
            return Err(error);
        }
        if common.json {
            print_json(&json!({"verified": false, "error": error.to_string()}));
        } else {
            Screen::output()
                .put(BAD, "not verified")
                .line(PLAIN, format!(": {error}"));
        }
        Ok(exit::CHECK_FAILED)
    }

    fn check(&self, key: Option<&PublicKey>, common: &Common) -> Result<()> {
        if let (Some(proof), Some(key)) = (&self.proof, key) {
            return check_event(proof, key, common);
        }
        let verified = self.check_history(key, common)?;
        print_verified(&verified, common);
        Ok(())
    }

    fn check_history(&self, key: Option<&PublicKey>, common: &Common) -> Result<Verified> {
        let mut verifier = Verifier::new();
        for file in &self.checkpoint {
            verifier = verifier.checkpoint(Checkpoint::parse(read(file)?)?);
        }
        // The witness is asked before the log is read, or an event published in between would seem to be lost.
        let mut witnessed = None;
        if let Some(configuration) = &self.witness {
            let name = witness::log_name(self.name.as_deref())?;
            let checkpoint = witness::connect(configuration)?.checkpoint(&name)?;
            witnessed = Some(checkpoint.size());
            verifier = verifier.checkpoint(checkpoint);
        }
        if io::stderr().is_terminal() {
            verifier = verifier.on_progress(|progress| {
                let _ = write!(io::stderr(), "\r{} events\r", progress.events);
            });
        }

        let report = if let (Some(bundle), Some(key)) = (&self.bundle, key) {
            verifier.verify_bundle(BufReader::new(open_file(bundle)?), key)?
        } else if let Some(log) = log::find(common)? {
            verifier.verify_log(&log)?
        } else if self.checkpoint.is_empty() && witnessed.is_none() {
            return Err(log::NO_LOG.into());
        } else {
            return Err(LogIsGone.into());
        };
        let is_key_retired = match (key, report.keys.last()) {
            (Some(given), Some((_, newest))) => given != newest,
            _ => false,
        };
        Ok(Verified {
            events: report.events,
            witnessed,
            is_key_retired,
        })
    }
}

impl fmt::Display for LogIsGone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the log that the checkpoint pins is gone; restore it, or check `VERISIM_HOME`")
    }
}

impl std::error::Error for LogIsGone {}

/// Tells evidence that fails the check from a check that could not be made.
fn is_bad_evidence(error: &Error) -> bool {
    match error.downcast_ref::<evidence::Error>() {
        Some(error) => error.is_bad_evidence(),
        None => error.is::<LogIsGone>(),
    }
}

fn print_verified(verified: &Verified, common: &Common) {
    if common.json {
        print_json(&json!({
            "verified": true,
            "events": verified.events,
            "key_retired": verified.is_key_retired,
            "witnessed": verified.witnessed,
        }));
        return;
    }
    let mut screen = Screen::output();
    screen
        .put(GOOD, "verified")
        .line(PLAIN, format!(": {}", plural(verified.events, "event")));
    if let Some(events) = verified.witnessed {
        screen.line(
            PLAIN,
            format!("The witness vouches for the first {events}."),
        );
    }
    if verified.is_key_retired {
        screen.line(
            WARNING,
            "This key has been retired since. Ask for the newest, and verify again.",
        );
    }
}

fn check_event(proof: &Path, key: &PublicKey, common: &Common) -> Result<()> {
    let (event, checkpoint) = verify_event_proof(&read(proof)?, key)?;
    let statement: Value = serde_json::from_slice(event.statement())?;
    let events = checkpoint.size();
    if common.json {
        print_json(&json!({"verified": true, "events": events, "statement": statement}));
        return Ok(());
    }
    let mut screen = Screen::output();
    screen
        .put(GOOD, "verified")
        .line(PLAIN, format!(": event {} of {events}", event.index()));
    for line in serde_json::to_string_pretty(&statement)?.lines() {
        screen.line(PLAIN, line);
    }
    Ok(())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_file(path)?
        .take(READ_BYTES_MAX)
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable(path, &error))?;
    Ok(bytes)
}

fn open_file(path: &Path) -> Result<File> {
    File::open(path).map_err(|error| unreadable(path, &error))
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    format!("cannot read {path:?}: {error}; check its path").into()
}
