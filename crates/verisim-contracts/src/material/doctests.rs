//! Guards the examples in documentation that are run as tests. An example may go on, or move to another file.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use super::names;
use crate::text::among;
use crate::{Changed, Side, Work, tree};

/// The words after a fence with which rustdoc still runs the block.
const RUN_MARKS: &str = "rust should_panic edition2018 edition2021 edition2024";
const DOCSTRING_QUOTES: [&str; 2] = ["\"\"\"", "'''"];

pub(super) fn lost_in_rust<'a>(
    work: &dyn Work,
    changes: &[&'a Changed],
) -> io::Result<Vec<&'a Path>> {
    let mut paths = with_endings(changes, "rs");
    for page in with_endings(changes, "md") {
        let root = tree::text(work, Side::Before, &page.with_file_name("src/lib.rs"))?;
        paths.extend(
            root.contains(&format!("/{}\")", names::name(page)))
                .then_some(page),
        );
    }
    lost(work, paths, in_rust)
}

pub(super) fn lost_in_python<'a>(
    work: &dyn Work,
    changes: &[&'a Changed],
) -> io::Result<Vec<&'a Path>> {
    lost(work, with_endings(changes, "py md rst txt"), in_python)
}

fn with_endings<'a>(changes: &[&'a Changed], endings: &str) -> Vec<&'a Path> {
    let paths = changes.iter().map(|change| change.path());
    paths
        .filter(|path| among(names::ending(path), endings))
        .collect()
}

/// Those of `paths` that had an example with which none of theirs begins now.
fn lost<'a>(
    work: &dyn Work,
    paths: Vec<&'a Path>,
    examples: fn(&str) -> Vec<String>,
) -> io::Result<Vec<&'a Path>> {
    let mut remaining = BTreeSet::new();
    for path in &paths {
        remaining.extend(examples(&tree::text(work, Side::After, path)?));
    }
    let remains = |example: &String| {
        let next = remaining.range::<String, _>(example..).next();
        next.is_some_and(|next| next.starts_with(example))
    };
    let mut lost = Vec::new();
    for path in paths {
        if !examples(&tree::text(work, Side::Before, path)?)
            .iter()
            .all(remains)
        {
            lost.push(path);
        }
    }
    Ok(lost)
}

/// Each block with its fence.
fn in_rust(text: &str) -> Vec<String> {
    let mut examples = Vec::new();
    let mut open: Option<String> = None;
    for line in text.lines().map(str::trim) {
        let signs = ["///", "//!", "* "];
        let line = signs
            .iter()
            .find_map(|sign| line.strip_prefix(sign))
            .unwrap_or(line)
            .trim();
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

/// The statements of each docstring together, with what they are to print, since the later rest on the earlier.
fn in_python(text: &str) -> Vec<String> {
    let docstrings = text
        .split(DOCSTRING_QUOTES[0])
        .flat_map(|part| part.split(DOCSTRING_QUOTES[1]));
    let example_of = |docstring: &str| {
        let mut is_open = false;
        let lines = docstring.lines().map(str::trim).filter(|line| {
            is_open = line.starts_with(">>> ") || (is_open && !line.is_empty() && *line != "```");
            is_open
        });
        let example: String = lines.flat_map(|line| [line, "\n"]).collect();
        (!example.is_empty()).then_some(example)
    };
    docstrings.filter_map(example_of).collect()
}
