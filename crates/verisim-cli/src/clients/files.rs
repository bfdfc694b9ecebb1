//! The clients' file tools, which the client runs itself once they have been judged.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use verisim_runtime::{FileAccess, Outcome, Status, Workspace};

use super::hook::Call;
use super::{edit, patch, settings};
use crate::commands::Result;
use crate::outcome;
use crate::terminal::Screen;

const EDITED_BYTES_MAX: u64 = 64 << 20;
const EDITING: [&str; 4] = ["Edit", "MultiEdit", "NotebookEdit", "replace"];

pub(super) fn judge(call: &Call<'_>) -> Result<Value> {
    let requests = match &*call.event.tool_name {
        "Read" | "read_file" | "view_image" => vec![FileAccess::read(path_of(call)?)],
        "Grep" | "grep_search" | "search_file_content" => vec![search(call)?],
        "read_many_files" => read_many(call)?,
        _ => return judge_writing(call),
    };
    let workspace = call.workspace()?;
    for request in requests {
        let outcome = workspace.permit(request)?;
        if outcome.status() != Status::Permitted {
            return Ok(refusal(call, &outcome));
        }
    }
    Ok(json!({}))
}

pub(super) fn confirm(call: &Call<'_>) -> Result<()> {
    let paths = written_paths(call)?;
    if paths.is_empty() {
        Ok(())
    } else {
        Ok(call.workspace()?.confirm(paths)?)
    }
}

fn judge_writing(call: &Call<'_>) -> Result<Value> {
    let paths = written_paths(call)?;
    if paths.is_empty() {
        return Ok(json!({}));
    }
    let workspace = call.workspace()?;
    if paths
        .iter()
        .all(|path| settings::is_scratch(call.client, path, workspace.root()))
    {
        return Ok(json!({}));
    }
    let mut refused = None;
    let mut read = |path: &Path| content(&workspace, path, &mut refused);
    let files = match &*call.event.tool_name {
        "apply_patch" => patch::apply(patch_text(call)?, &call.event.cwd, &mut read),
        "Write" | "write_file" => Ok(vec![(
            path_of(call)?,
            Some(call.event.text("content")?.into()),
        )]),
        _ => path_of(call).and_then(|path| {
            Ok(vec![(
                path.clone(),
                Some(edit::apply(&call.event, read(&path)?)?.into()),
            )])
        }),
    };
    let outcome = match refused {
        Some(outcome) => outcome,
        None => workspace.permit(FileAccess::write(files?))?,
    };
    Ok(if outcome.status() == Status::Permitted {
        json!({})
    } else {
        refusal(call, &outcome)
    })
}

/// Clients show the agent what surrounds an edit, so it counts as a read.
fn content(
    workspace: &Workspace,
    path: &Path,
    refused: &mut Option<Outcome>,
) -> Result<Option<String>> {
    let outcome = workspace.permit(FileAccess::read(path))?;
    if outcome.status() != Status::Permitted {
        *refused = Some(outcome);
        return Err("it may not be read".into());
    }
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Ok(info) if info.is_file() && info.len() <= EDITED_BYTES_MAX => {}
        _ => {
            return Err(format!(
                "{path:?} is not a regular file of at most 64 MiB; change it with a command"
            )
            .into());
        }
    }
    let mut text = String::new();
    let read =
        fs::File::open(path).and_then(|file| file.take(EDITED_BYTES_MAX).read_to_string(&mut text));
    read.map_err(|error| {
        format!("{path:?} cannot be read as UTF-8: {error}; change it with a command")
    })?;
    Ok(Some(text))
}

fn written_paths(call: &Call<'_>) -> Result<Vec<PathBuf>> {
    match &*call.event.tool_name {
        "apply_patch" => patch::paths(patch_text(call)?, &call.event.cwd),
        tool if ["Write", "write_file"].contains(&tool) || EDITING.contains(&tool) => {
            Ok(vec![path_of(call)?])
        }
        _ => Ok(Vec::new()),
    }
}

fn patch_text<'a>(call: &'a Call<'_>) -> Result<&'a str> {
    call.event
        .optional("input")?
        .map_or_else(|| call.event.text("command"), Ok)
}

fn path_of(call: &Call<'_>) -> Result<PathBuf> {
    let fields = ["notebook_path", "absolute_path", "path"];
    let other = fields
        .into_iter()
        .find(|field| call.event.tool_input.contains_key(*field));
    let field = other
        .filter(|_| !call.event.tool_input.contains_key("file_path"))
        .unwrap_or("file_path");
    place(call, call.event.text(field)?)
}

fn place(call: &Call<'_>, text: &str) -> Result<PathBuf> {
    // Clients trim a path before they use it, but not all of them, nor in every version.
    if text != text.trim() || text.contains('\0') {
        return Err(format!("the path {text:.200?} has a NUL byte, or space at an end").into());
    }
    if call.client == super::Client::Gemini && is_respelt_by_gemini(text, &call.event.cwd) {
        let remedy = "write it without `@`, `file://` and %-escapes, or use a command";
        return Err(
            format!("Gemini CLI would take {text:.200?} for another path; {remedy}").into(),
        );
    }
    let below_home = text.strip_prefix("~/").or((text == "~").then_some(""));
    Ok(
        match below_home
            .zip(std::env::home_dir())
            .filter(|_| call.client != super::Client::Codex)
        {
            Some((rest, home)) => home.join(rest),
            None => call.event.cwd.join(text),
        },
    )
}

fn is_respelt_by_gemini(text: &str, directory: &Path) -> bool {
    let top = text.split('/').next().unwrap_or_default();
    let is_escape = |three: &[u8]| three[0] == b'%' && three[1..].iter().all(u8::is_ascii_hexdigit);
    (top.starts_with('@') && (top == "@" || !directory.join(top).exists()))
        || text.starts_with("file://")
        || text.as_bytes().windows(3).any(is_escape)
}

fn search(call: &Call<'_>) -> Result<FileAccess> {
    let first = |fields: &[&str]| {
        fields
            .iter()
            .find_map(|field| call.event.optional(field).transpose())
            .transpose()
    };
    let names = if call.event.is_set("no_ignore") {
        Some("*")
    } else {
        first(&["glob", "include_pattern", "include"])?
    };
    Ok(FileAccess::search(
        place(call, first(&["path", "dir_path"])?.unwrap_or_default())?,
        names,
    ))
}

fn read_many(call: &Call<'_>) -> Result<Vec<FileAccess>> {
    let lists = ["include", "paths"]
        .into_iter()
        .filter_map(|field| call.event.tool_input.get(field)?.as_array());
    let request = |glob: &Value| {
        let glob = glob.as_str().ok_or("a pattern is not text")?;
        let directory = glob
            .split_inclusive('/')
            .take_while(|part| !part.contains(['*', '?', '[', '{', '(']));
        let directory: String = directory.collect();
        Ok(FileAccess::search(
            place(call, &directory)?,
            Some(&glob[directory.len()..])
                .filter(|names| !names.is_empty())
                .or(Some("*")),
        ))
    };
    lists.flatten().map(request).collect()
}

fn refusal(call: &Call<'_>, outcome: &Outcome) -> Value {
    call.deny(&Screen::text(|screen| outcome::explain(screen, outcome)))
}
