//! The signed, chained [`Log`], and the [`Verifier`] that checks it with one public key.

pub use verisim_evidence::{
    ChangeMatch, Checkpoint, Draft, EVENT_BYTES_MAX, Error, Event, Events, Fault, Lineage, Log,
    Problem, Progress, PublicKey, Report, Signer, Verifier, redact, verify_consistency_proof,
    verify_event_proof,
};
