use anyhow::Result;
use verisim_evidence::{Checkpoint, Draft, Error, Log, Problem, Verifier};

use crate::common::{append, closed_log_of, copy_of, export, fault, log_of, verify_lines};

/// Verifies the log in place and as a bundle, which must agree.
fn fault_against(log: &Log, kept: &Checkpoint) -> Result<(Option<u64>, Problem)> {
    let verifier = || Verifier::new().checkpoint(kept.clone());
    let in_place = fault(verifier().verify_log(log))?;
    assert_eq!(
        fault(verifier().verify_bundle(export(log)?.join("\n").as_bytes(), &log.public_key()?))?,
        in_place
    );
    Ok(in_place)
}

#[test]
fn a_log_extends_all_its_earlier_checkpoints_across_rotations() -> Result<()> {
    let (_dir, log) = log_of(0)?;
    let mut verifier = Verifier::new();
    for round in 0..6 {
        verifier = verifier.checkpoint(log.checkpoint()?);
        append(&log, round)?;
        verifier = verifier.checkpoint(log.checkpoint()?);
        log.rotate_key()?;
    }

    assert_eq!(
        verifier
            .checkpoint(log.checkpoint()?)
            .verify_log(&log)?
            .events,
        21
    );
    Ok(())
}

#[test]
fn only_a_kept_checkpoint_exposes_a_rollback_or_a_fork() -> Result<()> {
    let dir = closed_log_of(3)?;
    let backup = copy_of(dir.path())?;
    let (original, restored) = (Log::open(dir.path())?, Log::open(backup.path())?);
    append(&original, 2)?;
    let kept = original.checkpoint()?;

    assert_eq!(Verifier::new().verify_log(&restored)?.events, 3);
    assert_eq!(
        fault_against(&restored, &kept)?,
        (Some(3), Problem::Truncated { size: 5 })
    );
    assert_eq!(
        fault(restored.prove_consistency(&kept, Vec::new()))?.1,
        Problem::Truncated { size: 5 }
    );

    restored.append(&Draft::new("exec", &"something else"))?;
    append(&restored, 3)?;

    assert_eq!(Verifier::new().verify_log(&restored)?.events, 7);
    assert_eq!(
        fault_against(&restored, &kept)?,
        (None, Problem::Forked { size: 5 })
    );
    assert_eq!(
        fault(restored.prove_consistency(&kept, Vec::new()))?.1,
        Problem::Forked { size: 5 }
    );

    let joined = [&export(&original)?[..4], &export(&restored)?[4..]].concat();
    assert_eq!(
        fault(verify_lines(&joined, &original.public_key()?))?,
        (Some(4), Problem::BrokenChain)
    );
    Ok(())
}

#[test]
fn a_foreign_or_altered_checkpoint_is_refused() -> Result<()> {
    let ((_dir, log), (_other_dir, other)) = (log_of(3)?, log_of(3)?);
    let altered = Checkpoint::parse(log.checkpoint()?.to_string().replace("\n3\n", "\n2\n"))?;

    for kept in [other.checkpoint()?, altered] {
        assert!(matches!(
            fault_against(&log, &kept)?,
            (None, Problem::BadCheckpoint { .. })
        ));
    }
    Ok(())
}

#[test]
fn a_checkpoint_is_read_however_it_was_saved_and_whoever_cosigned_it() -> Result<()> {
    let (_dir, log) = log_of(2)?;
    let note = log.checkpoint()?.to_string();
    let cosigned = note.clone() + &"\u{2014} witness.example AAAAAAAAAAAA\n".repeat(16);

    for saved in [
        &format!("\u{feff}{}\r\n", note.replace('\n', "\r\n")),
        note.trim_end(),
    ] {
        assert_eq!(Checkpoint::parse(saved)?.to_string(), note);
    }
    assert!(Checkpoint::parse(&cosigned)?.is_signed_by(&log.public_key()?));
    assert_eq!(Checkpoint::parse(&cosigned)?.to_string(), cosigned);
    Ok(())
}

#[test]
fn what_is_not_a_checkpoint_is_refused_with_its_cause() -> Result<()> {
    let note = log_of(2)?.1.checkpoint()?.to_string();
    for (text, cause) in [
        (String::new(), "no empty line"),
        (note.replace("\n2\n", "\n02\n"), "no size"),
        (note.replace("=\n\n", "\n\n"), "no root hash"),
        (note.replace('\u{2014}', "-"), "damaged signature"),
        (note.replace('/', "\x1b"), "control characters"),
        (note.repeat(2000), "larger than"),
    ] {
        let outcome = Checkpoint::parse(text);
        assert!(
            matches!(outcome, Err(error @ Error::Input { .. }) if error.to_string().contains(cause)),
            "{cause}"
        );
    }
    Ok(())
}
