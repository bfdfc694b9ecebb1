//! Knows the tests that the user's own files skip, though a failing baseline has not come to them.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use crate::material::names;
use crate::{Side, Work, tree};

const MARKS: [&str; 6] = [
    ".skip(",
    ".skipif(",
    ".skipIf(",
    ".skipUnless(",
    "mark.skip",
    "skip: true",
];

/// Takes out of `skips` those whose name is in a line of the user's tests that has a mark, or just below one.
pub(super) fn pass_over_declared(
    work: &dyn Work,
    skips: &mut BTreeMap<String, usize>,
) -> io::Result<()> {
    if skips.is_empty() {
        return Ok(());
    }
    for path in tree::files(work, &[Path::new("")], |_| true)? {
        if !names::is_test(&path) {
            continue;
        }
        let text = tree::text(work, Side::Before, &path)?;
        let mut follows_mark = false;
        for line in text.lines() {
            let says_skip = MARKS.iter().any(|mark| line.contains(mark));
            if says_skip || follows_mark {
                skips.retain(|name, _| !has_name(line, name));
            }
            follows_mark = line.trim_start().starts_with('@') && (says_skip || follows_mark);
        }
    }
    Ok(())
}

fn has_name(line: &str, test: &str) -> bool {
    let name = test.rsplit("::").next().unwrap_or(test);
    let places = [
        format!("'{name}'"),
        format!("\"{name}\""),
        format!(" {name}("),
    ];
    places.iter().any(|place| line.contains(place))
}
