use std::io::{self, BufReader, Read};
use std::num::NonZeroUsize;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use verisim_evidence::{Draft, Error, Problem, PublicKey, Verifier};

use crate::common::{export, fault, is_condemned, log_of, payload, verify_lines};

const EVENTS: usize = 5;

fn bundle() -> Result<(Vec<String>, PublicKey)> {
    let (_dir, log) = log_of(EVENTS as u64)?;
    Ok((export(&log)?, log.public_key()?))
}

fn with_payload(line: &str, payload: &[u8]) -> Result<String> {
    let mut envelope: Value = serde_json::from_str(line)?;
    envelope["payload"] = BASE64_STANDARD.encode(payload).into();
    Ok(envelope.to_string())
}

#[test]
fn an_honest_bundle_verifies_to_the_root_of_its_log() -> Result<()> {
    for events in [0, 1, 7] {
        let (_dir, log) = log_of(events)?;

        let report = verify_lines(&export(&log)?, &log.public_key()?)?;

        assert_eq!(
            (report.events, report.origin.as_str()),
            (events, log.origin())
        );
        assert_eq!(report.root, Verifier::new().verify_log(&log)?.root);
    }
    Ok(())
}

#[test]
fn each_payload_is_an_in_toto_statement_with_a_subject() -> Result<()> {
    let statement: Value = serde_json::from_slice(&payload(&bundle()?.0[1])?)?;

    assert_eq!(statement["_type"], "https://in-toto.io/Statement/v1");
    assert_eq!(
        statement["subject"][0]["digest"]["sha256"],
        statement["predicate"]["previous"]
    );
    assert_eq!(statement["predicate"]["data"], json!({"command": "echo 1"}));
    Ok(())
}

#[test]
fn every_edited_event_is_named() -> Result<()> {
    let (honest, key) = bundle()?;
    for at in 0..EVENTS {
        let mut lines = honest.clone();
        lines[at] = with_payload(&lines[at], &[payload(&lines[at])?, b" ".to_vec()].concat())?;

        assert_eq!(
            fault(verify_lines(&lines, &key))?,
            (Some(at as u64), Problem::BadSignature)
        );
    }
    Ok(())
}

#[test]
fn every_dropped_repeated_or_swapped_line_is_caught_at_its_place() -> Result<()> {
    let (honest, key) = bundle()?;
    let named = |alter: &dyn Fn(&mut Vec<String>)| {
        let mut lines = honest.clone();
        alter(&mut lines);
        anyhow::Ok(
            fault(verify_lines(&lines, &key))?
                .0
                .map(|index| index as usize),
        )
    };
    for (at, line) in honest[..EVENTS].iter().enumerate() {
        assert_eq!(named(&|lines| drop(lines.remove(at)))?, Some(at));
        assert_eq!(
            named(&|lines| lines.insert(at, line.clone()))?,
            Some(at + 1)
        );
        assert_eq!(named(&|lines| drop(lines.drain(at..EVENTS)))?, Some(at));
        assert_eq!(named(&|lines| drop(lines.drain(..=at)))?, Some(0));
        for other in at + 1..=EVENTS {
            assert_eq!(named(&|lines| lines.swap(at, other))?, Some(at));
        }
    }
    assert_eq!(
        named(&|lines| lines.push(honest[EVENTS].clone()))?,
        Some(EVENTS)
    );
    assert_eq!(
        fault(verify_lines(&honest[..EVENTS], &key))?,
        (None, Problem::NoCheckpoint)
    );
    Ok(())
}

#[test]
fn every_flipped_byte_and_every_cut_is_caught() -> Result<()> {
    let (_dir, log) = log_of(1)?;
    let (honest, key) = (export(&log)?.join("\n").into_bytes(), log.public_key()?);
    let verify = |bundle: &[u8]| {
        Verifier::new()
            .threads(NonZeroUsize::MIN)
            .verify_bundle(bundle, &key)
    };
    verify(&honest)?;
    for at in 0..honest.len() {
        let mut flipped = honest.clone();
        flipped[at] ^= 1;

        assert!(is_condemned(verify(&flipped)), "byte {at} flipped");
        assert!(is_condemned(verify(&honest[..at])), "cut at byte {at}");
    }
    Ok(())
}

#[test]
fn events_beyond_the_checkpoint_are_refused() -> Result<()> {
    let (_dir, log) = log_of(2)?;
    let old_checkpoint = export(&log)?.remove(2);
    log.append(&Draft::new("exec", &()))?;
    let mut lines = export(&log)?;
    lines[3] = old_checkpoint;

    assert_eq!(
        fault(verify_lines(&lines, &log.public_key()?))?,
        (Some(2), Problem::Unattested)
    );
    Ok(())
}

#[test]
fn a_strangers_events_and_bundles_are_refused() -> Result<()> {
    let ((honest, key), (foreign, stranger)) = (bundle()?, bundle()?);
    assert_eq!(
        fault(verify_lines(&foreign, &key))?,
        (None, Problem::UntrustedKey { key })
    );
    for at in 0..EVENTS {
        let mut lines = honest.clone();
        lines[at] = foreign[at].clone();

        assert_eq!(
            fault(verify_lines(&lines, &key))?,
            (Some(at as u64), Problem::UnknownSigner { key: stranger })
        );
    }
    Ok(())
}

#[test]
fn the_first_of_many_faults_is_named_and_progress_stops_short_of_it() -> Result<()> {
    let (_dir, log) = log_of(1100)?;
    let (mut lines, key) = (export(&log)?, log.public_key()?);
    let progress_through = |lines: &[String], threads: usize| {
        let mut seen = Vec::new();
        let verifier = Verifier::new()
            .threads(threads.try_into()?)
            .on_progress(|now| seen.push(now.events));
        let outcome = verifier.verify_bundle(lines.join("\n").as_bytes(), &key);
        anyhow::Ok((outcome, seen))
    };
    assert_eq!(progress_through(&lines, 8)?.1, [256, 512, 768, 1024, 1100]);

    lines[300..].fill("junk".into());
    for threads in [1, 8] {
        let (outcome, seen) = progress_through(&lines, threads)?;
        assert_eq!((fault(outcome)?.0, seen), (Some(300), vec![256]));
    }
    Ok(())
}

#[test]
fn a_bundle_verifies_however_it_was_saved() -> Result<()> {
    let (_dir, log) = log_of(0)?;
    for length in 0..EVENTS {
        // Every length of padding, and the letters in which the two base64 alphabets differ.
        log.append(&Draft::new(
            "exec",
            &format!("???>>>{}", "x".repeat(length)),
        ))?;
    }
    let (lines, key) = (export(&log)?, log.public_key()?);
    let rewritten = lines.iter().map(|line| {
        let mut value: Value = serde_json::from_str(line)?;
        if value.get("payload").is_some() {
            value["payload"] = BASE64_URL_SAFE_NO_PAD.encode(payload(line)?).into();
            let witness = json!({"keyid": "witness", "sig": BASE64_STANDARD.encode([1; 70])});
            value["signatures"] = json!([witness, value["signatures"][0]]);
        }
        anyhow::Ok(value.to_string().replace('/', "\\/"))
    });
    for saved in [
        format!("\u{feff}{}\r\n", lines.join("\r\n")),
        format!("\n{}\n\n \r\n", lines.join(" \n\n")),
        rewritten.collect::<Result<Vec<_>>>()?.join("\n"),
    ] {
        assert_eq!(
            Verifier::new()
                .verify_bundle(saved.as_bytes(), &key)?
                .events,
            EVENTS as u64
        );
    }
    Ok(())
}

#[test]
fn a_bundle_that_cannot_be_read_is_not_called_bad_evidence() -> Result<()> {
    let (lines, key) = bundle()?;
    let text = format!("\u{feff}{}", lines.join("\n"));
    let dir = tempfile::tempdir()?;
    let unreadable =
        BufReader::new(text.as_bytes()[..1500].chain(std::fs::File::open(dir.path())?));

    let outcome = Verifier::new().verify_bundle(unreadable, &key);

    assert!(matches!(outcome, Err(error @ Error::Input { .. }) if !error.is_bad_evidence()));
    Ok(())
}

#[test]
fn a_bundle_that_powershell_saved_as_utf16_verifies() -> Result<()> {
    let (lines, key) = bundle()?;
    let text = format!("\u{feff}{}\r\n", lines.join("\r\n"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();

    let verified = Verifier::new().verify_bundle(&*utf16, &key)?;

    assert_eq!(verified.events, EVENTS as u64);
    Ok(())
}

#[test]
fn an_export_that_cannot_be_written_fails() -> Result<()> {
    let (_dir, log) = log_of(3)?;

    assert!(matches!(
        log.export(io::Cursor::new([0; 100])),
        Err(Error::Output(_))
    ));
    Ok(())
}
