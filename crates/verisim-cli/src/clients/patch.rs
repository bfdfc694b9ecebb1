//! Works out what Codex's `apply_patch` will leave in each file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::edit::find_lines;
use crate::commands::Result;

type Reader<'a> = dyn FnMut(&Path) -> Result<Option<String>> + 'a;

struct Section<'a> {
    verb: &'a str,
    path: PathBuf,
    moved_to: Option<PathBuf>,
    lines: Vec<&'a str>,
}

pub(super) fn paths(patch: &str, directory: &Path) -> Result<Vec<PathBuf>> {
    Ok(sections(patch, directory)?
        .into_iter()
        .flat_map(|section| section.moved_to.into_iter().chain([section.path]))
        .collect())
}

/// Each file's new content, or `None` where it goes.
pub(super) fn apply(
    patch: &str,
    directory: &Path,
    read: &mut Reader<'_>,
) -> Result<Vec<(PathBuf, Option<Vec<u8>>)>> {
    let mut files: BTreeMap<PathBuf, Option<String>> = BTreeMap::new();
    for Section {
        verb,
        path,
        moved_to,
        lines,
    } in sections(patch, directory)?
    {
        // It is judged where the link leads, and Codex would remove the link itself.
        if path.is_symlink() && (verb == "Delete" || moved_to.is_some()) {
            return Err(format!("{path:?} is a link; remove or move it with a command").into());
        }
        let content = match verb {
            "Add" => Some(
                lines
                    .iter()
                    .filter_map(|line| line.strip_prefix('+'))
                    .flat_map(|line| [line, "\n"])
                    .collect(),
            ),
            "Delete" => None,
            _ => {
                let before = files
                    .insert(path.clone(), None)
                    .map_or_else(|| read(&path), Ok)?;
                Some(update(
                    &before.ok_or_else(|| format!("there is no {path:?} to update"))?,
                    &lines,
                )?)
            }
        };
        files.insert(moved_to.unwrap_or(path), content);
    }
    Ok(files
        .into_iter()
        .map(|(path, content)| (path, content.map(String::into_bytes)))
        .collect())
}

fn sections<'a>(patch: &'a str, directory: &Path) -> Result<Vec<Section<'a>>> {
    let mut sections: Vec<Section<'a>> = Vec::new();
    for line in patch
        .lines()
        .skip_while(|line| line.trim() != "*** Begin Patch")
        .skip(1)
    {
        // Among an update's lines, one that starts with a space is context whatever it says.
        let is_context = line.starts_with(' ')
            && sections
                .last()
                .is_some_and(|section| section.verb == "Update");
        let heading = line.trim().strip_prefix("*** ").filter(|_| !is_context);
        match (
            heading,
            heading.and_then(|heading| heading.split_once(": ")),
            sections.last_mut(),
        ) {
            (Some("End Patch"), _, Some(_)) => return Ok(sections),
            (_, Some(("Move to", path)), Some(section)) => {
                section.moved_to = Some(directory.join(path))
            }
            (_, Some((verb @ ("Add File" | "Delete File" | "Update File"), path)), _) => {
                let (verb, path) = (verb.trim_end_matches(" File"), directory.join(path));
                sections.push(Section {
                    verb,
                    path,
                    moved_to: None,
                    lines: Vec::new(),
                });
            }
            (None | Some("End of File"), _, Some(section))
                if !line.trim_start().starts_with("*** ")
                    || heading.is_some()
                    || !line.contains(" File: ") =>
            {
                section.lines.push(line);
            }
            _ => {
                return Err(format!(
                    "the patch has the line {line:.80?}, which Verisim cannot place; use a command"
                )
                .into());
            }
        }
    }
    Err("the patch has no file between `*** Begin Patch` and `*** End Patch`".into())
}

fn update(before: &str, patch: &[&str]) -> Result<String> {
    let mut lines: Vec<&str> = before
        .strip_suffix('\n')
        .unwrap_or(before)
        .split('\n')
        .filter(|_| !before.is_empty())
        .collect();
    let mut start = 0;
    for hunk in patch.chunk_by(|_, next| !next.starts_with("@@")) {
        let missing = || {
            format!(
                "the patch's lines from {:.80?} are not in the file; read it again",
                hunk[0]
            )
        };
        if let Some(anchor) = hunk[0].strip_prefix("@@ ") {
            start = find_lines(&lines, &[anchor], start).ok_or_else(missing)? + 1;
        }
        let side = |sign: char| -> Vec<&str> {
            hunk.iter()
                .filter_map(|line| {
                    line.strip_prefix([' ', sign])
                        .or(line.is_empty().then_some(""))
                })
                .collect()
        };
        let (mut old, mut new) = (side('-'), side('+'));
        let end = lines.len().saturating_sub(old.len());
        let from = if old.is_empty() || hunk.contains(&"*** End of File") {
            end
        } else {
            start
        };
        let mut at = find_lines(&lines, &old, from);
        // A last empty line may stand for the file's final line break.
        if at.is_none() && old.pop_if(|line| line.is_empty()).is_some() {
            new.pop_if(|line| line.is_empty());
            at = find_lines(&lines, &old, start);
        }
        let at = at.ok_or_else(missing)?;
        start = if old.is_empty() {
            start
        } else {
            at + new.len()
        };
        lines.splice(at..at + old.len(), new);
    }
    Ok(lines.into_iter().flat_map(|line| [line, "\n"]).collect())
}
