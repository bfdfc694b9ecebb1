//! Works out what a client's edit tool will leave in a file.

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::tool::{CellAction, CellEdit, Change, Replacement};

/// The ways in which clients compare a line, from the strictest to the loosest.
const LINE_COMPARISONS: [fn(&str, &str) -> bool; 4] = [
    |left, right| left == right,
    |left, right| left.trim_end() == right.trim_end(),
    |left, right| left.trim() == right.trim(),
    |left, right| with_ascii_punctuation(left) == with_ascii_punctuation(right),
];

/// `before` is `None` if there is no file.
pub(super) fn apply(change: &Change<'_>, before: Option<String>) -> Result<String> {
    match change {
        Change::Content(content) => Ok(content.to_string()),
        Change::Replacements(replacements) => {
            let mut text = before;
            for replacement in replacements {
                text = Some(replace(text.as_deref(), replacement)?);
            }
            Ok(text.unwrap_or_default())
        }
        Change::Cell(edit) => match before {
            Some(notebook) => edit_notebook(&notebook, edit),
            None => Err(Error::new("there is no such notebook")),
        },
    }
}

/// Where `wanted` first is, from `start`. As the clients do, it overlooks ever more white space and punctuation.
pub(super) fn find_lines(lines: &[&str], wanted: &[&str], start: usize) -> Option<usize> {
    let last = lines.len().checked_sub(wanted.len())?;
    for is_same in LINE_COMPARISONS {
        for position in start..=last {
            let mut pairs = lines[position..].iter().zip(wanted);
            if pairs.all(|(line, wanted)| is_same(line, wanted)) {
                return Some(position);
            }
        }
    }
    None
}

fn with_ascii_punctuation(line: &str) -> String {
    line.trim()
        .replace(['‘', '’'], "'")
        .replace(['“', '”'], "\"")
        .replace(['‐', '‑', '–', '—', '−'], "-")
        .replace('\u{a0}', " ")
}

/// Where more than one place matches and the client would refuse, replacing all is the worst that it could do.
fn replace(before: Option<&str>, replacement: &Replacement<'_>) -> Result<String> {
    if replacement.old.is_empty() {
        return Ok(replacement.new.into());
    }
    let Some(before) = before else {
        return Err(Error::new(
            "there is no such file to edit; write it instead",
        ));
    };
    // Clients match without regard to line ends, and keep those of the file.
    let text = before.replace("\r\n", "\n");
    let old = replacement.old.replace("\r\n", "\n");
    let new = replacement.new.replace("\r\n", "\n");
    let after = if text.contains(&old) {
        text.replace(&old, &new)
    } else {
        replace_similar_lines(&text, &old, &new)?
    };
    if before.contains("\r\n") {
        return Ok(after.replace('\n', "\r\n"));
    }
    Ok(after)
}

fn replace_similar_lines(text: &str, old: &str, new: &str) -> Result<String> {
    let mut lines: Vec<&str> = text.split('\n').collect();
    let old: Vec<&str> = old.lines().collect();
    let Some(position) = find_lines(&lines, &old, 0) else {
        return Err(Error::new(
            "`old_string` is not in the file; read it again and copy the text exactly",
        ));
    };
    lines.splice(position..position + old.len(), new.lines());
    Ok(lines.join("\n"))
}

fn edit_notebook(before: &str, edit: &CellEdit<'_>) -> Result<String> {
    let not_json = |error: serde_json::Error| {
        Error::new(format!("the notebook is not JSON: {error}")).caused_by(error)
    };
    let mut notebook: Value = serde_json::from_str(before).map_err(not_json)?;
    let Some(Value::Array(cells)) = notebook.get_mut("cells") else {
        return Err(Error::new("the notebook has no cells"));
    };
    let position = match edit.cell {
        Some(id) => Some(find_cell(cells, id)?),
        None => None,
    };
    let new_cell = json!({"source": edit.source});
    match (edit.action, position) {
        (CellAction::Insert, None) => cells.insert(0, new_cell),
        (CellAction::Insert, Some(position)) => cells.insert(position + 1, new_cell),
        (CellAction::Delete, Some(position)) => {
            cells.remove(position);
        }
        (CellAction::Replace, Some(position)) if cells[position].is_object() => {
            cells[position]["source"] = edit.source.into();
        }
        _ => return Err(Error::new("the edit names no cell")),
    }

    // Notebooks are written with one space to a level, and the gate compares lines.
    let mut bytes = Vec::new();
    let mut serializer = Serializer::with_formatter(&mut bytes, PrettyFormatter::with_indent(b" "));
    notebook.serialize(&mut serializer).map_err(not_json)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn find_cell(cells: &[Value], id: &str) -> Result<usize> {
    if let Some(position) = cells.iter().position(|cell| cell["id"] == id) {
        return Ok(position);
    }
    if let Some(number) = id.strip_prefix("cell-")
        && let Ok(position) = number.parse()
        && position < cells.len()
    {
        return Ok(position);
    }
    Err(Error::new("the notebook has no such cell"))
}
