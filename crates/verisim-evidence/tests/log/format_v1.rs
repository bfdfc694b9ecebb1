//! A log that the first release wrote. Every later release must open it: never write the fixture again.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use verisim_evidence::{Checkpoint, Log, PublicKey, Verifier, verify_event_proof};

use crate::common::{append, copy_of};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/v1")
        .join(name)
}

#[test]
fn a_version_1_log_is_queried_exported_extended_and_verified() -> Result<()> {
    let dir = copy_of(&fixture("log"))?;
    let log = Log::open_existing(dir.path())?.context("no log")?;
    let mut bundle = Vec::new();
    log.export(&mut bundle)?;
    let newest = log
        .history_of_path("/srv/app", "src")
        .next()
        .context("no event")??;

    // That release wrote no `keyid`.
    let mut bundle = String::from_utf8(bundle)?;
    while let Some(start) = bundle.find(r#""keyid":"#) {
        bundle.replace_range(start..start + r#""keyid":"0123456789abcdef","#.len(), "");
    }
    assert_eq!(bundle, fs::read_to_string(fixture("bundle.jsonl"))?);
    assert_eq!(
        (newest.index(), newest.predicate::<Value>()?),
        (4, json!({"command": "touch src/é.rs"}))
    );
    assert_eq!(
        (
            log.events_of_change("a1")?.len(),
            log.history("/srv/app").count()
        ),
        (2, 4)
    );

    append(&log, 4)?;
    let kept = Checkpoint::parse(fs::read(fixture("checkpoint-of-2.txt"))?)?;
    assert_eq!(Verifier::new().checkpoint(kept).verify_log(&log)?.events, 9);
    Ok(())
}

#[test]
fn a_version_1_bundle_and_proof_verify() -> Result<()> {
    let key = PublicKey::from_pem(fs::read(fixture("key.pem"))?)?;

    let report =
        Verifier::new().verify_bundle(fs::read(fixture("bundle.jsonl"))?.as_slice(), &key)?;
    let (event, _) = verify_event_proof(&fs::read(fixture("proof-of-1.json"))?, &key)?;

    assert_eq!(
        (report.events, report.keys.len(), event.kind()),
        (5, 2, "commit")
    );
    Ok(())
}
