//! Works out what a patch in the format of `apply_patch` will leave in each file.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::edit::find_lines;
use crate::error::{Error, Result};

const END_OF_FILE: &str = "*** End of File";

#[derive(Debug)]
pub(super) struct Patch<'a> {
    sections: Vec<Section<'a>>,
}

/// The part of a patch that is about one file.
#[derive(Debug)]
struct Section<'a> {
    operation: Operation,
    path: PathBuf,
    moved_to: Option<PathBuf>,
    lines: Vec<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operation {
    Add,
    Delete,
    Update,
}

/// What one line of a patch is.
enum Line<'a> {
    File(Operation, &'a str),
    MoveTo(&'a str),
    Content,
    End,
    Unknown,
}

/// Relative paths start in `directory`.
pub(super) fn parse<'a>(text: &'a str, directory: &Path) -> Result<Patch<'a>> {
    let body = text
        .lines()
        .skip_while(|line| line.trim() != "*** Begin Patch")
        .skip(1);
    let mut sections: Vec<Section<'a>> = Vec::new();
    for line in body {
        let current = sections.last().map(|section| section.operation);
        match (classify(line, current), sections.last_mut()) {
            (Line::File(operation, path), _) => sections.push(Section {
                operation,
                path: directory.join(path),
                moved_to: None,
                lines: Vec::new(),
            }),
            (Line::MoveTo(path), Some(section)) => section.moved_to = Some(directory.join(path)),
            (Line::Content, Some(section)) => section.lines.push(line),
            (Line::End, Some(_)) => return Ok(Patch { sections }),
            _ => {
                return Err(Error::new(format!(
                    "the patch has the line {line:.80?}, which Verisim cannot place; use a command"
                )));
            }
        }
    }
    Err(Error::new(
        "the patch has no file between `*** Begin Patch` and `*** End Patch`",
    ))
}

fn classify(line: &str, current: Option<Operation>) -> Line<'_> {
    let Some(heading) = line.trim().strip_prefix("*** ") else {
        return Line::Content;
    };
    // Among an update's lines, one that starts with a space is context. If it also looks like the start of another
    // file, it is not certain how the client reads it.
    if line.starts_with(' ') && current == Some(Operation::Update) {
        if line.contains(" File: ") {
            return Line::Unknown;
        }
        return Line::Content;
    }
    match heading.split_once(": ") {
        Some(("Add File", path)) => Line::File(Operation::Add, path),
        Some(("Delete File", path)) => Line::File(Operation::Delete, path),
        Some(("Update File", path)) => Line::File(Operation::Update, path),
        Some(("Move to", path)) => Line::MoveTo(path),
        None if heading == "End Patch" => Line::End,
        None if heading == "End of File" => Line::Content,
        _ => Line::Unknown,
    }
}

impl Patch<'_> {
    pub(super) fn paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for section in &self.sections {
            paths.extend(section.moved_to.clone());
            paths.push(section.path.clone());
        }
        paths
    }

    /// The files that it updates before it has given them a content of its own.
    pub(super) fn sources(&self) -> Vec<&Path> {
        let mut sources = Vec::new();
        let mut written = HashSet::new();
        for section in &self.sections {
            if section.operation == Operation::Update && written.insert(&section.path) {
                sources.push(section.path.as_path());
            }
            written.insert(section.destination());
        }
        sources
    }

    /// Each file's new content, or `None` where it goes.
    pub(super) fn apply(
        &self,
        mut sources: BTreeMap<PathBuf, String>,
    ) -> Result<BTreeMap<PathBuf, Option<String>>> {
        let mut files = BTreeMap::new();
        for section in &self.sections {
            let path = &section.path;
            // A path is judged where its link leads, but the client would remove the link itself.
            let is_removed = section.operation == Operation::Delete || section.moved_to.is_some();
            if is_removed && path.is_symlink() {
                return Err(Error::new(format!(
                    "{path:?} is a link; remove or move it with a command"
                )));
            }
            let content = match section.operation {
                Operation::Add => Some(added_text(&section.lines)),
                Operation::Delete => None,
                Operation::Update => {
                    // This empties the old path, which matters if the file moves.
                    let before = match files.insert(path.clone(), None) {
                        Some(patched) => patched,
                        None => sources.remove(path),
                    };
                    let Some(before) = before else {
                        return Err(Error::new(format!("there is no {path:?} to update")));
                    };
                    Some(updated_text(&before, &section.lines)?)
                }
            };
            files.insert(section.destination().clone(), content);
        }
        Ok(files)
    }
}

impl Section<'_> {
    fn destination(&self) -> &PathBuf {
        self.moved_to.as_ref().unwrap_or(&self.path)
    }
}

fn added_text(patch: &[&str]) -> String {
    join_lines(patch.iter().filter_map(|line| line.strip_prefix('+')))
}

fn updated_text(before: &str, patch: &[&str]) -> Result<String> {
    let mut lines: Vec<&str> = before.split_terminator('\n').collect();
    let mut start = 0;
    for hunk in patch.chunk_by(|_, next| !next.starts_with("@@")) {
        let Some(next_start) = apply_hunk(&mut lines, hunk, start) else {
            return Err(Error::new(format!(
                "the patch's lines from {:.80?} are not in the file; read it again",
                hunk[0]
            )));
        };
        start = next_start;
    }
    Ok(join_lines(lines))
}

/// Looks for the hunk from `start` on. Returns where to look for the next, or `None` if this one does not fit.
fn apply_hunk<'a>(lines: &mut Vec<&'a str>, hunk: &[&'a str], mut start: usize) -> Option<usize> {
    if let Some(anchor) = hunk[0].strip_prefix("@@ ") {
        start = find_lines(lines, &[anchor], start)? + 1;
    }
    let mut old = side(hunk, '-');
    let mut new = side(hunk, '+');

    let is_at_end = old.is_empty() || hunk.contains(&END_OF_FILE);
    let earliest = if is_at_end {
        lines.len().saturating_sub(old.len())
    } else {
        start
    };
    let mut position = find_lines(lines, &old, earliest);
    // A last empty line may stand for the file's final line break.
    if position.is_none() && old.last() == Some(&"") {
        old.pop();
        new.pop_if(|line| line.is_empty());
        position = find_lines(lines, &old, start);
    }
    let position = position?;

    if !old.is_empty() {
        start = position + new.len();
    }
    lines.splice(position..position + old.len(), new);
    Some(start)
}

/// A hunk's context, and its lines with this sign.
fn side<'a>(hunk: &[&'a str], sign: char) -> Vec<&'a str> {
    let mut lines = Vec::new();
    for line in hunk {
        if line.is_empty() {
            lines.push("");
        } else if let Some(text) = line.strip_prefix([' ', sign]) {
            lines.push(text);
        }
    }
    lines
}

fn join_lines<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    lines.into_iter().flat_map(|line| [line, "\n"]).collect()
}
