//! The manifest that a journal leads to is read or refused. Nothing is recovered, since its paths are arbitrary.

#![no_main]

use std::path::Path;

use verisim_gate::Change;
use verisim_stage::Staged;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("manifest"), bytes).unwrap();
    let Ok(change) = Staged::load(directory.path()) else {
        return;
    };
    assert!(change.listed().count() <= change.effects().count());
    let mut reversal = change.into_reversal(Path::new("other"));
    reversal.leave_out(|effect| effect.after.is_none());
    reversal.keep_times_only(|_| false);
});
