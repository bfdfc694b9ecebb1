//! Shows one effect as a unified diff.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};
use verisim_runtime::{Comparison, EffectKind, NodeKind};

use crate::terminal::{BAD, GOOD, MARKER, PLAIN, STRONG, Screen};

/// After this long the diff is coarser, and still right.
const PATIENCE: Duration = Duration::from_secs(1);

/// A line of a diff: its sign, and its text without the line end.
type Line = (char, String);

pub(crate) fn print(screen: &mut Screen, comparison: &Comparison) {
    let effect = comparison.effect();
    let mode = effect
        .mode()
        .map(|mode| format!(" (mode {mode:o})"))
        .unwrap_or_default();
    let link = if effect.file_type() == NodeKind::Symlink {
        " (symbolic link)"
    } else {
        ""
    };
    screen.line(STRONG, format!("{effect}{mode}{link}"));
    for (sign, text) in lines(comparison) {
        let style = [('+', GOOD), ('-', BAD), ('@', MARKER)]
            .iter()
            .find(|(known, _)| *known == sign)
            .map_or(PLAIN, |found| found.1);
        screen.line(style, format!("{sign}{text}"));
    }
}

pub(crate) fn text(comparison: &Comparison) -> String {
    lines(comparison)
        .into_iter()
        .map(|(sign, text)| format!("{sign}{text}\n"))
        .collect()
}

fn lines(comparison: &Comparison) -> Vec<Line> {
    let effect = comparison.effect();
    if effect.before() == effect.after()
        || (effect.kind() == EffectKind::Move && effect.before().is_none())
    {
        return Vec::new();
    }
    let sides = [
        (effect.before(), comparison.before()),
        (effect.after(), comparison.after()),
    ];
    let [Some(old), Some(new)] =
        sides.map(|(digest, content)| digest.map_or(Some(&[][..]), |_| content))
    else {
        return vec![(
            '\\',
            " The content is over 2 MiB, or is no longer kept.".into(),
        )];
    };
    if old.contains(&0) || new.contains(&0) {
        return vec![(
            '\\',
            format!(" Binary: {} bytes, then {}.", old.len(), new.len()),
        )];
    }
    // Only a newline ends a line, so that a carriage return shows for what it is.
    let (old, new) = (String::from_utf8_lossy(old), String::from_utf8_lossy(new));
    let (old, new): (Vec<_>, Vec<_>) = (
        old.split_inclusive('\n').collect(),
        new.split_inclusive('\n').collect(),
    );
    let diff = TextDiff::configure()
        .timeout(PATIENCE)
        .diff_slices(&old, &new);
    let mut lines = Vec::new();
    for hunk in diff.unified_diff().iter_hunks() {
        lines.push(('@', hunk.header().to_string().split_off(1)));
        lines.extend(hunk.iter_changes().map(|change| {
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            (sign, change.value().trim_end_matches('\n').into())
        }));
    }
    lines
}
