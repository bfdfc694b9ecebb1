//! Writes a starter goal and policy.

use std::fs::{self, File};
use std::io::{self, Write};

use serde::Serialize;
use verisim_contracts::Goal;

use crate::error::Doing;
use crate::policies::POLICY_FILE;
use crate::{Error, Workspace};

/// What [`Workspace::init`] did.
#[derive(Clone, Debug, Serialize)]
pub struct Initialised {
    directory: String,
    project: &'static str,
    counts_tests: bool,
    guards_tests: bool,
    written: Vec<&'static str>,
    kept: Vec<&'static str>,
}

impl Workspace {
    /// Writes a commented goal and policy that suit the project. It overwrites nothing.
    ///
    /// # Errors
    /// If the workspace cannot be written.
    pub fn init(&self) -> Result<Initialised, Error> {
        self.policies.check_workspace()?;
        let starter = verisim_contracts::starter(self.root());
        let mut done = Initialised {
            directory: self.scope(),
            project: starter.kind(),
            counts_tests: starter.counts_tests(),
            guards_tests: starter.guards_tests(),
            written: Vec::new(),
            kept: Vec::new(),
        };
        // A new goal would take the place of VERA's.
        let goal = Goal::FILES
            .into_iter()
            .find(|name| self.root().join(name).symlink_metadata().is_ok());
        for (name, text) in [
            (goal.unwrap_or(Goal::FILES[0]), starter.goal()),
            (POLICY_FILE, starter.policy()),
        ] {
            let path = self.root().join(name);
            let made = path
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .doing("create the directory of", &path);
            match made.map(|()| File::create_new(&path))? {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => done.kept.push(name),
                file => {
                    file.and_then(|mut file| file.write_all(text.as_bytes()))
                        .doing("write", &path)?;
                    done.written.push(name);
                }
            }
        }
        Ok(done)
    }
}

impl Initialised {
    /// The kind of project that was detected, such as `cargo`, or `unknown`.
    pub fn project(&self) -> &str {
        self.project
    }

    /// The workspace.
    pub fn directory(&self) -> &str {
        &self.directory
    }

    /// Whether the starter goal has a `tests` contract. Without one, code that exits early with status 0 passes.
    pub fn counts_tests(&self) -> bool {
        self.counts_tests
    }

    /// Whether tests were found to make read-only. If not, an agent may weaken them.
    pub fn guards_tests(&self) -> bool {
        self.guards_tests
    }

    /// The new files, relative to the workspace.
    pub fn written(&self) -> &[&str] {
        &self.written
    }

    /// The files that were there already.
    pub fn kept(&self) -> &[&str] {
        &self.kept
    }
}
