//! Paths as clients name them, in variables and in a tool's input.

use std::env;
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
