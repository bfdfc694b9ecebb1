//! Remembers the workspace in which a conversation began, so that `cd` cannot make another one fair game.

use std::os::unix::fs::symlink;
use std::{fs, io};

use crate::error::Doing;
use crate::{Builder, Error, Workspace};

impl Builder {
    /// As [`Builder::open`], but a named task stays in the workspace in which this was first called for it,
    /// wherever its directory has gone since.
    ///
    /// # Errors
    /// As there.
    pub fn open_where_begun(self) -> Result<Workspace, Error> {
        let here = self.clone().open()?;
        let Some(pin) = here
            .task
            .as_deref()
            .map(|name| here.state.conversation(name))
        else {
            return Ok(here);
        };
        match fs::read_link(&pin).ok().filter(|root| root.is_dir()) {
            Some(root) if root == here.root() => Ok(here),
            Some(root) => {
                let mut begun = self.in_directory(root).open()?;
                begun.start = here.start;
                Ok(begun)
            }
            None => {
                let _ = fs::remove_file(&pin);
                match symlink(here.root(), &pin) {
                    Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                        Err(error).doing("write", &pin)
                    }
                    _ => Ok(here),
                }
            }
        }
    }
}
