//! Takes a change out of a file that has been edited since.

use std::ops::Range;
use std::path::Path;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::steps::{Content, Version};
use crate::copies::{MERGED_BYTES_MAX, Vault, is_text};
use crate::error::Clash;
use crate::hasher::digest_of;
use crate::state::{State, Time};

const SHOWN_LINES_MAX: usize = 6;
const SHOWN_LINE_BYTES_MAX: usize = 200;

/// Some lines of the base, and what takes their place.
#[derive(Clone, PartialEq, Eq)]
struct Edit<'a> {
    replaced: Range<usize>,
    lines: &'a [&'a [u8]],
    /// Where those begin in their own version.
    start: usize,
}

/// What `now` would be had the change from `before` to `after` never been made.
pub(super) fn take_out(
    path: &Path,
    [before, after, now]: [&Version; 3],
    vault: &dyn Vault,
) -> Result<Version, Clash> {
    let kind = now.state.node.kind;
    if before.state.node.kind != kind || after.state.node.kind != kind {
        return Err(Clash::at(path));
    }
    let [old, base, present] = [before, after, now].map(|version| version.state.node.digest);
    let mut result = if old == base {
        now.clone()
    } else if present == base {
        before.clone()
    } else {
        merged_text(path, [before, after, now], vault)?
    };
    let [old, base, present] = [&before.state, &after.state, &now.state];
    result.state.node.mode = if present.node.mode == base.node.mode {
        old.node.mode
    } else {
        present.node.mode
    };
    result.state.attributes = if present.attributes == base.attributes {
        old.attributes.clone()
    } else {
        present.attributes.clone()
    };
    Ok(result)
}

fn merged_text(path: &Path, versions: [&Version; 3], vault: &dyn Vault) -> Result<Version, Clash> {
    let read = |version: &Version| {
        if !version.state.is_file() || version.state.node.size > MERGED_BYTES_MAX {
            return None;
        }
        version.read(vault).filter(|content| is_text(content))
    };
    let [Some(old), Some(base), Some(present)] = versions.map(read) else {
        return Err(Clash::at(path));
    };
    let content = merge(&base, &present, &old).map_err(|lines| Clash {
        path: path.into(),
        lines: Some(lines),
    })?;
    let mut state = State {
        modified: Time::now(),
        links: 1,
        ..versions[2].state.clone()
    };
    state.node.size = content.len() as u64;
    state.node.digest = Some(digest_of(&content));
    Ok(Version {
        state,
        content: Content::Merged(content),
        grown: None,
    })
}

/// Unlike in git, edits that merely touch are no clash: people go on writing where the agent has stopped.
fn merge(base: &[u8], present: &[u8], old: &[u8]) -> Result<Vec<u8>, String> {
    let [base, present, old] = [base, present, old].map(lines_of);
    let later = edits(&base, &present);
    let reversing = edits(&base, &old);
    let mut all: Vec<(&Edit<'_>, bool)> = later.iter().map(|edit| (edit, true)).collect();
    all.extend(reversing.iter().map(|edit| (edit, false)));
    all.sort_by_key(|(edit, _)| (edit.replaced.start, edit.replaced.end));
    all.dedup_by(|(a, _), (b, _)| a.replaced == b.replaced && a.lines == b.lines);

    for pair in all.windows(2) {
        let [(first, is_later), (second, _)] = [pair[0], pair[1]];
        if second.replaced.start < first.replaced.end || first.replaced == second.replaced {
            return Err(if is_later {
                show(first, second)
            } else {
                show(second, first)
            });
        }
    }

    let mut merged = Vec::new();
    let mut position = 0;
    for (edit, _) in all {
        append(&mut merged, &base[position..edit.replaced.start]);
        append(&mut merged, edit.lines);
        position = edit.replaced.end;
    }
    append(&mut merged, &base[position..]);
    Ok(merged)
}

fn lines_of(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

fn edits<'a>(base: &[&[u8]], other: &'a [&'a [u8]]) -> Vec<Edit<'a>> {
    let mut edits = Vec::new();
    for operation in capture_diff_slices(Algorithm::Myers, base, other) {
        if operation.tag() != DiffTag::Equal {
            edits.push(Edit {
                replaced: operation.old_range(),
                lines: &other[operation.new_range()],
                start: operation.new_range().start,
            });
        }
    }
    edits
}

fn append(text: &mut Vec<u8>, lines: &[&[u8]]) {
    for line in lines {
        // What was the last line may no longer be.
        if text.last().is_some_and(|last| *last != b'\n') {
            text.push(b'\n');
        }
        text.extend_from_slice(line);
    }
}

fn show(later: &Edit<'_>, reversing: &Edit<'_>) -> String {
    let mut text = format!("line {}:", later.start + 1);
    for (label, lines) in [("now", later.lines), ("before", reversing.lines)] {
        if lines.is_empty() {
            text += &format!("\n{label:>6}: (nothing)");
        }
        for line in lines.iter().take(SHOWN_LINES_MAX) {
            let start = &line[..line.len().min(SHOWN_LINE_BYTES_MAX)];
            text += &format!(
                "\n{label:>6}: {:?}",
                String::from_utf8_lossy(start.trim_ascii_end())
            );
        }
        if lines.len() > SHOWN_LINES_MAX {
            text += &format!(
                "\n{label:>6}: ({} more lines)",
                lines.len() - SHOWN_LINES_MAX
            );
        }
    }
    text
}

#[cfg(test)]
mod tests {
    /// Each letter is a line.
    fn merge(old: &str, base: &str, present: &str) -> Option<String> {
        let text = |letters: &str| {
            letters
                .bytes()
                .flat_map(|letter| [letter, b'\n'])
                .collect::<Vec<_>>()
        };
        let merged = super::merge(&text(base), &text(present), &text(old)).ok()?;
        Some(String::from_utf8(merged).unwrap().replace('\n', ""))
    }

    #[test]
    fn edits_of_other_lines_stay_even_where_they_touch() {
        for (old, base, present, merged) in [
            ("abc", "Abc", "AbC", "abC"),
            ("abc", "Abc", "ABc", "aBc"),
            ("ab", "abx", "abxy", "aby"),
            ("abc", "ac", "acd", "abcd"),
            ("abcd", "AbCd", "abCd", "abcd"),
            ("ab", "xab", "yxab", "yab"),
        ] {
            assert_eq!(merge(old, base, present).as_deref(), Some(merged));
        }
    }

    #[test]
    fn edits_of_the_same_lines_clash() {
        for (old, base, present) in [
            ("abc", "aBc", "axc"),
            ("ac", "axyc", "axmyc"),
            ("abc", "ac", "amc"),
            ("abc", "aBc", "c"),
        ] {
            assert_eq!(merge(old, base, present), None, "{old} {base} {present}");
        }
    }

    #[test]
    fn a_last_line_without_a_break_is_not_joined_to_the_next() {
        assert_eq!(super::merge(b"A\n", b"A\nb\n", b"a").unwrap(), b"a\nb\n");
    }
}
