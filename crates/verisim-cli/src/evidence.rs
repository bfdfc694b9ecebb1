//! `verisim evidence`: check the signed log, or hand it to somebody who will.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, IsTerminal, Write};
use std::path::Path;

use serde_json::json;
use verisim_runtime::Builder;
use verisim_runtime::evidence::{Checkpoint, Log, PublicKey, Verifier};

use crate::args::{Evidence, Verify};
use crate::commands::Result;
use crate::terminal::{BAD, GOOD, PLAIN, Screen, WARNING, plural, print_json};

pub(crate) fn run(builder: Builder, command: &Evidence, json: bool) -> Result<u8> {
    let open = || -> Result<Log> {
        let directory = builder.open()?.evidence_directory();
        Log::open_existing(&directory)?.ok_or("nothing has been recorded yet; run a command first".into())
    };
    let (name, text) = match command {
        Evidence::Verify(arguments) => return verify(open, arguments, json),
        Evidence::Export if json => return Err("a bundle is JSON Lines already; leave `--json` out".into()),
        Evidence::Export => {
            let mut output = BufWriter::new(io::stdout().lock());
            open()?.export(&mut output)?;
            return Ok(output.flush().map(|()| 0)?);
        }
        Evidence::Key => ("key", open()?.public_key()?.to_pem()),
        Evidence::Checkpoint => ("checkpoint", open()?.checkpoint()?.to_string()),
    };
    if json {
        print_json(&json!({ name: text }))
    } else {
        io::stdout().write_all(text.as_bytes())?
    }
    Ok(0)
}

fn verify(open: impl FnOnce() -> Result<Log>, arguments: &Verify, json: bool) -> Result<u8> {
    let unreadable = |path: &Path, error: io::Error| format!("cannot read {path:?}: {error}; check its path");
    let read = |path: &Path| fs::read(path).map_err(|error| unreadable(path, error));
    let mut verifier = Verifier::new();
    if let Some(path) = &arguments.checkpoint {
        verifier = verifier.checkpoint(Checkpoint::parse(read(path)?)?);
    }
    if io::stderr().is_terminal() {
        verifier =
            verifier.on_progress(|progress| drop(write!(io::stderr(), "\r{} events\r", progress.events)));
    }
    let key = arguments
        .key
        .as_deref()
        .map(|path| Ok::<_, Box<dyn std::error::Error>>(PublicKey::from_pem(read(path)?)?))
        .transpose()?;
    let checked = match arguments.bundle.as_deref().zip(key.as_ref()) {
        Some((path, key)) => verifier
            .verify_bundle(BufReader::new(File::open(path).map_err(|error| unreadable(path, error))?), key),
        None => verifier.verify_log(&open()?),
    };
    match checked {
        Ok(report) => {
            let retired = key.is_some_and(|key| report.keys.last().is_some_and(|(_, newest)| *newest != key));
            if json {
                print_json(&json!({ "verified": true, "events": report.events, "key_retired": retired }));
                return Ok(0);
            }
            let mut screen = Screen::output();
            screen.put(GOOD, "verified").line(PLAIN, format!(": {}", plural(report.events, "event")));
            if retired {
                screen
                    .line(WARNING, "This key has been retired since. Ask for the newest, and verify again.");
            }
            Ok(0)
        }
        Err(error) if error.is_bad_evidence() => {
            match json {
                true => print_json(&json!({ "verified": false, "error": error.to_string() })),
                false => Screen::output().put(BAD, "not verified").line(PLAIN, format!(": {error}")),
            }
            Ok(1)
        }
        Err(error) => Err(error.into()),
    }
}
