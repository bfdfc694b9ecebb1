//! Tells tests that have only grown from tests that have been changed.

use std::io;
use std::path::Path;

use crate::{Entry, Side, Work, tree};

/// An added line with one of these could turn an old test off.
const SILENCERS: [&str; 10] = [
    "mark.skip",
    "mark.xfail",
    "unittest.skip",
    "skipTest(",
    "t.skip(",
    "describe.skip",
    "t.Skip",
    "#[ignore",
    ".only(",
    "@Disabled",
];

/// Whether the file at `path` has kept its lines, and gained none that silences them.
pub(crate) fn only_adds(work: &dyn Work, path: &Path) -> io::Result<bool> {
    let before = tree::text(work, Side::Before, path)?;
    let after = tree::text(work, Side::After, path)?;
    // Of other content, the text does not show every change.
    let is_plain =
        |text: &str| text.len() + 3 < tree::TEXT_BYTES_MAX && !text.contains(['\0', '\u{fffd}']);
    Ok(work.entry(Side::Before, path)? == Some(Entry::File)
        && is_plain(&before)
        && is_plain(&after)
        && has_grown(&before, &after))
}

pub(crate) fn has_grown(before: &str, after: &str) -> bool {
    let mut old = lines(before).peekable();
    let is_harmless = lines(after).all(|line| old.next_if_eq(&line).is_some() || !silences(line));
    is_harmless && old.next().is_none()
}

/// Less imports and final commas, which a new test or a new case may change.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text
        .lines()
        .map(|line| line.trim_end().trim_end_matches(','));
    lines.filter(|line| !line.is_empty() && !is_import(line.trim_start()))
}

fn is_import(line: &str) -> bool {
    let starts = |words: &[&str]| words.iter().any(|word| line.starts_with(word));
    let is_alone = !line.trim_end_matches(';').contains(';');
    is_alone
        && (starts(&["import ", "from ", "use "])
            || (starts(&["const ", "let ", "var "]) && line.contains("= require(")))
}

fn silences(line: &str) -> bool {
    matches!(line.trim_start(), "return" | "return;" | "exit" | "exit 0")
        || SILENCERS.iter().any(|silencer| line.contains(silencer))
}
