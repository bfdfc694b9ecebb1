use std::collections::HashMap;
use std::io::{self, BufReader};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use verisim_evidence::{
    Draft, EVENT_BYTES_MAX, Error, Log, PREDICATE_DEPTH_MAX, Problem, Verifier,
};

use crate::common::{export, fault, log_of, record, verify_lines};

fn nested(depth: usize) -> Value {
    (0..depth).fold(Value::Null, |inner, level| {
        if level % 2 == 0 {
            json!([inner])
        } else {
            json!({"a": inner})
        }
    })
}

#[test]
fn a_large_event_is_stored_found_and_verified() -> Result<()> {
    let (_dir, log) = log_of(1)?;
    let paths: Vec<_> = (0..20_000)
        .map(|number| format!("node_modules/p{}/{number}.js", number / 50))
        .collect();
    log.append(&Draft::new("exec", &paths).scope("/w").paths(&paths))?;
    log.append(&record(2))?;

    let found = log
        .history_of_path("/w", "node_modules/p399")
        .next()
        .context("not found")??;

    assert_eq!(found.predicate::<Vec<String>>()?, paths);
    assert_eq!(log.history_of_path("/w", "node_modules").count(), 1);
    assert_eq!(
        Verifier::new().verify_log(&log)?.root,
        verify_lines(&export(&log)?, &log.public_key()?)?.root
    );
    Ok(())
}

#[test]
fn what_cannot_be_recorded_is_refused_with_its_cause_and_leaves_the_log_usable() -> Result<()> {
    let (_dir, log) = log_of(0)?;
    let megabyte = serde_json::value::to_raw_value(&"x".repeat(1 << 20))?;
    for (record, cause) in [
        (
            Draft::new("exec", &vec![&megabyte; EVENT_BYTES_MAX >> 20]),
            "larger than 256 MiB",
        ),
        (
            Draft::new("exec", &nested(PREDICATE_DEPTH_MAX + 1)),
            "nests deeper than 100",
        ),
        (
            Draft::new("exec", &HashMap::from([((1, 2), 3)])),
            "key must be a string",
        ),
        (
            record(0).at(UNIX_EPOCH - Duration::from_secs(1)),
            "set the clock",
        ),
        (Draft::new("key-rotation", &()), "reserved"),
    ] {
        let outcome = log.append(&record);
        assert!(
            matches!(outcome, Err(error @ Error::Unrecordable { .. }) if error.to_string().contains(cause))
        );
    }

    assert_eq!(
        log.append(&Draft::new("exec", &nested(PREDICATE_DEPTH_MAX)))?,
        0
    );
    assert_eq!(
        log.event(0)?.predicate::<Value>()?,
        nested(PREDICATE_DEPTH_MAX)
    );
    Ok(())
}

#[test]
fn an_endless_or_deeply_nested_line_is_refused() -> Result<()> {
    let key = log_of(0)?.1.public_key()?;
    let endless =
        Verifier::new().verify_bundle(BufReader::with_capacity(1 << 20, io::repeat(b'x')), &key);
    let deep = verify_lines(&[format!(r#"{{"x":{}"#, "[".repeat(1_000_000))], &key);

    for outcome in [endless, deep] {
        assert!(matches!(
            fault(outcome)?,
            (Some(0), Problem::Malformed { .. })
        ));
    }
    Ok(())
}

#[test]
fn the_wal_is_small_both_before_and_after_a_short_lived_writer_closes() -> Result<()> {
    let (dir, log) = log_of(200)?;
    drop(log);
    let wal_bytes = || {
        dir.path()
            .join("log.db-wal")
            .metadata()
            .map(|wal| wal.len())
    };
    for number in 0..150 {
        assert!(wal_bytes()? < 1 << 20);
        let log = Log::open(dir.path())?;
        log.append(&record(number))?;
        assert!(wal_bytes()? < 1 << 20);
    }
    Ok(())
}
