//! `verisim apply-patch`: stands in for Codex's `apply_patch` in a shell command. The stage around it judges the result.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use clap::Args;
use verisim_runtime::clients::Writing;
use verisim_runtime::is_inside_stage;

use crate::command::{Command, Context};
use crate::error::{Error, Result};
use crate::exit;
use crate::render::terminal::{PLAIN, Screen};

/// Apply a patch in Codex's format; a hook makes this the `apply_patch` of a rewritten command
#[derive(Debug, Args)]
#[command(hide = true)]
pub(crate) struct ApplyPatch {
    /// Without it, standard input is read
    patch: Option<String>,
}

impl Command for ApplyPatch {
    const WORKS_INSIDE_STAGE: bool = true;

    fn run(&self, _: &Context) -> Result<u8> {
        if !is_inside_stage() {
            return Err(
                "nothing would judge the patch here; run this through `verisim exec`".into(),
            );
        }
        let text = match &self.patch {
            Some(text) => text.clone(),
            None => io::read_to_string(io::stdin())?,
        };
        let patch = Writing::from_patch(&text, Path::new(""))?;
        let mut sources = BTreeMap::new();
        for path in patch.sources() {
            let text = fs::read_to_string(path)
                .map_err(|error| format!("cannot read {path:?}: {error}"))?;
            sources.insert(path.to_path_buf(), text);
        }

        let mut lines = Vec::new();
        for (path, content) in patch.apply(sources)? {
            let letter = write(&path, content)
                .map_err(|error| format!("cannot change {path:?}: {error}"))?;
            lines.push(format!("{letter} {}", path.display()));
        }
        let mut screen = Screen::output();
        screen.line(PLAIN, "Success. Updated the following files:");
        for line in lines {
            screen.line(PLAIN, line);
        }
        Ok(exit::SUCCESS)
    }

    /// This is the agent's command that has failed, and not Verisim.
    fn fail(error: &Error, _: &Context) -> u8 {
        Screen::errors().line(PLAIN, format!("apply_patch: {error}"));
        exit::CHECK_FAILED
    }
}

/// Returns the letter by which Codex reports it: added, modified or deleted.
fn write(path: &Path, content: Option<String>) -> io::Result<char> {
    let Some(content) = content else {
        fs::remove_file(path)?;
        return Ok('D');
    };
    let letter = if path.exists() { 'M' } else { 'A' };
    if let Some(directory) = path.parent() {
        fs::create_dir_all(directory)?;
    }
    fs::write(path, content)?;
    Ok(letter)
}
