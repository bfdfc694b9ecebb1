//! What installing has done to one settings file, so that it can be taken back to the byte.
//!
//! The file alone cannot say whether it, its directory or an empty `"hooks"` was there before.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::settings;
use crate::error::{Error, Result};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Receipt {
    /// `None` if there was no file.
    pub(super) before: Option<String>,
    pub(super) after: String,
    /// Those that were made for the file, the deepest first.
    pub(super) directories: Vec<PathBuf>,
}

impl Receipt {
    /// Without a usable one, the hooks can still be taken out.
    pub(super) fn load(file: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(file).ok()?).ok()
    }

    pub(super) fn save(&self, file: &Path) -> Result<()> {
        let text = serde_json::to_string(self).map_err(|error| {
            Error::new(format!(
                "cannot write {file:?}: {error}; rename its directory"
            ))
            .caused_by(error)
        })?;
        settings::write(file, Some(&text))
    }

    /// Removes the directories that were made, unless the client or the user has put something there.
    pub(super) fn remove_directories(&self) {
        for directory in &self.directories {
            let _ = fs::remove_dir(directory);
        }
    }
}
