//! Tells tests that have only grown from tests that have been changed.

use std::io;
use std::path::Path;

use super::imports;
use super::rust_items::without_blanks;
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
    let (before, after) = (Parts::of(before), Parts::of(after));
    // What a new test at the end imports for itself is its own affair.
    let reaches_old =
        |import: &&Import| !import.is_local || import.lines_before <= before.lines.len();
    let old_imports: Vec<&str> = before.imports.iter().map(|import| &*import.text).collect();
    let new_imports: Vec<&str> = after
        .imports
        .iter()
        .filter(reaches_old)
        .map(|import| &*import.text)
        .collect();
    if imports::redirect_a_name(&old_imports, &new_imports) {
        return false;
    }
    let mut old = before.lines.into_iter().peekable();
    for line in after.lines {
        if old
            .next_if(|old| *old == line || gains_items(old, &line))
            .is_some()
        {
            continue;
        }
        // Past the old tests, only what reaches the whole file can silence them.
        let reaches_old =
            old.peek().is_some() || line.contains(".only(") || line.contains("pytestmark");
        if reaches_old && silences(&line) {
            return false;
        }
    }
    old.next().is_none()
}

#[derive(Default)]
struct Parts {
    imports: Vec<Import>,
    /// The others, less final commas and inner blanks, which a new test or a new case may change.
    lines: Vec<String>,
}

struct Import {
    /// As one line.
    text: String,
    is_local: bool,
    lines_before: usize,
}

impl Parts {
    fn of(text: &str) -> Self {
        let mut parts = Self::default();
        let mut is_in_import = false;
        for line in text.lines().map(str::trim_end) {
            let code = line.trim_start();
            let begins_import = is_import(code) || code == "const {";
            if is_in_import && let Some(import) = parts.imports.last_mut() {
                import.text.extend([" ", code]);
            } else if begins_import {
                parts.imports.push(Import {
                    text: code.into(),
                    is_local: code.len() < line.len(),
                    lines_before: parts.lines.len(),
                });
            } else if !code.is_empty() {
                let indent = &line[..line.len() - code.len()];
                let code = without_blanks(code.trim_end_matches(','));
                parts.lines.push(format!("{indent}{code}"));
            }
            is_in_import = (begins_import && code.ends_with(['(', '{']))
                || (is_in_import && !code.contains([')', '}']));
        }
        parts
    }
}

/// Whether `new` is `old` with more at the end of one of its lists.
fn gains_items(old: &str, new: &str) -> bool {
    let same = old
        .bytes()
        .zip(new.bytes())
        .take_while(|(a, b)| a == b)
        .count();
    let (Some(rest), Some(added)) = (old.get(same..), new.get(same..)) else {
        return false;
    };
    rest.starts_with([']', '}']) && added.starts_with(',') && added.ends_with(rest)
}

fn is_import(line: &str) -> bool {
    let starts = |words: &[&str]| words.iter().any(|word| line.starts_with(word));
    let is_alone = !line.trim_end_matches(';').contains(';');
    is_alone
        && (starts(&["import ", "from ", "use "])
            || (starts(&["const ", "let ", "var "]) && line.contains("= require(")))
}

fn silences(line: &str) -> bool {
    matches!(line.trim_start(), "return" | "return;" | "exit" | "exit0")
        || SILENCERS.iter().any(|silencer| line.contains(silencer))
}
