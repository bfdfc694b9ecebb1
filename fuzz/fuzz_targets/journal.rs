//! The manifest that a journal leads to is read or refused. Nothing is recovered, since its paths are arbitrary.

#![no_main]

use std::path::Path;

use verisim_gate::Change;
use verisim_stage::{Reversal, Staged};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("manifest"), bytes).unwrap();
    let Ok(mut change) = Staged::load(directory.path()) else {
        return;
    };
    assert!(change.listed().count() <= change.effects().count());
    change.set_workspace(Path::new("/moved"));
    change.leave_out(|effect| effect.before.is_none());
    change.keep_times_only(|_| false);
    let reversal = Reversal::of(change).as_recorded(Path::new("other"));
    assert!(reversal.change().listed().count() <= reversal.change().effects().count());
});
