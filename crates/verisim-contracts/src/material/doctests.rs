//! Guards the examples in documentation that are run as tests.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use super::names;
use crate::text::among;
use crate::{Changed, Side, Work, tree};

/// The words after a fence with which rustdoc still runs the block.
const RUN_MARKS: &str = "rust should_panic edition2018 edition2021 edition2024";

/// The files with one of `endings` that had an example which none of them has now.
pub(super) fn lost<'a>(
    work: &dyn Work,
    changes: &[&'a Changed],
    endings: &str,
) -> io::Result<Vec<&'a Path>> {
    let paths = changes.iter().map(|change| change.path());
    let paths: Vec<_> = paths
        .filter(|path| among(names::ending(path), endings))
        .collect();
    let examples = |side, path: &Path| -> io::Result<Vec<String>> {
        let text = tree::text(work, side, path)?;
        Ok(if names::ending(path) == "rs" {
            in_rust(&text)
        } else {
            in_python(&text)
        })
    };
    let mut remaining = HashSet::new();
    for path in &paths {
        remaining.extend(examples(Side::After, path)?);
    }
    let mut lost = Vec::new();
    for path in paths {
        if !examples(Side::Before, path)?
            .iter()
            .all(|example| remaining.contains(example))
        {
            lost.push(path);
        }
    }
    Ok(lost)
}

/// Each block with its fence.
fn in_rust(text: &str) -> Vec<String> {
    let comments = text.lines().filter_map(|line| {
        let line = line.trim_start();
        line.strip_prefix("///").or(line.strip_prefix("//!"))
    });
    let mut examples = Vec::new();
    let mut open: Option<String> = None;
    for line in comments.map(str::trim) {
        match (line.strip_prefix("```"), &mut open) {
            (Some(marks), None) => open = Some(format!("{marks}\n")),
            (Some(_), Some(_)) => examples.extend(open.take()),
            (None, Some(example)) => example.extend(line.split_whitespace()),
            (None, None) => {}
        }
    }
    examples.retain(|example| {
        let marks = example.lines().next().unwrap_or_default();
        marks
            .split([',', ' '])
            .all(|mark| mark.is_empty() || among(mark, RUN_MARKS))
    });
    examples
}

/// Each statement with what it is to print.
fn in_python(text: &str) -> Vec<String> {
    let mut examples: Vec<String> = Vec::new();
    let mut is_open = false;
    for line in text.lines().map(str::trim) {
        let inner = line
            .trim_end_matches("\"\"\"")
            .trim_end_matches("'''")
            .trim_end_matches("```");
        if inner.starts_with(">>> ") {
            examples.push(String::new());
            is_open = true;
        }
        if let Some(example) = examples.last_mut().filter(|_| is_open) {
            example.push_str(inner);
        }
        is_open &= !inner.is_empty() && inner.len() == line.len();
    }
    examples
}
