//! Proofs that stand alone: that one event is in a log, and that a log only grew.

use std::io::Write;

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use crate::bundle::ascii_json;
use crate::checkpoint::decode_hash;
use crate::envelope::{self, Envelope};
use crate::fault::printable;
use crate::tree::{self, Hash};
use crate::{Checkpoint, Error, Event, Log, Problem, PublicKey, text};

impl Log {
    /// Writes one line of JSON that proves event `index` to [`verify_event_proof`], and shows no other.
    pub fn prove_event(&self, index: u64, mut output: impl Write) -> Result<(), Error> {
        self.require_event(index)?;
        let checkpoint = self.checkpoint()?;
        let hashes = hashes_json(&tree::inclusion_proof(self, index, checkpoint.size())?);
        let (payload, signatures) = (
            self.store.payload(index)?,
            self.store.link(index)?.signatures,
        );
        let mut write = || {
            write!(
                output,
                r#"{{"hashes":{hashes},"checkpoint":{},"envelope":"#,
                ascii_json(&checkpoint)
            )?;
            envelope::write(&mut output, &payload, &signatures)?;
            output.write_all(b"}\n")?;
            output.flush()
        };
        write().map_err(Error::Output)
    }

    /// Writes one line of JSON that proves to [`verify_consistency_proof`] that the log extends `earlier`.
    ///
    /// Fails with a [`Fault`](crate::Fault) if it does not.
    pub fn prove_consistency(
        &self,
        earlier: &Checkpoint,
        mut output: impl Write,
    ) -> Result<(), Error> {
        let checkpoint = self.checkpoint()?;
        require_no_shrinking(earlier, &checkpoint)?;
        if tree::root(self, earlier.size())? != *earlier.root() {
            return Err(Problem::Forked {
                size: earlier.size(),
            }
            .overall());
        }
        let hashes = hashes_json(&tree::consistency_proof(
            self,
            earlier.size(),
            checkpoint.size(),
        )?);
        writeln!(
            output,
            r#"{{"hashes":{hashes},"checkpoint":{}}}"#,
            ascii_json(&checkpoint)
        )
        .and_then(|()| output.flush())
        .map_err(Error::Output)
    }
}

/// Checks a proof from [`Log::prove_event`]. `key` is the log's key at the time of the proof.
pub fn verify_event_proof(proof: &[u8], key: &PublicKey) -> Result<(Event, Checkpoint), Error> {
    let json = proof_text(proof)?;
    let Proof {
        hashes,
        checkpoint,
        envelope,
    } = Proof::parse(&json, key)?;
    let envelope =
        envelope.ok_or_else(|| Error::input("proof", "it has no event; give an event's proof"))?;
    // Until the tree vouches for the event, its own word on its index and its key counts for nothing.
    let bad_proof = |_| Problem::BadProof.overall();
    let signed = envelope.decode().map_err(bad_proof)?;
    let statement = signed.verify().map_err(bad_proof)?;
    let (index, payload) = (statement.predicate.index, signed.message.payload());
    if !tree::is_included(
        &hashes,
        index,
        tree::leaf_hash(payload),
        checkpoint.size(),
        checkpoint.root(),
    ) {
        return Err(Problem::BadProof.overall());
    }
    checkpoint.require_origin(statement.predicate.log)?;
    let event =
        Event::parse(payload.to_vec()).map_err(|cause| Problem::malformed(cause).at(index))?;
    Ok((event, checkpoint))
}

/// Checks a proof from [`Log::prove_consistency`], and returns the checkpoint to keep in place of `earlier`.
///
/// `earlier` is taken on trust. `key` is the log's key at the time of the proof.
pub fn verify_consistency_proof(
    proof: &[u8],
    earlier: &Checkpoint,
    key: &PublicKey,
) -> Result<Checkpoint, Error> {
    let json = proof_text(proof)?;
    let Proof {
        hashes,
        checkpoint,
        envelope,
    } = Proof::parse(&json, key)?;
    if envelope.is_some() {
        return Err(Error::input(
            "proof",
            "it is an event's proof; give a consistency proof",
        ));
    }
    require_no_shrinking(earlier, &checkpoint)?;
    if !tree::is_consistent(
        &hashes,
        earlier.size(),
        earlier.root(),
        checkpoint.size(),
        checkpoint.root(),
    ) {
        return Err(Problem::BadProof.overall());
    }
    Ok(checkpoint)
}

struct Proof<'a> {
    hashes: Vec<Hash>,
    checkpoint: Checkpoint,
    envelope: Option<Envelope<'a>>,
}

#[derive(Deserialize)]
struct ProofJson<'a> {
    hashes: Vec<String>,
    checkpoint: String,
    #[serde(borrow)]
    envelope: Option<Envelope<'a>>,
}

fn proof_text(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    if bytes.len() > envelope::JSON_BYTES_MAX {
        return Err(unreadable("it is larger than any proof"));
    }
    text::decode("proof", bytes)
}

fn unreadable(cause: &str) -> Error {
    Error::input("proof", format!("{cause}; check that it is the right file"))
}

impl<'a> Proof<'a> {
    fn parse(json: &'a str, key: &PublicKey) -> Result<Self, Error> {
        let json: ProofJson<'a> = serde_json::from_str(json)
            .map_err(|cause| unreadable(&printable(&cause.to_string())))?;
        let checkpoint = Checkpoint::embedded(&json.checkpoint)?;
        if !checkpoint.is_signed_by(key) {
            return Err(Problem::UntrustedKey { key: *key }.overall());
        }
        let hashes = json
            .hashes
            .iter()
            .map(|hash| decode_hash(hash))
            .collect::<Option<_>>();
        Ok(Self {
            hashes: hashes.ok_or(Problem::BadProof.overall())?,
            checkpoint,
            envelope: json.envelope,
        })
    }
}

fn require_no_shrinking(earlier: &Checkpoint, later: &Checkpoint) -> Result<(), Error> {
    earlier.require_origin(later.origin())?;
    if later.size() < earlier.size() {
        return Err(Problem::Truncated {
            size: earlier.size(),
        }
        .at(later.size()));
    }
    Ok(())
}

fn hashes_json(hashes: &[Hash]) -> serde_json::Value {
    hashes
        .iter()
        .map(|hash| BASE64_STANDARD.encode(hash))
        .collect()
}
