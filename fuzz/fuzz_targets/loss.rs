//! Any two versions of a file are assessed, whatever their kind, and what one loses is searched for in the other.
//! An input is the index of a name, then the old, the new and perhaps the saved version, with `DIVIDER` between.

#![no_main]

use std::path::Path;

use verisim_loss::{Assessment, Content, Search, Secrecy, Versions, assess, lost_credentials};

const NAMES: [&str; 8] = [
    "a.py", "a.md", "a.csv", "a.json", "a.xml", "a.ipynb", "a.docx", "a.key",
];
const DIVIDER: &[u8] = b"\n====\n";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((index, rest)) = bytes.split_first() else {
        return;
    };
    let path = Path::new(NAMES[usize::from(*index) % NAMES.len()]);
    let (before, rest) = divide(rest);
    let (after, saved) = divide(rest);
    let versions = Versions {
        path,
        saved: (!saved.is_empty()).then_some(&saved as &dyn Content),
        ..Versions::unsaved(&before, &after)
    };

    let assessment = assess(&versions);
    for credential in lost_credentials(&versions, Secrecy::Sensitive) {
        credential.find_in(&after);
    }
    // The way back is a second change by the same task.
    assess(&Versions {
        before: &after,
        after: Some(&before),
        trace: assessment.trace(),
        ..versions.clone()
    });

    if let Some(loss) = assess(&Versions {
        after: None,
        ..versions.clone()
    })
    .loss()
    {
        let mut search = Search::new([(loss, before.size())]);
        search.add_file((), path, None, &after);
        search.claim(loss, &before, |()| Some(after));
    }
    let unchanged = assess(&Versions {
        path,
        ..Versions::unsaved(&before, &before)
    });
    assert!(
        !matches!(unchanged, Assessment::Damaged(..)),
        "{unchanged:?}"
    );
});

fn divide(bytes: &[u8]) -> (&[u8], &[u8]) {
    match bytes
        .windows(DIVIDER.len())
        .position(|window| window == DIVIDER)
    {
        Some(at) => (&bytes[..at], &bytes[at + DIVIDER.len()..]),
        None => (bytes, &[]),
    }
}
