//! No bundle or proof verifies but with the events that were signed.

#![no_main]

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use verisim_evidence::{Checkpoint, PublicKey, Verifier, verify_event_proof};

const HONEST: &[u8] =
    include_bytes!("../../crates/verisim-evidence/tests/fixtures/v1/bundle.jsonl");
static KEY: LazyLock<PublicKey> = LazyLock::new(|| {
    PublicKey::from_pem(include_bytes!(
        "../../crates/verisim-evidence/tests/fixtures/v1/key.pem"
    ))
    .unwrap()
});
static SIGNED: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| statements(HONEST).unwrap());

fn statements(bundle: &[u8]) -> Option<Vec<Vec<u8>>> {
    let events = Verifier::new()
        .threads(NonZeroUsize::MIN)
        .read_bundle(bundle, &KEY)
        .ok()?;
    Some(
        events
            .iter()
            .map(|event| event.statement().into())
            .collect(),
    )
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert!(statements(bytes).is_none_or(|found| found == *SIGNED));
    assert!(
        verify_event_proof(bytes, &KEY)
            .ok()
            .is_none_or(|(event, _)| SIGNED.iter().any(|one| one == event.statement()))
    );
    let _ = (Checkpoint::parse(bytes), PublicKey::from_pem(bytes));
});
