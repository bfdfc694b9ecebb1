use std::collections::BTreeMap;
use std::fmt::Debug;
use std::fs;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};
use verisim_evidence::{Draft, Error, Log, Problem, PublicKey, Report, Signer, Verifier};

pub(crate) fn record(number: u64) -> Draft {
    Draft::new("exec", &json!({"command": format!("echo {number}")}))
        .change(&format!("c{number}"))
        .scope("/w")
        .paths([format!("d/{number}")])
}

pub(crate) fn append(log: &Log, count: u64) -> Result<()> {
    (0..count).try_for_each(|_| Ok(log.append(&record(log.size()?)).map(drop)?))
}

pub(crate) fn log_of(events: u64) -> Result<(TempDir, Log)> {
    let dir = tempdir()?;
    let log = Log::open(dir.path())?;
    append(&log, events)?;
    Ok((dir, log))
}

/// The directory of a log that nobody has open.
pub(crate) fn closed_log_of(events: u64) -> Result<TempDir> {
    Ok(log_of(events)?.0)
}

pub(crate) fn verify_dir(dir: &Path) -> Result<Report, Error> {
    Verifier::new().verify_log(&Log::open(dir)?)
}

pub(crate) fn export(log: &Log) -> Result<Vec<String>> {
    let mut bundle = Vec::new();
    log.export(&mut bundle)?;
    Ok(String::from_utf8(bundle)?.lines().map(Into::into).collect())
}

pub(crate) fn verify_lines(lines: &[String], key: &PublicKey) -> Result<Report, Error> {
    Verifier::new().verify_bundle((lines.join("\n") + "\n").as_bytes(), key)
}

pub(crate) fn payload(line: &str) -> Result<Vec<u8>> {
    let envelope: Value = serde_json::from_str(line)?;
    Ok(BASE64_STANDARD.decode(envelope["payload"].as_str().context("no payload")?)?)
}

/// What DSSE signs, written from its specification.
pub(crate) fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    [
        format!("DSSEv1 28 application/vnd.in-toto+json {} ", payload.len()).as_bytes(),
        payload,
    ]
    .concat()
}

/// The event that a failed verification names, and its problem.
pub(crate) fn fault<T: Debug>(outcome: Result<T, Error>) -> Result<(Option<u64>, Problem)> {
    match outcome {
        Err(Error::Fault(fault)) => Ok((fault.event(), fault.problem().clone())),
        other => bail!("expected a fault, got {other:?}"),
    }
}

pub(crate) fn is_condemned<T>(outcome: Result<T, Error>) -> bool {
    outcome.is_err_and(|error| error.is_bad_evidence())
}

/// The contents of a closed log's files, less SQLite's scratch memory.
pub(crate) fn files(dir: &Path) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        files.insert(
            entry.file_name().to_string_lossy().into_owned(),
            fs::read(entry.path())?,
        );
    }
    files.retain(|name, bytes| name != "log.db-shm" && !(name == "log.db-wal" && bytes.is_empty()));
    Ok(files)
}

pub(crate) fn copy_of(dir: &Path) -> Result<TempDir> {
    let copy = tempdir()?;
    files(dir)?
        .iter()
        .try_for_each(|(name, bytes)| fs::write(copy.path().join(name), bytes))?;
    Ok(copy)
}

/// Runs SQL as an intruder would, with the triggers off. Closing folds the WAL into the database.
pub(crate) fn run_sql(dir: &Path, sql: &str) -> Result<()> {
    let connection = rusqlite::Connection::open(dir.join("log.db"))?;
    connection.set_db_config(
        rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER,
        false,
    )?;
    Ok(connection.execute_batch(&format!(
        "PRAGMA synchronous = OFF; SELECT 1 FROM keys LIMIT 0; {sql}"
    ))?)
}

pub(crate) struct TestSigner(Ed25519KeyPair);

impl TestSigner {
    pub(crate) fn new(seed: u8) -> Result<Self> {
        Ed25519KeyPair::from_seed_unchecked(&[seed; 32])
            .map(Self)
            .map_err(|cause| anyhow!("{cause}"))
    }
}

impl Signer for TestSigner {
    fn public_key(&self) -> PublicKey {
        PublicKey::from_bytes(std::array::from_fn(|at| self.0.public_key().as_ref()[at]))
    }

    fn sign(&self, message: &[u8]) -> io::Result<[u8; 64]> {
        self.0
            .sign(message)
            .as_ref()
            .try_into()
            .map_err(io::Error::other)
    }
}
