//! Shows one effect as a unified diff.

use std::time::Duration;

use anstyle::Style;
use similar::{ChangeTag, TextDiff};
use verisim_runtime::{Comparison, Digest, EffectKind, NodeKind};

use super::terminal::{BAD, GOOD, MARKER, PLAIN, STRONG, Screen};

/// After this long the diff is coarser, and still right.
const TIMEOUT: Duration = Duration::from_secs(1);

/// A line of a diff, with its sign and without its line end.
struct Line {
    style: Style,
    text: String,
}

/// Past `lines_max`, a line says how many more there are, and ends in the `remedy`.
pub(crate) fn print(screen: &mut Screen, comparison: &Comparison, lines_max: usize, remedy: &str) {
    let effect = comparison.effect();
    let mut heading = effect.to_string();
    if let Some(mode) = effect.mode() {
        heading += &format!(" (mode {mode:o})");
    }
    if effect.file_type() == NodeKind::Symlink {
        heading += " (symbolic link)";
    }
    screen.line(STRONG, heading);
    let lines = lines(comparison);
    for line in lines.iter().take(lines_max) {
        screen.line(line.style, &line.text);
    }
    if lines.len() > lines_max {
        screen.line(
            STRONG,
            format!(
                "\\ And {} more lines, which {remedy}",
                lines.len() - lines_max
            ),
        );
    }
}

/// The effect and its diff, as they are, for JSON.
pub(crate) fn text(comparison: &Comparison) -> String {
    let mut text = format!("{}\n", comparison.effect());
    for line in lines(comparison) {
        text += &line.text;
        text += "\n";
    }
    text
}

fn lines(comparison: &Comparison) -> Vec<Line> {
    let effect = comparison.effect();
    let is_plain_move = effect.kind() == EffectKind::Move && effect.before().is_none();
    if effect.before() == effect.after() || is_plain_move {
        return Vec::new();
    }
    let old = content(effect.before(), comparison.before());
    let new = content(effect.after(), comparison.after());
    let (Some(old), Some(new)) = (old, new) else {
        return note("The content is over 2 MiB, or is no longer kept.");
    };
    if old.contains(&0) || new.contains(&0) {
        return note(&format!("Binary: {} bytes, then {}.", old.len(), new.len()));
    }
    hunks(&String::from_utf8_lossy(old), &String::from_utf8_lossy(new))
}

/// A side with no file is empty. `None` if there is a file, but its content is not at hand.
fn content(digest: Option<Digest>, kept: Option<&[u8]>) -> Option<&[u8]> {
    match digest {
        Some(_) => kept,
        None => Some(&[]),
    }
}

fn note(text: &str) -> Vec<Line> {
    vec![Line {
        style: PLAIN,
        text: format!("\\ {text}"),
    }]
}

fn hunks(old: &str, new: &str) -> Vec<Line> {
    // Only a newline ends a line, so that a carriage return shows for what it is.
    let old: Vec<&str> = old.split_inclusive('\n').collect();
    let new: Vec<&str> = new.split_inclusive('\n').collect();
    let diff = TextDiff::configure()
        .timeout(TIMEOUT)
        .diff_slices(&old, &new);

    let mut lines = Vec::new();
    for hunk in diff.unified_diff().iter_hunks() {
        lines.push(Line {
            style: MARKER,
            text: hunk.header().to_string(),
        });
        for change in hunk.iter_changes() {
            let (style, sign) = match change.tag() {
                ChangeTag::Equal => (PLAIN, ' '),
                ChangeTag::Delete => (BAD, '-'),
                ChangeTag::Insert => (GOOD, '+'),
            };
            let text = format!("{sign}{}", change.value().trim_end_matches('\n'));
            lines.push(Line { style, text });
        }
    }
    lines
}

/// The style of a line of a patch, or of a diff that was captured as plain text.
pub(crate) fn style_of(line: &str) -> Style {
    match line.as_bytes() {
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => STRONG,
        [b'+', ..] => GOOD,
        [b'-', ..] => BAD,
        [b'@', b'@', ..] => MARKER,
        _ if line.starts_with("diff --git") => STRONG,
        _ => PLAIN,
    }
}
