use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use serde_json::Value;
use verisim_evidence::{Log, Problem, verify_consistency_proof, verify_event_proof};

use crate::common::{append, export, fault, log_of};

const SIZE_MAX: u64 = 18;

/// The Merkle tree hash, straight from its definition in RFC 6962.
fn defined_root(leaves: &[Vec<u8>]) -> Vec<u8> {
    let input = match leaves {
        [] => Vec::new(),
        [leaf] => [&[0], leaf.as_slice()].concat(),
        _ => {
            let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
            [vec![1], defined_root(left), defined_root(right)].concat()
        }
    };
    digest(&SHA256, &input).as_ref().to_vec()
}

fn event_proof(log: &Log, index: u64) -> Result<Vec<u8>> {
    let mut proof = Vec::new();
    log.prove_event(index, &mut proof)?;
    Ok(proof)
}

/// The proof with one hash more, and with each hash changed or dropped.
fn spoiled(proof: &[u8]) -> Result<Vec<Vec<u8>>> {
    let proof: Value = serde_json::from_slice(proof)?;
    let hashes = proof["hashes"].as_array().context("no hashes")?;
    let wrong = [Value::from(BASE64_STANDARD.encode([9; 32]))];
    let mut lists = vec![[hashes, &wrong[..]].concat()];
    for at in 0..hashes.len() {
        lists.extend(
            [&wrong[..], &[]].map(|middle| [&hashes[..at], middle, &hashes[at + 1..]].concat()),
        );
    }
    let with_hashes = |hashes: Vec<Value>| {
        let mut proof = proof.clone();
        proof["hashes"] = hashes.into();
        proof.to_string().into_bytes()
    };
    Ok(lists.into_iter().map(with_hashes).collect())
}

#[test]
fn the_root_at_every_size_is_that_of_rfc_6962() -> Result<()> {
    let (_dir, log) = log_of(0)?;
    let mut leaves = Vec::new();
    for index in 0..SIZE_MAX {
        assert_eq!(log.checkpoint()?.root().as_slice(), defined_root(&leaves));
        append(&log, 1)?;
        leaves.push(log.event(index)?.statement().to_vec());
    }
    Ok(())
}

#[test]
fn every_event_at_every_size_is_proved_alone_by_its_own_hashes_only() -> Result<()> {
    let (_dir, log) = log_of(0)?;
    let key = log.public_key()?;
    for size in 1..=SIZE_MAX {
        append(&log, 1)?;
        for index in 0..size {
            let proof = event_proof(&log, index)?;
            let (event, checkpoint) = verify_event_proof(&proof, &key)?;

            assert_eq!(
                (event.statement(), checkpoint.size()),
                (log.event(index)?.statement(), size)
            );
            for bad in spoiled(&proof)? {
                assert_eq!(fault(verify_event_proof(&bad, &key))?.1, Problem::BadProof);
            }
        }
    }
    Ok(())
}

#[test]
fn every_size_is_proved_to_extend_every_earlier_one_by_its_own_hashes_only() -> Result<()> {
    let (_dir, log) = log_of(0)?;
    let key = log.public_key()?;
    let mut checkpoints = Vec::new();
    for size in 0..=SIZE_MAX {
        checkpoints.push(log.checkpoint()?);
        for earlier in &checkpoints {
            let mut proof = Vec::new();
            log.prove_consistency(earlier, &mut proof)?;

            assert_eq!(
                verify_consistency_proof(&proof, earlier, &key)?.size(),
                size
            );
            for bad in spoiled(&proof)? {
                assert_eq!(
                    fault(verify_consistency_proof(&bad, earlier, &key))?.1,
                    Problem::BadProof
                );
            }
        }
        append(&log, 1)?;
    }
    Ok(())
}

#[test]
fn a_proof_holds_for_no_other_event_or_key() -> Result<()> {
    let ((_dir, log), (_other_dir, other)) = (log_of(4)?, log_of(4)?);
    let (proof, key) = (event_proof(&log, 1)?, log.public_key()?);

    assert_eq!(
        fault(verify_event_proof(&event_proof(&other, 1)?, &key))?.1,
        Problem::UntrustedKey { key }
    );
    for line in [&export(&log)?[0], &export(&other)?[1]] {
        let mut swapped: Value = serde_json::from_slice(&proof)?;
        swapped["envelope"] = serde_json::from_str(line)?;

        assert_eq!(
            fault(verify_event_proof(swapped.to_string().as_bytes(), &key))?.1,
            Problem::BadProof
        );
    }
    Ok(())
}
