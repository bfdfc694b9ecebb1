//! Works out what a client's edit tool will leave in a file.

use serde_json::{Map, Value, json};

use super::event::Event;
use crate::commands::Result;

type Likeness<'a> = dyn Fn(&str, &str) -> bool + 'a;

/// `before` is `None` if there is no file.
pub(super) fn apply(event: &Event, before: Option<String>) -> Result<String> {
    let input = &event.tool_input;
    match &*event.tool_name {
        "NotebookEdit" => notebook(event, &before.ok_or("there is no such notebook")?),
        "MultiEdit" => {
            let edits = input
                .get("edits")
                .and_then(Value::as_array)
                .ok_or("the tool's input has no `edits`")?;
            let apply = |text, edit: &Value| {
                replace(text, edit.as_object().ok_or("an edit is no object")?).map(Some)
            };
            Ok(edits.iter().try_fold(before, apply)?.unwrap_or_default())
        }
        _ => replace(before, input),
    }
}

/// Where more than one place matches and the client would refuse, replacing all is the worst that it could do.
fn replace(before: Option<String>, edit: &Map<String, Value>) -> Result<String> {
    let field = |name: &str| {
        edit.get(name)
            .and_then(Value::as_str)
            .ok_or_else(|| format!("the edit has no text in `{name}`"))
    };
    let (old, new) = (field("old_string")?, field("new_string")?);
    if old.is_empty() {
        return Ok(new.into());
    }
    let before = before.ok_or("there is no such file to edit; write it instead")?;
    let unix = |text: &str| text.replace("\r\n", "\n");
    let (text, old, new) = (unix(&before), unix(old), unix(new));
    let after = match text.contains(&old) {
        true => text.replace(&old, &new),
        false => {
            let mut lines: Vec<&str> = text.split('\n').collect();
            let old: Vec<&str> = old.lines().collect();
            let at = find_lines(&lines, &old, 0).ok_or(
                "`old_string` is not in the file; read it again and copy the text exactly",
            )?;
            lines.splice(at..at + old.len(), new.lines());
            lines.join("\n")
        }
    };
    Ok(if before.contains("\r\n") {
        after.replace('\n', "\r\n")
    } else {
        after
    })
}

/// Where `wanted` first is, from `start`. As the clients do, it overlooks ever more white space and punctuation.
pub(super) fn find_lines(lines: &[&str], wanted: &[&str], start: usize) -> Option<usize> {
    let plain = |line: &str| {
        line.trim()
            .replace(['‘', '’'], "'")
            .replace(['“', '”'], "\"")
            .replace(['‐', '‑', '–', '—', '−'], "-")
            .replace('\u{a0}', " ")
    };
    let tests: [&Likeness<'_>; 4] = [
        &|a, b| a == b,
        &|a, b| a.trim_end() == b.trim_end(),
        &|a, b| a.trim() == b.trim(),
        &|a, b| plain(a) == plain(b),
    ];
    let last = lines.len().checked_sub(wanted.len())?;
    tests.iter().find_map(|same| {
        (start..=last).find(|&at| lines[at..].iter().zip(wanted).all(|(a, b)| same(a, b)))
    })
}

fn notebook(event: &Event, before: &str) -> Result<String> {
    let mut notebook: Value = serde_json::from_str(before)
        .map_err(|error| format!("the notebook is not JSON: {error}"))?;
    let cells = notebook
        .get_mut("cells")
        .and_then(Value::as_array_mut)
        .ok_or("the notebook has no cells")?;
    let position = |id: &str| {
        let numbered = || {
            id.strip_prefix("cell-")?
                .parse()
                .ok()
                .filter(|at| *at < cells.len())
        };
        cells
            .iter()
            .position(|cell| cell["id"] == id)
            .or_else(numbered)
            .ok_or("the notebook has no such cell")
    };
    let (at, source) = (
        event.optional("cell_id")?.map(position).transpose()?,
        event.optional("new_source")?,
    );
    match (event.optional("edit_mode")?, at) {
        (Some("insert"), at) => {
            cells.insert(at.map_or(0, |at| at + 1), json!({ "source": source }))
        }
        (Some("delete"), Some(at)) => drop(cells.remove(at)),
        (_, Some(at)) if cells[at].is_object() => cells[at]["source"] = source.into(),
        _ => return Err("the edit names no cell".into()),
    }
    // Notebooks are written with one space to a level, and the gate compares lines.
    let (mut text, format) = (
        Vec::new(),
        serde_json::ser::PrettyFormatter::with_indent(b" "),
    );
    serde::Serialize::serialize(
        &notebook,
        &mut serde_json::Serializer::with_formatter(&mut text, format),
    )?;
    Ok(String::from_utf8(text)?)
}
