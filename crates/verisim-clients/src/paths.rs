//! Paths as clients name them, in variables and in a tool's input.

use std::env;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// The path in a variable, unless that is unset or empty.
pub(crate) fn from_variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name)?;
    if value.is_empty() {
        return None;
    }
    Some(value.into())
}

/// The files in `directory` that have this `extension`, by name. A directory that is not there has none.
pub(crate) fn files_in(directory: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let list = || -> io::Result<Vec<PathBuf>> {
        fs::read_dir(directory)?
            .map(|entry| Ok(entry?.path()))
            .collect()
    };
    let mut files = match list() {
        Ok(files) => files,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Vec::new()
        }
        Err(error) => {
            let message = format!("{directory:?} cannot be listed: {error}; mend it");
            return Err(Error::new(message).caused_by(error));
        }
    };
    files.retain(|file| file.extension() == Some(extension.as_ref()) && file.is_file());
    files.sort();
    Ok(files)
}

/// The path that a tool means by `text`, where it takes that literally.
pub(crate) fn resolve(text: &str, directory: &Path) -> Result<PathBuf> {
    // Clients trim a path before they use it, but not all of them, nor in every version.
    if text != text.trim() || text.contains('\0') {
        return Err(Error::new(format!(
            "the path {text:.200?} has a NUL byte, or space at an end"
        )));
    }
    Ok(directory.join(text))
}

/// The same, where the tool takes `~` for the home directory.
pub(crate) fn resolve_with_home(text: &str, directory: &Path) -> Result<PathBuf> {
    let literal = resolve(text, directory)?;
    let below_home = match text {
        "~" => Some(""),
        _ => text.strip_prefix("~/"),
    };
    match (env::home_dir(), below_home) {
        (Some(home), Some(rest)) => Ok(home.join(rest)),
        _ => Ok(literal),
    }
}
