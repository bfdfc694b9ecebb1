//! Finds the bodies of here-documents, which hold the contents of files.

use std::ops::Range;

use crate::syntax::{self, Outline};

/// How deep a script is followed into quotes, as in `ssh host "bash -c '…'"`. Each level reads its text again.
const QUOTING_LEVELS_MAX: usize = 4;

/// The byte ranges of the bodies of here-documents. They are in order, apart, and not empty.
///
/// Those inside substitutions count. So do those in a quoted script, as after `bash -c`, if a line in the same
/// word closes them.
///
/// If `script` does not parse, is past a limit, or may be read otherwise by bash, the one range is all that follows
/// the line of the first `<<`. So no body is ever outside the ranges.
pub fn here_document_bodies(script: &str) -> Vec<Range<usize>> {
    if !script.contains("<<") {
        return Vec::new();
    }
    let mut bodies = match syntax::parse(script) {
        Ok(parsed) if !parsed.outline.may_lack_bodies => {
            bodies_in(script, parsed.outline, QUOTING_LEVELS_MAX)
        }
        _ => vec![after_first_opener(script)],
    };
    bodies.retain(|body| !body.is_empty());
    merged(bodies)
}

fn bodies_in(script: &str, outline: Outline, levels_left: usize) -> Vec<Range<usize>> {
    let mut bodies = outline.bodies;
    for quoted in outline.quoted_scripts {
        let offset = quoted.span.start;
        for body in bodies_in_word(&script[quoted.span], &quoted.text, levels_left) {
            bodies.push(offset + body.start..offset + body.end);
        }
    }
    bodies
}

/// The bodies in the `source` of a word, given the `text` that it stands for.
fn bodies_in_word(source: &str, text: &str, levels_left: usize) -> Vec<Range<usize>> {
    if levels_left == 0 {
        return vec![after_first_opener(source)];
    }
    let bodies = bodies_in(
        text,
        syntax::outline_despite_mistakes(text),
        levels_left - 1,
    );
    if bodies.is_empty() {
        return bodies;
    }
    // Removing quotes moves every byte, but seldom a line.
    let text_lines = line_starts(text);
    let source_lines = line_starts(source);
    if text_lines.len() != source_lines.len() {
        return vec![after_first_opener(source)];
    }
    let in_source = |at: usize| {
        let line = text_lines.partition_point(|start| *start < at);
        source_lines.get(line).copied().unwrap_or(source.len())
    };
    bodies
        .iter()
        .map(|body| in_source(body.start)..in_source(body.end))
        .collect()
}

fn line_starts(text: &str) -> Vec<usize> {
    text.match_indices('\n').map(|(at, _)| at + 1).collect()
}

/// All that follows the line of the first `<<`.
fn after_first_opener(text: &str) -> Range<usize> {
    let opener = text.find("<<").unwrap_or(0);
    match text[opener..].find('\n') {
        Some(line_end) => opener + line_end + 1..text.len(),
        None => text.len()..text.len(),
    }
}

fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_unstable_by_key(|range| range.start);
    let mut apart: Vec<Range<usize>> = Vec::new();
    for range in ranges {
        match apart.last_mut() {
            Some(last) if range.start < last.end => last.end = last.end.max(range.end),
            _ => apart.push(range),
        }
    }
    apart
}
