//! `verisim evidence verify`.

use std::fs::File;
use std::io::{self, BufReader, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use serde_json::{Value, json};
use verisim_runtime::evidence::{
    Checkpoint, EVENT_BYTES_MAX, Error, Log, PublicKey, Verifier, verify_event_proof,
};

use crate::commands::Result;
use crate::terminal::{BAD, GOOD, PLAIN, Screen, WARNING, plural, print_json};

/// More than any proof, so that a wrong file is refused without being read whole.
const READ_BYTES_MAX: u64 = 2 * EVENT_BYTES_MAX as u64;

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("given").args(["bundle", "proof"]).requires("key")))]
pub(crate) struct Verify {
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
    #[command(flatten)]
    witness: super::witness::Consult,
}

/// A checkpoint shows that there was a log.
#[derive(Debug)]
struct Vanished;

impl std::error::Error for Vanished {}

impl std::fmt::Display for Vanished {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(
            "the log that the checkpoint pins is gone; restore it, or check `VERISIM_HOME`",
        )
    }
}

pub(super) fn run(
    open: impl FnOnce() -> Result<Option<Log>>,
    arguments: &Verify,
    json: bool,
) -> Result<u8> {
    let key = arguments
        .key
        .as_deref()
        .map(read)
        .transpose()?
        .map(PublicKey::from_pem)
        .transpose()?;
    let checked = match arguments.proof.as_deref().zip(key) {
        Some((proof, key)) => one_event(proof, &key, json),
        None => whole(open, arguments, key, json),
    };
    match checked {
        Err(error)
            if error.is::<Vanished>()
                || error.downcast_ref().is_some_and(Error::is_bad_evidence) =>
        {
            match json {
                true => print_json(&json!({ "verified": false, "error": error.to_string() })),
                false => Screen::output()
                    .put(BAD, "not verified")
                    .line(PLAIN, format!(": {error}")),
            }
            Ok(1)
        }
        checked => checked.map(|()| 0),
    }
}

fn whole(
    open: impl FnOnce() -> Result<Option<Log>>,
    arguments: &Verify,
    key: Option<PublicKey>,
    json: bool,
) -> Result<()> {
    let mut verifier = Verifier::new();
    for path in &arguments.checkpoint {
        verifier = verifier.checkpoint(Checkpoint::parse(read(path)?)?);
    }
    let held = arguments.witness.checkpoint()?;
    let witnessed = held.as_ref().map(Checkpoint::size);
    verifier = held.into_iter().fold(verifier, Verifier::checkpoint);
    if io::stderr().is_terminal() {
        verifier = verifier
            .on_progress(|progress| drop(write!(io::stderr(), "\r{} events\r", progress.events)));
    }
    let report = match arguments.bundle.as_deref().zip(key.as_ref()) {
        Some((path, key)) => verifier.verify_bundle(BufReader::new(open_file(path)?), key)?,
        None => match open()? {
            Some(log) => verifier.verify_log(&log)?,
            None if arguments.checkpoint.is_empty() && witnessed.is_none() => {
                return Err(super::NO_LOG.into());
            }
            None => return Err(Vanished.into()),
        },
    };
    let retired =
        key.is_some_and(|key| report.keys.last().is_some_and(|(_, newest)| *newest != key));
    if json {
        print_json(
            &json!({ "verified": true, "events": report.events, "key_retired": retired, "witnessed": witnessed }),
        );
        return Ok(());
    }
    let mut screen = Screen::output();
    screen
        .put(GOOD, "verified")
        .line(PLAIN, format!(": {}", plural(report.events, "event")));
    witnessed.iter().for_each(|events| {
        screen.line(
            PLAIN,
            format!("The witness vouches for the first {events}."),
        )
    });
    if retired {
        screen.line(
            WARNING,
            "This key has been retired since. Ask for the newest, and verify again.",
        );
    }
    Ok(())
}

fn one_event(proof: &Path, key: &PublicKey, json: bool) -> Result<()> {
    let (event, checkpoint) = verify_event_proof(&read(proof)?, key)?;
    let statement: Value = serde_json::from_slice(event.statement())?;
    if json {
        print_json(
            &json!({ "verified": true, "events": checkpoint.size(), "statement": statement }),
        );
        return Ok(());
    }
    let mut screen = Screen::output();
    screen.put(GOOD, "verified").line(
        PLAIN,
        format!(": event {} of {}", event.index(), checkpoint.size()),
    );
    serde_json::to_string_pretty(&statement)?
        .lines()
        .for_each(|line| screen.line(PLAIN, line));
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
    Ok(File::open(path).map_err(|error| unreadable(path, &error))?)
}

fn unreadable(path: &Path, error: &io::Error) -> String {
    format!("cannot read {path:?}: {error}; check its path")
}
