//! A log that cannot be used is reported, and left exactly as it was found.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::tempdir;
use verisim_evidence::{Error, Log, Problem};

use crate::common::{closed_log_of, copy_of, fault, files, log_of, record, run_sql, verify_dir};

fn refusal(dir: &Path) -> Result<Error> {
    let before = files(dir)?;
    let error = Log::open(dir)
        .and_then(|log| log.append(&record(0)))
        .err()
        .context("it appended")?;
    assert!(files(dir)? == before, "the files changed");
    Ok(error)
}

#[test]
fn a_corrupt_database_is_never_overwritten() -> Result<()> {
    let with_wal = closed_log_of(30)?;
    let folded = copy_of(with_wal.path())?;
    run_sql(folded.path(), "")?;
    for honest in [&with_wal, &folded] {
        let database = fs::read(honest.path().join("log.db"))?;
        for damaged in [
            &[][..],
            &database[..100],
            &database[..5000],
            &vec![0x55; database.len()],
        ] {
            let dir = copy_of(honest.path())?;
            fs::write(dir.path().join("log.db"), damaged)?;

            assert!(matches!(refusal(dir.path())?, Error::Corrupt { .. }));
        }
    }
    Ok(())
}

#[test]
fn a_newer_or_foreign_database_is_never_overwritten() -> Result<()> {
    let dir = closed_log_of(1)?;

    run_sql(dir.path(), "PRAGMA user_version = 2")?;
    let newer = refusal(dir.path())?;
    assert!(matches!(newer, Error::NewerFormat { version: 2, .. }) && !newer.is_bad_evidence());

    run_sql(dir.path(), "PRAGMA application_id = 0")?;
    assert!(
        refusal(dir.path())?
            .to_string()
            .contains("not an evidence log")
    );
    Ok(())
}

#[test]
fn a_missing_or_damaged_key_is_never_replaced() -> Result<()> {
    let honest = closed_log_of(2)?;
    let signing_key = format!("signing-{}.key", Log::open(honest.path())?.public_key()?);
    for name in ["chain.key", &signing_key] {
        let dir = copy_of(honest.path())?;
        let key = dir.path().join(name);

        fs::write(&key, [1; 32])?;
        assert!(matches!(
            refusal(dir.path())?,
            Error::MissingKey { .. } | Error::Corrupt { .. }
        ));
        fs::write(&key, "short")?;
        assert!(matches!(refusal(dir.path())?, Error::MissingKey { path } if path == key));
        fs::remove_file(&key)?;
        assert!(matches!(refusal(dir.path())?, Error::MissingKey { path } if path == key));
    }
    Ok(())
}

#[test]
fn a_deleted_database_is_not_begun_again() -> Result<()> {
    let dir = closed_log_of(2)?;
    fs::remove_file(dir.path().join("log.db"))?;

    assert!(refusal(dir.path())?.to_string().contains("missing"));
    Ok(())
}

#[test]
fn a_lost_wal_is_noticed() -> Result<()> {
    let (dir, log) = log_of(3)?;
    log.sync()?;
    drop(log);
    fs::remove_file(dir.path().join("log.db-wal"))?;

    assert!(refusal(dir.path())?.to_string().contains("once held 3"));
    assert_eq!(
        fault(verify_dir(dir.path()))?,
        (Some(0), Problem::Truncated { size: 3 })
    );
    Ok(())
}

#[test]
fn a_power_loss_that_tears_the_wal_costs_only_unsynced_events() -> Result<()> {
    let (dir, log) = log_of(2)?;
    log.sync()?;
    let synced_length = fs::metadata(dir.path().join("log.db-wal"))?.len() as usize;
    crate::common::append(&log, 3)?;
    drop(log);
    let wal = fs::read(dir.path().join("log.db-wal"))?;
    for length in (synced_length..wal.len()).step_by(3001) {
        let copy = copy_of(dir.path())?;
        fs::write(copy.path().join("log.db-wal"), &wal[..length])?;

        let index = Log::open(copy.path())?.append(&record(9))?;
        assert!((2..5).contains(&index));
        assert_eq!(verify_dir(copy.path())?.events, index + 1);
    }
    Ok(())
}

#[test]
fn an_interrupted_creation_is_finished() -> Result<()> {
    let before_the_keys = tempdir()?;
    fs::write(before_the_keys.path().join("log.db.new"), "half a database")?;
    let before_the_rename = closed_log_of(0)?;
    fs::rename(
        before_the_rename.path().join("log.db"),
        before_the_rename.path().join("log.db.new"),
    )?;

    for dir in [before_the_keys, before_the_rename] {
        assert_eq!(Log::open(dir.path())?.append(&record(0))?, 0);
        assert_eq!(verify_dir(dir.path())?.events, 1);
    }
    Ok(())
}

#[test]
fn looking_for_a_log_creates_nothing() -> Result<()> {
    let dir = tempdir()?;

    assert!(
        Log::open_existing(dir.path())?.is_none()
            && Log::open_existing(&dir.path().join("a/b"))?.is_none()
    );
    assert_eq!(dir.path().read_dir()?.count(), 0);
    assert_eq!(
        Log::open_existing(closed_log_of(2)?.path())?
            .context("no log")?
            .size()?,
        2
    );
    Ok(())
}
