//! The clients' file tools, which the client runs itself once they have been judged.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use verisim_runtime::clients::{Reading, Writing};
use verisim_runtime::{ActionKind, Effect, FileAccess, Outcome, Record, Status};

use super::call::Call;
use crate::error::Result;
use crate::render::outcome;
use crate::render::terminal::Screen;

const EDITED_BYTES_MAX: u64 = 64 << 20;
/// A write was judged just before it was made, though other tools may have run beside it.
const HISTORY_SEARCHED: usize = 32;

pub(super) fn judge_reading(call: &Call<'_>, readings: Vec<Reading>) -> Result<String> {
    let workspace = call.workspace_under_rules()?;
    for reading in readings {
        let access = match reading {
            Reading::File(path) => FileAccess::read(path),
            Reading::Search { directory, names } => FileAccess::search(directory, names.as_deref()),
        };
        let outcome = workspace.permit(access)?;
        if outcome.status() != Status::Permitted {
            return Ok(deny(call, &outcome));
        }
    }
    Ok(call.hook.proceed())
}

pub(super) fn judge_writing(call: &Call<'_>, writing: &Writing<'_>) -> Result<String> {
    let workspace = call.workspace_under_rules()?;
    let is_scratch = |path: &Path| call.hook.is_scratch(path, workspace.root());
    if writing.paths().iter().all(|path| is_scratch(path)) {
        return Ok(call.hook.proceed());
    }

    let mut sources = BTreeMap::new();
    for path in writing.sources() {
        // Clients show the agent what surrounds an edit, so it counts as a read.
        let outcome = workspace.permit(FileAccess::read_to_edit(path))?;
        if outcome.status() != Status::Permitted {
            return Ok(deny(call, &outcome));
        }
        if let Some(text) = read_source(path)? {
            sources.insert(path.to_path_buf(), text);
        }
    }

    let files = writing
        .apply(sources)?
        .into_iter()
        .map(|(path, text)| (path, text.map(String::into_bytes)));
    let outcome = workspace.permit(FileAccess::write(files))?;
    if outcome.status() != Status::Permitted {
        return Ok(deny(call, &outcome));
    }
    Ok(call.hook.proceed())
}

/// Books a write that the client has made, and passes on what was found when it was judged. Only now is there
/// something to restore, and not every client shows the agent what a hook says before a tool.
pub(super) fn confirm_writing(call: &Call<'_>, paths: &[PathBuf]) -> Result<String> {
    let workspace = call.workspace()?;
    workspace.confirm(paths)?;

    let written: Vec<PathBuf> = paths
        .iter()
        .map(|path| fs::canonicalize(path).unwrap_or(path.clone()))
        .collect();
    let is_written = |effect: &Effect| written.contains(&workspace.root().join(effect.path()));
    let is_this_write = |record: &&Record| {
        record.action() == ActionKind::Write
            && record.task() == Some(call.task())
            && record.effects().iter().any(is_written)
    };
    let history = workspace.history(HISTORY_SEARCHED)?;
    let findings = match history.iter().find(is_this_write) {
        Some(record) if matches!(record.status(), Status::Committed | Status::Permitted) => {
            record.findings()
        }
        _ => &[],
    };
    if findings.is_empty() {
        return Ok(call.hook.proceed());
    }
    let remark = Screen::capture(|screen| outcome::findings(screen, findings, "verisim: "));
    Ok(call.hook.tell_agent(&remark))
}

/// The file's exact text, or `None` if there is no file.
fn read_source(path: &Path) -> Result<Option<String>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Ok(metadata) if metadata.is_file() && metadata.len() <= EDITED_BYTES_MAX => {}
        _ => {
            let problem = format!("{path:?} is not a regular file of at most 64 MiB");
            return Err(format!("{problem}; change it with a command").into());
        }
    }
    let unreadable =
        |error| format!("{path:?} cannot be read as UTF-8: {error}; change it with a command");
    let file = File::open(path).map_err(unreadable)?;
    let text = io::read_to_string(file.take(EDITED_BYTES_MAX)).map_err(unreadable)?;
    Ok(Some(text))
}

fn deny(call: &Call<'_>, outcome: &Outcome) -> String {
    let reason = Screen::capture(|screen| outcome::explain(screen, outcome));
    call.hook.deny(&reason)
}
