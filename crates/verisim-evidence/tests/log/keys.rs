use std::io;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tempfile::tempdir;
use verisim_evidence::{Error, Log, Problem, PublicKey, Signer, Verifier, verify_event_proof};

use crate::common::{
    TestSigner, append, export, fault, files, log_of, payload, record, signed_bytes, verify_lines,
};

#[test]
fn a_new_log_is_readable_by_its_owner_alone() -> Result<()> {
    let parent = tempdir()?;
    let dir = parent.path().join("state/evidence");
    let log = Log::open(&dir)?;
    append(&log, 1)?;
    log.rotate_key()?;

    assert_eq!(dir.metadata()?.permissions().mode() & 0o777, 0o700);
    let modes: Vec<_> = dir
        .read_dir()?
        .map(|entry| Ok(entry?.metadata()?.permissions().mode()))
        .collect();
    assert_eq!(
        modes.into_iter().collect::<Result<Vec<_>>>()?,
        [0o100_600; 6]
    );
    Ok(())
}

#[test]
fn any_key_that_the_log_has_had_verifies_all_of_it() -> Result<()> {
    let (_dir, log) = log_of(2)?;
    let first = log.public_key()?;
    let second = log.rotate_key()?;
    append(&log, 1)?;
    let third = log.rotate_key()?;
    let mut proof = Vec::new();
    log.prove_event(0, &mut proof)?;

    for key in [first, second, third] {
        assert_eq!(
            verify_lines(&export(&log)?, &key)?.keys,
            [(0, first), (3, second), (5, third)]
        );
    }
    assert_eq!(Verifier::new().verify_log(&log)?.events, 5);
    assert_eq!(verify_event_proof(&proof, &third)?.0.index(), 0);
    Ok(())
}

#[test]
fn rotation_deletes_every_old_key_and_other_handles_follow() -> Result<()> {
    let (dir, log) = log_of(1)?;
    let first_key = dir
        .path()
        .join(format!("signing-{}.key", log.public_key()?));
    log.rotate_key()?;
    std::fs::write(first_key, "as a killed rotation leaves it")?;
    let key = Log::open(dir.path())?.rotate_key()?;
    append(&log, 1)?;

    assert_eq!(verify_lines(&export(&log)?, &key)?.events, 4);
    drop(log);
    let private_keys: Vec<_> = files(dir.path())?
        .into_keys()
        .filter(|name| name.starts_with("signing"))
        .collect();
    assert_eq!(private_keys, [format!("signing-{key}.key")]);
    Ok(())
}

#[test]
fn a_log_cannot_be_handed_to_a_key_that_does_not_countersign() -> Result<()> {
    let (dir, forger, victim) = (
        tempdir()?,
        TestSigner::new(1)?,
        TestSigner::new(2)?.public_key(),
    );
    let log = Log::open_with_signer(dir.path(), TestSigner::new(1)?)?;
    let accomplice = log.rotate_to(TestSigner::new(3)?)?;
    let mut lines = export(&log)?;
    let statement = String::from_utf8(payload(&lines[0])?)?;
    let statement = statement.replace(
        &hex::encode(accomplice.as_bytes()),
        &hex::encode(victim.as_bytes()),
    );
    let mut envelope: Value = serde_json::from_str(&lines[0])?;
    envelope["payload"] = BASE64_STANDARD.encode(&statement).into();
    envelope["signatures"][0]["sig"] = BASE64_STANDARD
        .encode(forger.sign(&signed_bytes(statement.as_bytes()))?)
        .into();
    lines[0] = envelope.to_string();

    assert_eq!(
        fault(verify_lines(&lines, &victim))?,
        (Some(0), Problem::BadSignature)
    );
    Ok(())
}

#[test]
fn a_retired_key_cannot_sign_the_checkpoint() -> Result<()> {
    let (dir, retired) = (tempdir()?, TestSigner::new(1)?);
    let log = Log::open_with_signer(dir.path(), TestSigner::new(1)?)?;
    let key = log.rotate_key()?;
    let (origin, root) = (
        log.origin(),
        BASE64_STANDARD.encode(log.checkpoint()?.root()),
    );
    let text = format!("{origin}\n1\n{root}\n");
    let id = hex::decode(&retired.public_key().to_note_verifier(origin)[origin.len() + 1..][..8])?;
    let signature = BASE64_STANDARD.encode([id, retired.sign(text.as_bytes())?.to_vec()].concat());
    let note = format!("{text}\n\u{2014} {origin} {signature}\n");
    assert!(verisim_evidence::Checkpoint::parse(&note)?.is_signed_by(&retired.public_key()));
    let lines = [
        export(&log)?.remove(0),
        serde_json::json!({"checkpoint": note}).to_string(),
    ];

    assert!(matches!(
        fault(verify_lines(&lines, &key))?.1,
        Problem::BadCheckpoint { .. }
    ));
    Ok(())
}

#[test]
fn a_log_with_an_outside_signer_keeps_no_private_key_and_takes_no_other() -> Result<()> {
    let dir = tempdir()?;
    append(&Log::open_with_signer(dir.path(), TestSigner::new(1)?)?, 2)?;

    assert!(
        files(dir.path())?
            .keys()
            .all(|name| !name.starts_with("signing"))
    );
    assert!(matches!(
        Log::open_with_signer(dir.path(), TestSigner::new(2)?),
        Err(Error::WrongSigner { .. })
    ));
    let reader = Log::open(dir.path())?;
    assert!(matches!(
        reader.append(&record(2)),
        Err(Error::MissingKey { .. })
    ));
    assert_eq!(
        Verifier::new().verify_log(&reader)?.keys,
        [(0, TestSigner::new(1)?.public_key())]
    );
    Ok(())
}

#[test]
fn a_signer_that_signs_wrongly_leaves_no_trace() -> Result<()> {
    struct Faulty(PublicKey);
    impl Signer for Faulty {
        fn public_key(&self) -> PublicKey {
            self.0
        }

        fn sign(&self, _: &[u8]) -> io::Result<[u8; 64]> {
            Ok([1; 64])
        }
    }
    let (_dir, log) = log_of(1)?;

    assert!(matches!(
        log.rotate_to(Faulty(TestSigner::new(1)?.public_key())),
        Err(Error::Signer { .. })
    ));
    append(&log, 1)?;
    let report = Verifier::new().verify_log(&log)?;
    assert_eq!((report.events, report.keys.len()), (2, 1));
    Ok(())
}

#[test]
fn a_public_key_is_read_however_it_was_saved() -> Result<()> {
    let key = TestSigner::new(1)?.public_key();
    let pem = key.to_pem();

    for saved in [
        format!("\u{feff}{}\r\n\r\n", pem.replace('\n', "\r\n")),
        format!(
            "Here is our key:\n\n    {}\nRegards",
            pem.replace('\n', "\n    ")
        ),
        pem.replace('\n', " "),
    ] {
        assert_eq!(PublicKey::from_pem(saved)?, key);
    }
    Ok(())
}

#[test]
fn what_is_not_one_ed25519_public_key_is_refused_with_its_cause() -> Result<()> {
    let pem = TestSigner::new(1)?.public_key().to_pem();
    for (text, cause) in [
        (pem.replace("PUBLIC", "PRIVATE"), "no PEM block"),
        (
            pem.replace("MCowBQYDK2Vw", "MCowBQYDK2Vu"),
            "not an Ed25519 key",
        ),
        (pem.replace("MCow", "M!ow"), "damaged"),
        (pem.repeat(2), "several keys"),
    ] {
        let outcome = PublicKey::from_pem(text);
        assert!(
            outcome
                .is_err_and(|error| !error.is_bad_evidence() && error.to_string().contains(cause)),
            "{cause}"
        );
    }
    Ok(())
}
