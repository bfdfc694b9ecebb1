//! A policy file is refused or understood, and a file that is not trusted never loosens.

#![no_main]

use std::path::Path;

use verisim_gate::{Places, Policy, PolicyFile};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let places = Places::new(
        "/w".into(),
        Some("/h".into()),
        vec!["/tmp".into()],
        vec![("A".into(), "/a".into())],
    );
    let Ok(file) = PolicyFile::parse(bytes, &places) else {
        return;
    };
    let mut policy = Policy::new(places);
    policy.tighten(&file);
    assert!(
        policy.is_protected(Path::new("/w/.verisim/a")) && policy.hides(Path::new("/h/.ssh/a"))
    );
    assert!(
        policy.network().grants_nothing()
            && policy.roots().is_empty()
            && policy.sockets().is_empty()
    );
    policy.trust(&file);
    assert!(policy.is_protected(Path::new("/w/.verisim/a")));
    policy.network().forwards();
});
