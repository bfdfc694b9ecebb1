//! Each state before is the previous state after.

use std::path::Path;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tempfile::tempdir;
use verisim_evidence::{Draft, Log, Problem, Signer, Verifier};

use crate::common::{
    TestSigner, copy_of, export, fault, is_condemned, payload, run_sql, signed_bytes, verify_dir,
    verify_lines,
};

fn about(name: &str, reached: Option<u8>) -> Draft {
    Draft::new("step", &()).lineage(name, reached.map(|byte| [byte; 32]))
}

#[test]
fn each_lineage_goes_on_from_its_own_last_state() -> Result<()> {
    let dir = tempdir()?;
    for (name, reached) in [
        ("a", Some(1)),
        ("b", Some(2)),
        ("a", None),
        ("a", Some(3)),
        ("b", None),
    ] {
        Log::open(dir.path())?.append(&about(name, reached))?;
    }
    let log = Log::open(dir.path())?;
    let moves = |index| -> Result<_> {
        let event = log.event(index)?;
        event
            .lineage()
            .map(|state| (state.before[0], state.after[0]))
            .context("no lineage")
    };

    // The SHA-256 of nothing begins with e3.
    assert_eq!(
        (0..5).map(moves).collect::<Result<Vec<_>>>()?,
        [(0xe3, 1), (0xe3, 2), (1, 1), (1, 3), (2, 2)]
    );
    assert_eq!(
        (log.state_of("a")?, log.state_of("c")?),
        (Some([3; 32]), None)
    );
    assert_eq!(verify_dir(dir.path())?.events, 5);
    Ok(())
}

#[test]
fn a_well_signed_event_that_skips_a_state_is_named() -> Result<()> {
    let (dir, signer) = (tempdir()?, TestSigner::new(7)?);
    let log = Log::open_with_signer(dir.path(), TestSigner::new(7)?)?;
    log.append(&about("a", Some(1)))?;
    log.append(&about("a", Some(2)))?;
    let mut lines = export(&log)?;

    let forged =
        String::from_utf8(payload(&lines[1])?)?.replace(&"01".repeat(32), &"09".repeat(32));
    let signature = BASE64_STANDARD.encode(signer.sign(&signed_bytes(forged.as_bytes()))?);
    let (kind, forged) = (
        "application/vnd.in-toto+json",
        BASE64_STANDARD.encode(forged),
    );
    lines[1] = json!({"payloadType": kind, "payload": forged, "signatures": [{"sig": signature}]})
        .to_string();

    assert_eq!(
        fault(verify_lines(&lines, &log.public_key()?))?,
        (Some(1), Problem::BrokenLineage)
    );
    Ok(())
}

#[test]
fn an_altered_state_is_never_built_on() -> Result<()> {
    let dir = tempdir()?;
    Log::open(dir.path())?.append(&about("a", Some(1)))?;
    run_sql(
        dir.path(),
        "UPDATE events SET payload = CAST(replace(payload, '0101', '0909') AS BLOB)",
    )?;

    assert!(is_condemned(
        Log::open(dir.path())?.append(&about("a", None))
    ));
    Ok(())
}

#[test]
fn a_version_1_lineage_is_continued() -> Result<()> {
    let dir = copy_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1/lineage"))?;
    let log = Log::open_existing(dir.path())?.context("no log")?;

    let added = log.event(log.append(&about("a", Some(4)))?)?;

    assert_eq!(added.lineage().map(|state| state.before), Some([3; 32]));
    assert_eq!(Verifier::new().verify_log(&log)?.events, 6);
    Ok(())
}
