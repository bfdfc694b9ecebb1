//! The formats, as read by code that shares nothing with ours.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::tempdir;
use verisim_evidence::PublicKey;

use crate::common::{append, export, log_of, payload, signed_bytes};

/// Where Debian installs Go libraries.
const GO_PATH: &str = "/usr/share/gocode";

fn openssl(dir: &Path, arguments: &str) -> Result<Output> {
    Command::new("openssl")
        .args(arguments.split(' '))
        .current_dir(dir)
        .output()
        .context("cannot run openssl")
}

fn openssl_accepts(key: &PublicKey, message: &[u8], signature: &Value) -> Result<bool> {
    let dir = tempdir()?;
    fs::write(dir.path().join("key"), key.to_pem())?;
    fs::write(dir.path().join("message"), message)?;
    fs::write(
        dir.path().join("sig"),
        BASE64_STANDARD.decode(signature["sig"].as_str().context("no sig")?)?,
    )?;
    Ok(openssl(
        dir.path(),
        "pkeyutl -verify -pubin -inkey key -rawin -in message -sigfile sig",
    )?
    .status
    .success())
}

#[test]
#[ignore = "needs OpenSSL; .ci/run runs it"]
fn openssl_accepts_each_signature_under_its_own_key_only() -> Result<()> {
    let (_dir, log) = log_of(2)?;
    let (old, new) = (log.public_key()?, log.rotate_key()?);
    append(&log, 1)?;

    for (line, signers) in export(&log)?
        .iter()
        .zip([&[old][..], &[old], &[old, new], &[new]])
    {
        let (envelope, message) = (
            serde_json::from_str::<Value>(line)?,
            signed_bytes(&payload(line)?),
        );
        for (position, signer) in signers.iter().enumerate() {
            for key in [old, new] {
                assert_eq!(
                    openssl_accepts(&key, &message, &envelope["signatures"][position])?,
                    key == *signer
                );
            }
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs securesystemslib; .ci/run installs it"]
fn securesystemslib_accepts_each_envelope() -> Result<()> {
    const CHECK: &str = "
import hashlib, json, sys
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey
line, *public = sys.argv[1:]
keys = [SSlibKey(hashlib.sha256(bytes.fromhex(key)).hexdigest()[:16], 'ed25519', 'ed25519', {'public': key}) for key in public]
Envelope.from_dict(json.loads(line)).verify(keys, len(keys))";
    let python = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/python/bin/python");
    let accepts = |line: &str, keys: &[PublicKey]| -> Result<bool> {
        let keys = keys.iter().map(|key| hex::encode(key.as_bytes()));
        let output = Command::new(&python)
            .args(["-c", CHECK, line])
            .args(keys)
            .output()?;
        Ok(output.status.success())
    };
    let (_dir, log) = log_of(1)?;
    let (old, new) = (log.public_key()?, log.rotate_key()?);
    let lines = export(&log)?;

    assert!(accepts(&lines[0], &[old])? && accepts(&lines[1], &[old, new])?);
    assert!(!accepts(&lines[0], &[new])?);
    Ok(())
}

#[test]
#[ignore = "needs OpenSSL; .ci/run runs it"]
fn a_public_key_from_openssl_is_read_and_written_back_unchanged() -> Result<()> {
    let dir = tempdir()?;
    openssl(dir.path(), "genpkey -algorithm ed25519 -out private")?;
    let pem = String::from_utf8(openssl(dir.path(), "pkey -in private -pubout")?.stdout)?;

    assert_eq!(PublicKey::from_pem(&pem)?.to_pem(), pem);
    Ok(())
}

#[test]
#[ignore = "needs Debian's golang-go and golang-golang-x-mod-dev; .ci/run runs it"]
fn go_accepts_every_checkpoint_and_proof_and_derives_the_same_roots() -> Result<()> {
    let (_dir, log) = log_of(0)?;
    let (mut sizes, mut checkpoints) = (Vec::new(), Vec::new());
    for size in 1..=33 {
        if size == 20 {
            log.rotate_key().map(drop)?
        } else {
            append(&log, 1)?
        }
        checkpoints.push(log.checkpoint()?);
        let (mut inclusion, mut consistency) = (Vec::new(), Vec::new());
        for (index, earlier) in (0..).zip(&checkpoints) {
            inclusion.push(written(|output| log.prove_event(index, output))?);
            consistency.push(written(|output| log.prove_consistency(earlier, output))?);
        }
        let (note, key) = (
            log.checkpoint()?.to_string(),
            log.public_key()?.to_note_verifier(log.origin()),
        );
        sizes.push(
            json!({"note": note, "key": key, "inclusion": inclusion, "consistency": consistency}),
        );
    }
    assert_eq!(
        go_check(&sizes)?,
        "33 checkpoints, 561 inclusion proofs, 561 consistency proofs\n"
    );

    sizes[12]["consistency"][4]["hashes"][1] = BASE64_STANDARD.encode([0; 32]).into();
    assert!(go_check(&sizes)?.starts_with("size 13: consistency with 5"));
    Ok(())
}

fn written(
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), verisim_evidence::Error>,
) -> Result<Value> {
    let mut output = Vec::new();
    write(&mut output)?;
    Ok(serde_json::from_slice(&output)?)
}

fn go_check(sizes: &[Value]) -> Result<String> {
    let input = tempfile::NamedTempFile::new()?;
    fs::write(&input, serde_json::to_vec(sizes)?)?;
    let output = Command::new("go")
        .args([
            "run",
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/log/cross_check.go"),
        ])
        .envs([
            ("GO111MODULE", "off"),
            ("GOPATH", GO_PATH),
            ("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go")),
        ])
        .stdin(input.reopen()?)
        .output()
        .context("cannot run go")?;
    Ok(String::from_utf8([output.stdout, output.stderr].concat())?)
}
